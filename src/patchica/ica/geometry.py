"""An objective near one point, and steps from there.

Between rotations, a step is a skew-symmetric matrix whose entry (i, j) turns component i towards
component j. The gradient and the ideal curvature are those of Ablin, Cardoso and Gramfort's
Picard-O (2018).
"""

from abc import ABC, abstractmethod

import numpy as np

from patchica.common.arrays import TINY, Array

# The data behind these values is not on record.
_MIN_CURVATURE = 0.01  # bounds the step between two components that are both nearly Gaussian
_CLEAR_CURVATURE = 0.1  # about that of two Laplacian sources, or two features of photographs
_IDEAL_SHARE = 0.3  # of the preconditioner; the rest is the measured curvature
_MAX_TURN = 1.0  # radians, for any component in one step

_LEAST_SQUARE = 1e-6  # of a singular value over the largest, for its square to keep ten digits


class Point(ABC):
    """What a pass found. The objective has a term for each component, times its sign."""

    def __init__(self, axes: Array, signs: Array, ideal_curvature: Array) -> None:
        self.axes = axes  # (k, d), a unit row for each component
        self.signs = signs  # (k,)
        self.ideal_curvature = ideal_curvature  # of each entry of a step, for independent sources
        self.own_gradient = self.gradient(signs)
        # How far this is from an optimum: the largest gradient, raised where it is flat. Mixtures
        # of many sources are nearly Gaussian, and have small gradients far from the optimum.
        raised = self.own_gradient / np.minimum(ideal_curvature, _CLEAR_CURVATURE)
        self.residual = _CLEAR_CURVATURE * float(np.abs(raised).max())

    @abstractmethod
    def gradient(self, signs: Array) -> Array:
        """Shaped like a step."""


class RotationPoint(Point):
    """A rotation, and the means over its responses y that describe the objective there."""

    def __init__(
        self,
        axes: Array,
        products: Array,
        mean_slope: Array,
        signs: Array | None = None,
        log_cosh: Array | None = None,
    ) -> None:
        self.products = products  # (k, k) E g(y_i) y_j
        self.mean_slope = mean_slope  # (k,) E g'(y_i)
        self.log_cosh = log_cosh  # (k,) E log cosh y_i, if the pass gave it at no cost
        self.stability = mean_slope - products.diagonal()
        # By default, the signs push each component further the way that it already leans.
        signs = np.copysign(1, self.stability) if signs is None else signs
        half = np.abs(self.stability) / 2
        super().__init__(axes, signs, np.maximum(half[:, None] + half, _MIN_CURVATURE))

    def gradient(self, signs: Array) -> Array:
        signed = (0.5 * signs)[:, None] * self.products
        return signed - signed.T

    def signed_curvature(self, own_terms: Array) -> Array:
        """Of each pair, from that of each component's own term as it turns towards another."""
        signed = self.signs[:, None] * own_terms
        return (signed + signed.T) / 2


class HierarchicalPoint(RotationPoint):
    """For components that are found one after another, so each turns only towards later ones."""

    def gradient(self, signs: Array) -> Array:
        towards_later = np.triu(signs[:, None] * self.products, 1)
        return towards_later - towards_later.T


def preconditioner(point: Point, curvature: Array) -> Array:
    """The measured curvature, kept well above zero by a share of the ideal one."""
    return _IDEAL_SHARE * point.ideal_curvature + (1 - _IDEAL_SHARE) * np.maximum(curvature, 0)


def limited(step: Array) -> Array:
    """The step, shortened if it turns a component further than any local model can hold."""
    return step / max(1, np.vecdot(step, step).max() ** 0.5 / _MAX_TURN)


def turned(rotation: Array, step: Array) -> Array:
    """Take a step by the Cayley transform, which is orthogonal and cheaper than an exponential."""
    half = (step - step.T) / 4  # Rounding may have left the step a little short of skew.
    return 2 * np.linalg.solve(np.eye(len(step)) - half, rotation) - rotation


def random_rotation(k: int, rng: np.random.Generator) -> Array:
    return nearest_rotation(rng.standard_normal((k, k)))


def nearest_orthonormal(matrix: Array) -> Array:
    """The orthogonal polar factor."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def nearest_rotation(square: Array) -> Array:
    """The same for one square matrix, in half the time unless that is nearly singular."""
    squares, axes = np.linalg.eigh(square @ square.T)
    if squares[0] <= _LEAST_SQUARE * squares[-1]:
        return nearest_orthonormal(square)
    return axes / np.sqrt(squares) @ (axes.T @ square)


def strongest_positive(rows: Array) -> Array:
    """The signs that make each row's largest magnitude positive."""
    return np.where(rows.max(1) >= -rows.min(1), 1.0, -1.0)


def canonical_signs(mixing: Array) -> Array:
    """The signs that make each source's strongest correlation with a row of `mixing` positive."""
    # Rows of unit length hold correlations, which don't depend on the data's units.
    lengths = np.sqrt(np.vecdot(mixing, mixing)) + TINY
    return strongest_positive(mixing.T / lengths)
