"""The principal axes of a data set's standardised columns, as exactly as its numbers allow.

On standardised columns, one in small units counts as much as any other.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchica.blocks.arithmetic import as_float64, centered, centered_responses, column_sums
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.ica.precision import Rounding, precision_clues, precision_of, sampled_rows

# The smallest spreads that float64 resolves, as shares of the largest.
_COVARIANCE_RESOLUTION = 1e-7  # A covariance holds squares, and so half the digits.
_ROWS_RESOLUTION = 1e-12  # This leaves room for the arithmetic that made the rows.
_SMALLEST_SQUARABLE = 1e-150  # float64 ends near 1e-308.

# Rows had their mean removed if their means vary by less than this share of what their entries
# do. Removing a large mean leaves an error far above the rounding of the numbers that remain.
# The data behind the value is not on record.
_MEAN_REMOVED = 1e-8


@dataclass(frozen=True)
class Spectrum:
    """Of n columns, m vary. Standardised, they spread along r axes."""

    mean: Array  # (n,)
    varies: Array  # (n,), true for the m columns
    scale: Array  # (m,), what each is divided by
    axes: Array  # (m, r), orthonormal
    spreads: Array  # (r,), standard deviations
    rounding: Rounding  # of the m columns
    without_row_means: bool  # whether each row sums to zero, as a patch less its mean does

    @property
    def full_rank(self) -> int:
        """The most axes that there could be."""
        return len(self.scale) - 1 if self.without_row_means else len(self.scale)

    def only(self, kept: Array) -> "Spectrum":
        if kept.all():
            return self
        return replace(self, axes=self.axes[:, kept], spreads=self.spreads[kept])

    def along_axes(self, noise: Array | float) -> Array:
        """The spread along each axis that independent noise in the columns would make."""
        return np.sqrt((noise / self.scale) ** 2 @ self.axes**2)

    def whitening_matrix(self) -> Array:
        """(r, n), from rows less their `mean` to coordinates of unit variance."""
        weights = (self.axes / self.spreads).T / self.scale
        if self.without_row_means:
            weights -= weights.mean(1, keepdims=True)
        matrix = np.zeros((len(self.spreads), len(self.varies)))
        matrix[:, self.varies] = weights
        return matrix

    def inverse_matrix(self) -> Array:
        """(n, r), the way back."""
        inverse = np.zeros((len(self.varies), len(self.spreads)))
        inverse[self.varies] = self.scale[:, None] * self.axes * self.spreads
        return inverse


def measure_spectrum(data: Blocks, center: bool, remove_row_means: bool) -> Spectrum:
    """Without `center`, the second moments about zero take the place of the covariance."""
    total, clues = data.sum(_first_sums)
    first_mean = total / data.rows
    wide = data.rows < data.columns  # The rows are then smaller than their covariance.
    sums = data.sum(partial(_sums_about, first_mean, remove_row_means, wide))
    drift, scatter, brightness_variance = (part / data.rows for part in sums)
    # The first mean is that of a few rows. Its drift from the true one would pass for variance.
    mean = first_mean + drift
    _require_squarable(mean, scatter)
    variance = np.maximum((scatter if wide else scatter.diagonal()) - drift**2, 0)
    rounding = Rounding(precision_of(clues), mean, np.sqrt(variance + brightness_variance))
    if (variance <= rounding.bound**2).all():
        message = "The data has no variance."
        if remove_row_means:
            message += " The patches differ only in brightness. Use images with detail."
        raise InputError(message)
    if remove_row_means:
        mean = mean - mean.mean()
    origin = mean if center else np.zeros_like(mean)
    offset = mean - origin
    varies = variance + offset**2 > rounding.bound**2
    scale = np.sqrt(variance + offset**2)[varies]

    if wide:
        rows = centered(origin, data.to_array())[:, varies]
        without_row_means = remove_row_means or _lack_row_means(np.mean(rows.mean(1) ** 2), scale)
        if without_row_means:
            rows -= rows.mean(1, keepdims=True)
        axes, spreads, _ = np.linalg.svd((rows / scale).T / np.sqrt(data.rows), full_matrices=False)
    else:
        covariance = scatter - drift[:, None] * drift + offset[:, None] * offset
        if not varies.all():
            covariance = covariance[varies][:, varies]
        without_row_means = remove_row_means or _lack_row_means(
            covariance.sum() / covariance.size, scale
        )
        if without_row_means:
            covariance -= covariance.mean(0)
            covariance -= covariance.mean(1, keepdims=True)
        axes, spreads = _principal_axes(covariance / (scale[:, None] * scale))
    found = Spectrum(origin, varies, scale, axes, spreads, rounding[varies], without_row_means)
    if wide:
        return found.only(spreads > _ROWS_RESOLUTION * spreads.max())

    resolved = spreads > _COVARIANCE_RESOLUTION * spreads.max()
    if resolved.sum() < found.full_rank and rounding.precision == "float64":
        return _refined(found, data)
    return found.only(resolved)


def _refined(rough: Spectrum, data: Blocks) -> Spectrum:
    """A second pass, over rows that are roughly white, doubles the digits."""
    largest = rough.spreads.max()
    rough = replace(rough, spreads=np.maximum(rough.spreads, _COVARIANCE_RESOLUTION * largest))
    (scatter,) = data.sum(partial(_scatter_after, rough.mean, rough.whitening_matrix()))
    inner_axes, inner_spreads = _principal_axes(scatter / data.rows)
    axes, spreads, _ = np.linalg.svd(rough.axes * rough.spreads @ inner_axes * inner_spreads)
    return replace(rough, axes=axes, spreads=spreads).only(spreads > _ROWS_RESOLUTION * largest)


def _principal_axes(covariance: Array) -> tuple[Array, Array]:
    variances, axes = np.linalg.eigh(covariance)
    return axes, np.sqrt(np.maximum(variances, 0))


def _lack_row_means(row_mean_variance: float, scale: Array) -> bool:
    """Whether the rows' means vary so little that they must have been removed."""
    # Two large columns that cancel must not hide a small one.
    small_column = (scale.min() / len(scale) / 2) ** 2
    return bool(row_mean_variance < min(_MEAN_REMOVED * (scale @ scale) / len(scale), small_column))


def _require_squarable(mean: Array, scatter: Array) -> None:
    if not np.isfinite(scatter).all():
        if not np.isfinite(mean).all():
            raise InputError("The data contains NaN or infinity. Leave out those samples.")
        raise InputError(
            "The data is too large to square in float64. Rescale it, or leave out the rows in "
            "which a huge number stands for a missing one."
        )
    variance = scatter if scatter.ndim == 1 else scatter.diagonal()
    tiny = variance < _SMALLEST_SQUARABLE**2
    if tiny.any() and mean[tiny & (np.abs(mean) < _SMALLEST_SQUARABLE)].any():
        raise InputError("The data is too small to square in float64. Rescale it.")


@np.errstate(over="ignore", invalid="ignore")
def _first_sums(block: Array) -> tuple[Array, Array]:
    """The column sums as a few rows foretell them."""
    some = as_float64(sampled_rows(block))
    return column_sums(some) * (len(block) / max(len(some), 1)), precision_clues(block)


@np.errstate(over="ignore", invalid="ignore")
def _sums_about(
    mean: Array, remove_row_means: bool, diagonal_only: bool, block: Array
) -> tuple[Array, Array, Array]:
    """Sums of the deviations, of their products, and of the squared row means that were removed."""
    deviations = centered(mean, block)
    brightness = deviations[:0, 0]  # empty, so that its sum is a zero of the block's kind
    if remove_row_means:
        brightness = deviations.mean(1)
        deviations -= brightness[:, None]
    scatter = column_sums(deviations**2) if diagonal_only else deviations.T @ deviations
    return column_sums(deviations), scatter, brightness @ brightness


def _scatter_after(origin: Array, matrix: Array, block: Array) -> tuple[Array]:
    mapped = centered_responses(origin, matrix, block)
    return (mapped.T @ mapped,)
