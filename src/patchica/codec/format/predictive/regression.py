"""A linear prediction, by weighted least squares over the samples above and to the left.

Each run of a row has its sums of products. They fade and spread to the runs beside and below, and
one sweep of Gauss and Seidel follows the solution from one run to the next.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.integers import clipped, rounded, within
from patchica.codec.format.predictive.arithmetic import absolute
from patchica.codec.format.predictive.lanes import (
    LANES,
    at_least,
    filled,
    largest,
    load,
    store,
    total,
    widened,
)
from patchica.codec.format.predictive.layout import (
    FRACTION_BITS,
    RUN,
    TAPS,
    Record,
    aligned_zeros,
)
from patchica.codec.format.predictive.neighbors import LEFT
from patchica.codec.format.predictive.products import multiply, pair_rows
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner

_COEFFICIENT_BITS = 14
_MAX_COEFFICIENT = 8 << _COEFFICIENT_BITS
_SIDE_SHARE, _ABOVE_SHARE, _SHARE_BITS = 19, 21, 6  # They leave 5 of 64 to be forgotten.
_RIDGE, _LEAST_SPREAD = 8192, 2
_ROW_UNIT = 32  # what a difference of one spread becomes in a row
_MAX_ROW = 1500  # So the sums stay below 2²⁹.
_RECIPROCAL_BITS = 19


class Regression(NamedTuple):
    """For each run of a row, as the last sample in it left them."""

    sums: Array  # (runs, TAPS, TAPS)
    coefficients: Array  # (runs, TAPS)

    @classmethod
    def empty(cls, width: int) -> "Regression":
        runs = -(-width // RUN)
        sums = aligned_zeros(runs * TAPS**2, np.int32).reshape(runs, TAPS, TAPS)
        return cls(sums, aligned_zeros(runs * TAPS, np.int32).reshape(runs, TAPS))


@inner
def open_run(state: Record, regression: Regression, run: int) -> None:
    """Blend the sums around this run, and solve for its coefficients."""
    before, sums = regression.sums[max(run - 1, 0)], regression.sums[run]
    after = regression.sums[min(run + 1, len(regression.sums) - 1)]
    for index in range(0, TAPS * TAPS, LANES):
        sides = widened(load(before, index) + load(after, index)) * _SIDE_SHARE
        blend = sides + widened(load(sums, index)) * _ABOVE_SHARE
        store(sums, index, (blend + (1 << (_SHARE_BITS - 1))) >> _SHARE_BITS)

    # The left tap has no parent, so its row and column hold the sample's products.
    coefficients, residuals = state.coefficients, state.residuals
    above = regression.coefficients[run]
    for tap in range(0, TAPS, LANES):
        store(coefficients, tap, (load(coefficients, tap) + load(above, tap)) >> 1)
    low = widened(load(sums, 0)) * (1 << _COEFFICIENT_BITS)
    high = widened(load(sums, LANES)) * (1 << _COEFFICIENT_BITS)
    for tap in range(1, TAPS):
        low = low - widened(load(sums, tap * TAPS)) * widened(filled(coefficients[tap]))
        high = high - widened(load(sums, tap * TAPS + LANES)) * widened(filled(coefficients[tap]))
    for tap in range(1, TAPS):
        store(residuals, 0, low)
        store(residuals, LANES, high)
        old = coefficients[tap]
        step = (residuals[tap] - _RIDGE * old) // (sums[tap, tap] + _RIDGE)
        coefficients[tap] = clipped(old + step, _MAX_COEFFICIENT)
        change = widened(filled(coefficients[tap] - old))
        low = low - widened(load(sums, tap * TAPS)) * change
        high = high - widened(load(sums, tap * TAPS + LANES)) * change
    for tap in range(0, TAPS, LANES):
        store(above, tap, load(coefficients, tap))
    for index in range(0, RUN * TAPS, LANES):
        store(state.rows, index, filled(0))


@inlined
def predict(state: Record, top: int) -> int:
    terms = widened(filled(0))
    for tap in range(0, TAPS, LANES):
        factors = widened(load(state.coefficients, tap))
        terms = terms + factors * widened(load(state.differences, tap))
    change = rounded(total(terms), _COEFFICIENT_BITS - FRACTION_BITS)
    return within((state.near[LEFT] << FRACTION_BITS) + change, top << FRACTION_BITS)


@inlined
def add_row(state: Record, row: int, sample: int, spread: int) -> None:
    """Note a sample and its taps, in units of `spread`: noisy places count for less."""
    state.differences[LEFT] = sample - state.near[LEFT]
    low, high = load(state.differences, 0), load(state.differences, LANES)
    reciprocal = min(
        (_ROW_UNIT << (_RECIPROCAL_BITS + FRACTION_BITS)) // (spread + _LEAST_SPREAD),
        (_MAX_ROW << _RECIPROCAL_BITS) // (largest(at_least(absolute(low), absolute(high))) + 1),
    )
    half = 1 << (_RECIPROCAL_BITS - 1)
    store(state.rows, row * TAPS, (low * reciprocal + half) >> _RECIPROCAL_BITS)
    store(state.rows, row * TAPS + LANES, (high * reciprocal + half) >> _RECIPROCAL_BITS)


@inner
def close_run(state: Record, regression: Regression, run: int) -> None:
    paired, sums = state.paired_rows, regression.sums[run]
    pair_rows((state.rows, 0, TAPS), RUN, TAPS, paired)
    for tap in range(TAPS):
        multiply((paired, 2 * tap, 2 * TAPS), (paired, 0, TAPS), (state.products, tap * TAPS), RUN)
    for index in range(0, TAPS * TAPS, LANES):
        store(sums, index, load(sums, index) + load(state.products, index))
