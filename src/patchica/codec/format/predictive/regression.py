"""A linear prediction, by weighted least squares over the samples above and to the left.

A row is cut into runs of samples, and each run has its normal equations: sums of products of the
taps and the sample. They fade and spread to the runs beside and below. The solution changes little
from one run to the next, so one Gauss-Seidel sweep keeps up with it.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.integers import clipped, rounded, within
from patchica.codec.format.predictive.arithmetic import absolute
from patchica.codec.format.predictive.layout import (
    FRACTION_BITS,
    RUN_LENGTH,
    TAPS,
    Learner,
)
from patchica.codec.format.predictive.neighbors import LEFT
from patchica.codec.format.predictive.products import multiply, pair_rows
from patchica.common.arrays import Array, aligned_zeros, ceil_div
from patchica.common.jit import inlined, inner
from patchica.common.lanes import (
    LANES,
    at_least,
    filled,
    largest,
    load,
    store,
    total,
    widened,
)

_COEFFICIENT_BITS = 14
_MAX_COEFFICIENT = 8 << _COEFFICIENT_BITS
# In 64ths, what a run takes from each run beside it and from the one above. Five are forgotten.
_SIDE_SHARE, _ABOVE_SHARE, _SHARE_BITS = 19, 21, 6
_RIDGE = 8192  # added to the diagonal, which draws the coefficients towards 0

# A sample enters the equations as a row of differences, divided by its typical error.
_LEAST_ERROR = 2  # with FRACTION_BITS
_ROW_UNIT = 32  # what a difference of one typical error becomes in a row
_MAX_ROW = 1500  # So the sums stay below 2²⁹.
_RECIPROCAL_BITS = 19


class Regression(NamedTuple):
    """For each run of a row, as the last sample in it left them."""

    sums: Array  # (runs, TAPS, TAPS)
    coefficients: Array  # (runs, TAPS)

    @classmethod
    def empty(cls, width: int) -> "Regression":
        runs = ceil_div(width, RUN_LENGTH)
        sums = aligned_zeros(runs * TAPS**2, np.int32).reshape(runs, TAPS, TAPS)
        return cls(sums, aligned_zeros(runs * TAPS, np.int32).reshape(runs, TAPS))


@inner
def open_run(learner: Learner, regression: Regression, run: int) -> None:
    """Blend the sums around this run, and solve for its coefficients."""
    before, sums = regression.sums[max(run - 1, 0)], regression.sums[run]
    after = regression.sums[min(run + 1, len(regression.sums) - 1)]
    for index in range(0, TAPS * TAPS, LANES):
        sides = widened(load(before, index) + load(after, index)) * _SIDE_SHARE
        blend = sides + widened(load(sums, index)) * _ABOVE_SHARE
        store(sums, index, (blend + (1 << (_SHARE_BITS - 1))) >> _SHARE_BITS)

    # The left tap has no parent, so its row and column hold the sample's products.
    coefficients, residuals = learner.coefficients, learner.residuals
    above = regression.coefficients[run]
    for tap in range(0, TAPS, LANES):
        store(coefficients, tap, (load(coefficients, tap) + load(above, tap)) >> 1)
    # The equations' residuals, as two sets of lanes.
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
    for index in range(0, RUN_LENGTH * TAPS, LANES):
        store(learner.rows, index, filled(0))


@inlined
def predict(learner: Learner, top: int) -> int:
    """The left neighbour plus a weighted sum of differences, with FRACTION_BITS."""
    terms = widened(filled(0))
    for tap in range(0, TAPS, LANES):
        factors = widened(load(learner.coefficients, tap))
        terms = terms + factors * widened(load(learner.differences, tap))
    change = rounded(total(terms), _COEFFICIENT_BITS - FRACTION_BITS)
    return within((learner.near[LEFT] << FRACTION_BITS) + change, top << FRACTION_BITS)


@inlined
def add_row(learner: Learner, row: int, sample: int, typical_error: int) -> None:
    """Keep a sample and its taps, in units of `typical_error`: noisy places count for less."""
    learner.differences[LEFT] = sample - learner.near[LEFT]
    low, high = load(learner.differences, 0), load(learner.differences, LANES)
    reciprocal = min(
        (_ROW_UNIT << (_RECIPROCAL_BITS + FRACTION_BITS)) // (typical_error + _LEAST_ERROR),
        (_MAX_ROW << _RECIPROCAL_BITS) // (largest(at_least(absolute(low), absolute(high))) + 1),
    )
    half = 1 << (_RECIPROCAL_BITS - 1)
    store(learner.rows, row * TAPS, (low * reciprocal + half) >> _RECIPROCAL_BITS)
    store(learner.rows, row * TAPS + LANES, (high * reciprocal + half) >> _RECIPROCAL_BITS)


@inner
def close_run(learner: Learner, regression: Regression, run: int) -> None:
    """Add the products of the run's rows to its sums."""
    paired = learner.paired_rows
    sums = regression.sums[run]
    pair_rows((learner.rows, 0, TAPS), RUN_LENGTH, TAPS, paired)
    for tap in range(TAPS):
        multiply(
            (paired, 2 * tap, 2 * TAPS),
            (paired, 0, TAPS),
            (learner.products, tap * TAPS),
            RUN_LENGTH,
        )
    for index in range(0, TAPS * TAPS, LANES):
        store(sums, index, load(sums, index) + load(learner.products, index))
