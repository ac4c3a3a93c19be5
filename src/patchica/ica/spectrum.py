"""The principal axes of a data set's standardised columns, as exactly as its numbers allow.

On standardised columns, one in small units counts as much as any other.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, centered_responses, column_sums, library
from patchica.common.errors import InputError
from patchica.ica.precision import Rounding, precision_evidence, precision_of

# A covariance in float64 resolves spreads down to this share of the largest. The rows themselves
# resolve them down to the second share, which leaves room for the arithmetic that made them.
_COVARIANCE_REACH, _ROWS_REACH = 1e-7, 1e-12
_SMALLEST_SQUARABLE = 1e-150

# Rows had their mean removed if their means vary by less than this share of what their entries
# do. Removing a large mean leaves an error far above the rounding of the numbers that remain.
_MEAN_REMOVED = 1e-8


@dataclass(frozen=True)
class Spectrum:
    """Of n columns, m vary. Standardised, they spread along r axes."""

    mean: Array  # (n,)
    varies: Array  # (n,)
    scale: Array  # (m,)
    axes: Array  # (m, r), orthonormal
    spreads: Array  # (r,), standard deviations
    rounding: Rounding  # of the m columns
    without_row_means: bool

    def only(self, kept: Array) -> "Spectrum":
        if kept.all():
            return self
        return replace(self, axes=self.axes[:, kept], spreads=self.spreads[kept])

    def along_axes(self, noise: Array | float) -> Array:
        """The spread along each axis that independent noise in the columns would make."""
        return np.sqrt((noise / self.scale) ** 2 @ self.axes**2)

    def whitening_matrix(self) -> Array:
        """(r, n)"""
        weights = (self.axes / self.spreads).T / self.scale
        if self.without_row_means:
            weights -= weights.mean(1, keepdims=True)
        matrix = np.zeros((len(self.spreads), len(self.varies)))
        matrix[:, self.varies] = weights
        return matrix

    def inverse_matrix(self) -> Array:
        """(n, r)"""
        inverse = np.zeros((len(self.varies), len(self.spreads)))
        inverse[self.varies] = self.scale[:, None] * self.axes * self.spreads
        return inverse


def measure_spectrum(data: Blocks, center: bool, remove_row_means: bool) -> Spectrum:
    """Without `center`, the second moments about zero take the place of the covariance."""
    total, evidence = data.sum(_first_sums)
    if not np.isfinite(total).all():
        raise InputError("The data contains NaN or infinity. Leave out those samples.")
    first_mean, wide = total / data.rows, data.rows < data.columns
    sums = data.sum(partial(_sums_about, first_mean, remove_row_means, wide))
    drift, scatter, brightness_variance = (part / data.rows for part in sums)
    _require_squarable(first_mean, scatter)

    # The first mean is off by its own rounding, which would pass for variance.
    mean = first_mean + drift
    variance = np.maximum((scatter if wide else scatter.diagonal()) - drift**2, 0)
    rounding = Rounding(precision_of(evidence), mean, np.sqrt(variance + brightness_variance))
    if (variance <= rounding.bound**2).all():
        why = " The patches differ only in brightness. Use images with detail."
        raise InputError("The data has no variance." + (why if remove_row_means else ""))
    if remove_row_means:
        mean = mean - mean.mean()
    origin = mean if center else np.zeros_like(mean)
    offset = mean - origin
    varies = variance + offset**2 > rounding.bound**2
    scale = np.sqrt(variance + offset**2)[varies]

    if wide:
        rows = _deviations(origin, data.to_array())[:, varies]
        without_row_means = remove_row_means or _lack_row_means(np.mean(rows.mean(1) ** 2), scale)
        if without_row_means:
            rows -= rows.mean(1, keepdims=True)
        axes, spreads, _ = np.linalg.svd((rows / scale).T / np.sqrt(data.rows), full_matrices=False)
    else:
        covariance = scatter - drift[:, None] * drift + offset[:, None] * offset
        covariance = covariance[varies][:, varies]
        without_row_means = remove_row_means or _lack_row_means(covariance.mean(), scale)
        if without_row_means:
            covariance -= covariance.mean(0)
            covariance -= covariance.mean(1, keepdims=True)
        axes, spreads = _principal_axes(covariance / (scale[:, None] * scale))
    found = Spectrum(origin, varies, scale, axes, spreads, rounding[varies], without_row_means)
    if wide:
        return found.only(spreads > _ROWS_REACH * spreads.max())

    resolved = spreads > _COVARIANCE_REACH * spreads.max()
    if (~resolved).sum() > without_row_means and rounding.precision == "float64":
        return _refined(found, data)
    return found.only(resolved)


def _refined(rough: Spectrum, data: Blocks) -> Spectrum:
    """A second pass, over rows that are roughly white, doubles the digits."""
    largest = rough.spreads.max()
    rough = replace(rough, spreads=np.maximum(rough.spreads, _COVARIANCE_REACH * largest))
    (scatter,) = data.sum(partial(_scatter_after, rough.mean, rough.whitening_matrix()))
    turn, stretch = _principal_axes(scatter / data.rows)
    axes, spreads, _ = np.linalg.svd(rough.axes * rough.spreads @ turn * stretch)
    return replace(rough, axes=axes, spreads=spreads).only(spreads > _ROWS_REACH * largest)


def _principal_axes(covariance: Array) -> tuple[Array, Array]:
    variances, axes = np.linalg.eigh(covariance)
    return axes, np.sqrt(np.maximum(variances, 0))


def _lack_row_means(row_mean_variance: float, scale: Array) -> bool:
    # Two large columns that cancel must not hide a small one.
    small_column = (scale.min() / len(scale) / 2) ** 2
    return bool(row_mean_variance < min(_MEAN_REMOVED * np.mean(scale**2), small_column))


def _require_squarable(mean: Array, scatter: Array) -> None:
    if not np.isfinite(scatter).all():
        raise InputError(
            "The data is too large to square in float64. Rescale it, or leave out the rows in "
            "which a huge number stands for a missing one."
        )
    variance = scatter if scatter.ndim == 1 else scatter.diagonal()
    tiny = np.maximum(np.abs(mean), np.sqrt(variance)) < _SMALLEST_SQUARABLE
    if mean[tiny].any():
        raise InputError("The data is too small to square in float64. Rescale it.")


@np.errstate(over="ignore", invalid="ignore")
def _first_sums(block: Array) -> tuple[Array, Array]:
    return column_sums(beside(block, block, library(block).float64)), precision_evidence(block)


def _deviations(origin: Array, block: Array) -> Array:
    return block - beside(block, origin, library(block).float64)


@np.errstate(over="ignore", invalid="ignore")
def _sums_about(
    mean: Array, remove_row_means: bool, diagonal_only: bool, block: Array
) -> tuple[Array, Array, Array]:
    """The deviations, their products, and the squares of the row means that were removed."""
    deviations = _deviations(mean, block)
    brightness = deviations[:0, 0]
    if remove_row_means:
        brightness = deviations.mean(1)
        deviations -= brightness[:, None]
    scatter = column_sums(deviations**2) if diagonal_only else deviations.T @ deviations
    return column_sums(deviations), scatter, brightness @ brightness


def _scatter_after(origin: Array, matrix: Array, block: Array) -> tuple[Array]:
    mapped = centered_responses(origin, matrix, block)
    return (mapped.T @ mapped,)
