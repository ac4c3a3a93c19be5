"""What a sample says about each pair of components: whether the two are independent, and how
many independent samples stand behind the angle between them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, column_sums, library
from patchica.ica.contrasts import Contrast

DEPENDENT = 4.5  # standard errors

# A function of a two-valued source is nearly constant or linear, and what little else it holds is
# the other sources' leak. A floor on its variance keeps that from passing for dependence.
_LEAST_VARIANCE = 0.01

# Rows form a series if they correlate with one of the next two: at a quarter of the sampling rate,
# a tone does not with the next.
_LAGS = (1, 2)
_LEAST_CORRELATION, _CHANCE_CORRELATION = 0.1, 5  # the second in standard errors
_GLANCE_ROWS, _SERIES_ROWS, _LEAST_STRETCHES = 4000, 1 << 16, 16


@dataclass(frozen=True)
class Pairs:
    dependence: Array  # (k, k), in standard errors of independent rows; zero on the diagonal
    noise: Array  # (k,), the variance of the part of g(y) that y does not explain
    rows: int

    @property
    def correlation(self) -> Array:
        return self.dependence / np.sqrt(self.rows)


def describe_pairs(sample: Blocks, rotation: Array, contrast: Contrast) -> Pairs:
    """Independent components have no correlation between any two of y, g(y) and g'(y)."""
    k = len(rotation)
    totals, products = sample.sum(partial(_feature_sums, rotation, contrast))
    mean = totals / sample.rows
    covariance = (products / sample.rows - mean[:, None] * mean).reshape(3, k, 3, k)

    # From here on, g stands for what is left of it beside y.
    linear = covariance[1, :, 0].diagonal() / np.maximum(covariance[0, :, 0].diagonal(), 1e-12)
    covariance[1] -= linear[:, None, None] * covariance[0]
    covariance[:, :, 1] -= linear * covariance[:, :, 0]
    variances = covariance.reshape(3 * k, -1).diagonal().reshape(3, k).copy()
    spreads = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    correlation = covariance / spreads / spreads[:, :, None, None]
    dependence = np.abs(correlation).max((0, 2)) * np.sqrt(sample.rows)
    dependence = np.maximum(dependence, dependence.T)  # They differ by rounding.
    np.fill_diagonal(dependence, 0)
    return Pairs(dependence, np.maximum(variances[1], 0), sample.rows)


def _feature_sums(rotation: Array, contrast: Contrast, block: Array) -> tuple[Array, Array]:
    y = block @ beside(block, rotation).T
    features = library(y).hstack([y, *contrast(y)])
    return column_sums(features), features.T @ features


def rows_per_sample(
    in_order: Blocks, rotation: Array, contrast: Contrast, rng: np.random.Generator
) -> Array:
    """How many consecutive rows are worth one independent sample, for each pair (k, k).

    The angle between two components comes from the mean of g(y_i) y_j. The sums of that product
    over long stretches of a series vary so many times more than those of independent rows.
    """
    glance = in_order.pick(_GLANCE_ROWS, rng)
    (lagged,) = glance.sum(partial(_lagged_products, rotation))
    least = max(_LEAST_CORRELATION, _CHANCE_CORRELATION / np.sqrt(glance.rows))
    if np.abs(lagged).max() < least * glance.rows:
        return np.ones_like(rotation)

    series = in_order.pick(_SERIES_ROWS, rng)
    totals, with_y = series.sum(partial(_contrast_sums, rotation, contrast))
    line = totals / series.rows, with_y / series.rows
    length = max(1, series.rows // _LEAST_STRETCHES)
    stretches, rows = series.sum(partial(_squared_sums, rotation, contrast, line, length))
    return np.maximum((stretches + stretches.T) / np.maximum(rows + rows.T, 1e-300), 1)


def _lagged_products(rotation: Array, block: Array) -> tuple[Array]:
    xp, y = library(block), block @ beside(block, rotation).T
    return (xp.stack([(y[lag:].T @ y[:-lag]).diagonal() for lag in _LAGS]),)


def _contrast_sums(rotation: Array, contrast: Contrast, block: Array) -> tuple[Array, Array]:
    y = block @ beside(block, rotation).T
    g, _ = contrast(y)
    return column_sums(g), column_sums(g * y)


def _squared_sums(
    rotation: Array, contrast: Contrast, line: tuple[Array, Array], length: int, block: Array
) -> tuple[Array, Array]:
    """The squares of the product's sums over stretches of about `length` rows, and over one."""
    y = block @ beside(block, rotation).T
    intercept, slope = (beside(y, part) for part in line)
    rest = contrast(y)[0] - intercept - slope * y
    count = max(1, round(len(y) / length))
    shape = (count, len(y) // count, y.shape[1])
    y, rest = y[: count * shape[1]], rest[: count * shape[1]]
    stretch_sums = rest.reshape(shape).swapaxes(1, 2) @ y.reshape(shape)
    return (stretch_sums**2).sum(0), (rest**2).T @ y**2
