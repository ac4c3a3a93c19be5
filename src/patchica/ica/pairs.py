"""What a sample says about each pair of components.

That is whether the two are independent, and how many independent samples stand behind the angle
between them. The data behind the thresholds is not on record; tests on planted sources check them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import as_float64, asarray_like, column_sums, namespace_of, project
from patchica.blocks.base import Blocks, Sums
from patchica.blocks.rough import arithmetic_for
from patchica.common.arrays import TINY, Array
from patchica.ica.contrasts import Contrast

CLEAR_DEPENDENCE = 4.5  # standard errors

# The functions of each component that are compared: y, g(y) and g'(y).
_FUNCTIONS = 3
_Y, _G = 0, 1

# A function of a two-valued source is nearly constant or linear, and what little else it holds is
# the other sources' leak. A floor on its variance keeps that from passing for dependence.
_MIN_FUNCTION_VARIANCE = 0.01
_MIN_RESPONSE_VARIANCE = 1e-12  # A rare source may be constant in the sample.

# Rows form a time series if they correlate with one of the next two. One lag would not do: a tone
# at a quarter of the sampling rate does not correlate with the next row.
_LAGS = (1, 2)
_MIN_AUTOCORRELATION = 0.1  # Less costs too few samples to matter.
_CHANCE_AUTOCORRELATION = 5  # standard errors
_AUTOCORRELATION_ROWS = 4000  # Every fit pays for this test, so it takes few rows.
_SERIES_ROWS = 1 << 16  # to count a series' independent samples on
_MIN_STRETCHES = 16  # that those rows are cut into, to estimate a variance from

Pick = Callable[[int, np.random.Generator], Blocks]
"""Like `Blocks.pick`."""


@dataclass(frozen=True)
class PairStatistics:
    dependence: Array  # (k, k), in standard errors of independent rows; zero on the diagonal
    noise: Array  # (k,), the variance of the part of g(y) that y does not explain
    rows: int

    @property
    def correlation(self) -> Array:
        """(k, k), the dependence as a correlation, which does not grow with the rows."""
        return self.dependence / np.sqrt(self.rows)


class _Line(NamedTuple):
    """The regression of g(y) on y, for each component."""

    intercept: Array
    slope: Array


def describe_pairs(sample: Blocks, rotation: Array, contrast: Contrast) -> PairStatistics:
    """A pair's dependence is the largest correlation between their y, g(y) and g'(y).

    Between independent components, all of those are zero.
    """
    k = len(rotation)
    totals, products = sample.sum(partial(_function_sums, rotation, contrast))
    mean = totals / sample.rows
    covariance = products / sample.rows - mean[:, None] * mean
    covariance = covariance.reshape(_FUNCTIONS, k, _FUNCTIONS, k)

    # Take out the part of g that is linear in y.
    variance_of_y = np.maximum(covariance[_Y, :, _Y].diagonal(), _MIN_RESPONSE_VARIANCE)
    slope = covariance[_G, :, _Y].diagonal() / variance_of_y
    covariance[_G] -= slope[:, None, None] * covariance[_Y]
    covariance[:, :, _G] -= slope * covariance[:, :, _Y]

    variances = covariance.reshape(_FUNCTIONS * k, -1).diagonal().reshape(_FUNCTIONS, k).copy()
    spreads = np.sqrt(np.maximum(variances, _MIN_FUNCTION_VARIANCE))
    correlation = covariance / spreads / spreads[:, :, None, None]
    dependence = np.abs(correlation).max((0, 2)) * sample.rows**0.5
    dependence = np.maximum(dependence, dependence.T)  # They differ by rounding.
    np.fill_diagonal(dependence, 0)
    return PairStatistics(dependence, np.maximum(variances[_G], 0), sample.rows)


def _function_sums(rotation: Array, contrast: Contrast, block: Array) -> tuple[Array, Array]:
    y = arithmetic_for(block).project(rotation, block)
    functions = namespace_of(y).concat([y, *contrast(y)], axis=1)
    return column_sums(functions), functions.T @ functions


def size_correlations(responses: Blocks, power: int) -> Array:
    """(k, k): the correlations of |y| to this power. One that never varies has none."""

    def sums(y: Array) -> tuple[Array, Array]:
        sizes = as_float64(abs(y)) ** power
        return column_sums(sizes), sizes.T @ sizes

    mean, products = (each / responses.rows for each in responses.sum(sums))
    covariance = products - np.outer(mean, mean)
    spreads = np.sqrt(np.maximum(covariance.diagonal(), _MIN_RESPONSE_VARIANCE))
    return covariance / np.outer(spreads, spreads)


def rows_per_sample(
    in_order: Pick, rotation: Array, contrast: Contrast, rng: np.random.Generator
) -> Array:
    """How many consecutive rows are worth one independent sample, for each pair (k, k).

    The angle between two components comes from the mean of g(y_i) y_j. The sums of that product
    over long stretches of a series vary so many times more than those of independent rows.
    """
    if not _is_series(in_order(_AUTOCORRELATION_ROWS, rng), rotation):
        return np.ones_like(rotation)
    series = in_order(_SERIES_ROWS, rng)
    sum_of_g, sum_of_gy = series.sum(partial(_contrast_sums, rotation, contrast))
    line = _Line(sum_of_g / series.rows, sum_of_gy / series.rows)
    length = max(1, series.rows // _MIN_STRETCHES)
    by_stretch, by_row = series.sum(partial(_squared_sums, rotation, contrast, line, length))
    return np.maximum((by_stretch + by_stretch.T) / np.maximum(by_row + by_row.T, TINY), 1)


def _is_series(sample: Blocks, rotation: Array) -> bool:
    lagged = sample.sum(partial(_lagged_products, rotation))
    least = max(_MIN_AUTOCORRELATION, _CHANCE_AUTOCORRELATION / sample.rows**0.5)
    return bool(np.abs(lagged).max() >= least * sample.rows)


def _lagged_products(rotation: Array, block: Array) -> Sums:
    y = project(rotation, block)
    return tuple(column_sums(y[lag:] * y[:-lag]) for lag in _LAGS)


def _contrast_sums(rotation: Array, contrast: Contrast, block: Array) -> tuple[Array, Array]:
    y = project(rotation, block)
    g, _ = contrast(y)
    return column_sums(g), column_sums(g * y)


def _squared_sums(
    rotation: Array, contrast: Contrast, line: _Line, length: int, block: Array
) -> tuple[Array, Array]:
    """The squared sums of g(y_i) y_j over stretches of about `length` rows, and over single rows.

    Here g is without its `line`.
    """
    y = project(rotation, block)
    g, _ = contrast(y)
    g = g - asarray_like(line.intercept, y) - asarray_like(line.slope, y) * y
    stretches = max(1, round(len(y) / length))
    rows_each = len(y) // stretches
    y, g = y[: stretches * rows_each], g[: stretches * rows_each]
    shape = (stretches, rows_each, y.shape[1])
    stretch_sums = g.reshape(shape).swapaxes(1, 2) @ y.reshape(shape)
    return (stretch_sums**2).sum(0), (g**2).T @ y**2
