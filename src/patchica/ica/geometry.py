"""The objective near one rotation of white data: the pass over the data that all solvers share.

A step is a skew-symmetric matrix whose entry (i, j) turns component i towards component j. With
a sign s for each component, the solvers minimise the sum of s·E G(y). The gradient and the ideal
curvature are those of Ablin, Cardoso and Gramfort's Picard-O (2018).
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from patchica.blocks.arithmetic import column_sums, namespace_of, project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.threads import no_fork
from patchica.ica.contrasts import Contrast, logcosh

# The data behind these values is not on record.
_MIN_CURVATURE = 0.01  # bounds the step between two components that are both nearly Gaussian
_CLEAR_CURVATURE = 0.1  # about that of two Laplacian sources, or two features of photographs
_IDEAL_SHARE = 0.3  # of the preconditioner; the rest is the measured curvature
_WORTH_COMPILING = 1e8  # rows × components², as loading Numba takes a second
_MAX_TURN = 1.0  # radians, for any component in one step


class Point:
    """A rotation, and the means over its responses y that describe the objective there."""

    def __init__(self, rotation: Array, products: Array, mean_slope: Array) -> None:
        self.rotation = rotation  # (k, k)
        self.products = products  # (k, k) E g(y_i) y_j
        self.mean_slope = mean_slope  # (k,) E g'(y_i)
        self.stability = mean_slope - products.diagonal()
        # These signs push each component further the way that it already leans.
        self.signs = np.copysign(1, self.stability)
        # The ideal curvature is each pair's second derivative, were the components independent.
        half = np.abs(self.stability) / 2
        self.ideal_curvature = np.maximum(half[:, None] + half, _MIN_CURVATURE)
        self.own_residual = self.residual(self.signs)

    def gradient(self, signs: Array) -> Array:
        signed = signs[:, None] * self.products
        return (signed - signed.T) / 2

    def residual(self, signs: Array) -> float:
        """How far this is from an optimum: the largest gradient, raised where it is flat.

        Mixtures of many sources are nearly Gaussian, and have small gradients far from the optimum.
        """
        flatness = np.maximum(1, _CLEAR_CURVATURE / self.ideal_curvature)
        return float(np.abs(self.gradient(signs) * flatness).max())


class HierarchicalPoint(Point):
    """For components that are found one after another, so each turns only towards later ones."""

    def gradient(self, signs: Array) -> Array:
        towards_later = np.triu(signs[:, None] * self.products, 1)
        return towards_later - towards_later.T


def measure(white: Blocks, rotation: Array, contrast: Contrast) -> Point:
    """One pass over the data."""
    compiled = contrast is logcosh and white.rows * white.columns**2 > _WORTH_COMPILING

    def sums(block: Array) -> tuple[Array, Array]:
        y = project(rotation, block)
        if compiled and y.dtype == np.float32:
            g, slopes = _compiled_tanh()(y)
            return g.T @ y, slopes
        g, slope = contrast(y)
        return g.T @ y, column_sums(slope)

    products, slopes = white.sum(sums)
    return Point(rotation, products / white.rows, slopes / white.rows)


@cache
def _compiled_tanh() -> Callable[[Array], tuple[Array, Array]]:
    with no_fork:  # A child would wait for ever on the locks of the import and of the compiler.
        from patchica.ica.tanh import tanh_and_slope_sums

        tanh_and_slope_sums(np.zeros((1, 1), np.float32))
    return tanh_and_slope_sums


def pair_curvature(
    white: Blocks, point: Point, contrast: Contrast, signs: Array | None = None
) -> Array:
    """Each pair's true second derivative, from one more pass.

    Features of images that are active together are up to thirty times flatter than
    independent ones.
    """

    def sums(block: Array) -> tuple[Array]:
        y = project(point.rotation, block)
        g, slope = contrast(y)
        return (slope.T @ (y * y) - namespace_of(y).einsum("ij,ij->j", g, y)[:, None],)

    if signs is None:
        signs = point.signs
    signed = signs[:, None] * white.sum(sums)[0] / white.rows
    return (signed + signed.T) / 2


def preconditioner(point: Point, curvature: Array) -> Array:
    """The measured curvature, kept well above zero by a share of the ideal one."""
    return _IDEAL_SHARE * point.ideal_curvature + (1 - _IDEAL_SHARE) * np.maximum(curvature, 0)


def limited(step: Array) -> Array:
    """The step, shortened if it turns a component further than any local model can hold."""
    return step / max(1, np.linalg.norm(step, axis=1).max() / _MAX_TURN)


def turned(rotation: Array, step: Array) -> Array:
    """Take a step by the Cayley transform, which is orthogonal and cheaper than an exponential."""
    return 2 * np.linalg.solve(np.eye(len(step)) - step / 2, rotation) - rotation


def nearest_orthonormal(matrix: Array) -> Array:
    """The orthogonal polar factor."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def strongest_positive(rows: Array) -> Array:
    """The signs that make each row's largest magnitude positive."""
    return np.where(rows.max(1) >= -rows.min(1), 1.0, -1.0)


def canonical_signs(mixing: Array) -> Array:
    """The signs that make each source's strongest correlation with a row of `mixing` positive."""
    # Rows of unit length hold correlations, which don't depend on the data's units.
    lengths = np.linalg.norm(mixing, axis=1, keepdims=True)
    correlations = mixing / np.where(lengths > 0, lengths, 1)
    return np.where(correlations.max(0) >= -correlations.min(0), 1.0, -1.0)
