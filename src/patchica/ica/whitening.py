"""Whitening that finds the rank of the data, whatever its scale, offset and units."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, column_sums, library
from patchica.common.errors import InputError

# A direction is real if it spreads this many times further than the rounding of its numbers.
_ABOVE_ROUNDING = 4.0
_TINY_ROUNDING = 1e-160  # Its square underflows.

# Eigenvalues below this share of the largest are the error of float64 sums.
_EIGENVALUE_FLOOR = 1e-14

# Rows had their mean removed if their means vary by less than this share of what their entries
# do. Removing a large mean leaves an error far above the rounding of the numbers that remain.
_MEAN_REMOVED = 1e-8


@dataclass(frozen=True)
class Whitening:
    """The map of n columns to k principal components of unit variance, largest first."""

    mean: Array  # (n,)
    matrix: Array  # (k, n)
    inverse: Array  # (n, k)
    notes: tuple[str, ...]

    def apply(self, block: Array, precision: str = "float32") -> Array:
        """Whiten in float64, so that only the result is rounded."""
        xp = library(block)
        centered = block - beside(block, self.mean, xp.float64)
        white = centered @ beside(centered, self.matrix).T
        return xp.asarray(white, dtype=getattr(xp, precision))


def fit_whitening(
    data: Blocks,
    components: int | None = None,
    *,
    center: bool = True,
    remove_row_means: bool = False,
) -> Whitening:
    """Whiten `data`, keeping as many components as its rank, and at most `components`.

    Without `center`, the second moments about zero take the place of the covariance.
    """
    mean, covariance, rounding = _moments(data, center, remove_row_means)
    varies = np.diag(covariance) > rounding**2
    covariance = covariance[np.ix_(varies, varies)]
    scale = np.sqrt(np.diag(covariance))
    projector = np.eye(len(covariance))
    if covariance.mean() < _MEAN_REMOVED * np.diag(covariance).mean():
        projector -= 1 / len(covariance)
    # On the correlation matrix, a column in small units counts as much as any other.
    variances, axes = np.linalg.eigh(projector @ covariance @ projector / np.outer(scale, scale))
    noise = (axes**2).T @ (rounding[varies] / scale) ** 2
    real = variances > np.maximum(noise, _EIGENVALUE_FLOOR * variances[-1])
    spread, axes = np.sqrt(variances[real]), axes[:, real]

    matrix, inverse = np.zeros((len(spread), data.columns)), np.zeros((data.columns, len(spread)))
    matrix[:, varies] = (axes / spread).T / scale @ projector
    inverse[varies] = scale[:, None] * axes * spread
    principal = np.linalg.svd(inverse, full_matrices=False).Vh[:components]
    k = len(principal)
    if k >= data.rows - center:
        raise InputError(
            f"{data.rows} samples are too few for {k} components: each sample would get one of "
            "its own. Use more samples or fewer components."
        )
    short = components is not None and k < components
    notes = (f"The data has rank {k}, so it gives {k} components, not {components}.",) * short
    return Whitening(mean, principal @ matrix, inverse @ principal.T, notes)


def _moments(data: Blocks, center: bool, remove_row_means: bool) -> tuple[Array, Array, Array]:
    """The mean, the covariance, and for each column the spread that rounding can explain."""
    (total,) = data.sum(_sums)
    if not np.isfinite(total).all():
        raise InputError("The data contains NaN or infinity. Leave out those samples.")
    sums = data.sum(partial(_sums_about, total / data.rows, remove_row_means))
    drift, scatter, rounding = (part / data.rows for part in sums)
    if not np.isfinite(scatter).all() or ((rounding > 0) & (rounding < _TINY_ROUNDING)).any():
        raise InputError("The data is too large or too small to square in float64. Rescale it.")
    # The first mean is off by its own rounding, which would pass for variance.
    mean, covariance = total / data.rows + drift, scatter - np.outer(drift, drift)
    rounding *= _ABOVE_ROUNDING
    if (np.diag(covariance) <= rounding**2).all():
        why = " The patches differ only in brightness. Use images with detail."
        raise InputError("The data has no variance." + why * remove_row_means)
    if remove_row_means:
        mean -= mean.mean()
    if not center:
        return np.zeros_like(mean), covariance + np.outer(mean, mean), rounding
    return mean, covariance, rounding


@np.errstate(over="ignore", invalid="ignore")
def _sums(block: Array) -> tuple[Array]:
    return (column_sums(beside(block, block, library(block).float64)),)


def _sums_about(mean: Array, remove_row_means: bool, block: Array) -> tuple[Array, Array, Array]:
    xp = library(block)
    wide = beside(block, block, xp.float64)
    centered = wide - beside(wide, mean)
    if remove_row_means:
        centered -= centered.mean(1, keepdims=True)
    epsilon = xp.finfo(block.dtype if block.dtype in (xp.float16, xp.float32) else xp.float64).eps
    with np.errstate(over="ignore", invalid="ignore"):
        scatter = centered.T @ centered
    return column_sums(centered), scatter, epsilon * column_sums(abs(wide))
