"""How much of the dependencies is still there once the images' phases are scrambled.

Each pair's real statistic is its scrambled one plus a rest. The real statistic's variance over the
pairs is its covariance with the first plus that with the second, so the two shares add up to 1.
Sampling noise in the scrambled statistic drops out of a covariance, and that in the real one is
taken off its variance.
"""

from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import Interval
from patchica.dependence.conditional import Conditionals
from patchica.dependence.errors import interval_over_features

_MAX_NOISE = 0.5  # of the real statistic's variance. Past it, the correction outweighs the data.


@dataclass(frozen=True)
class ScramblingControl:
    """The statistics of all pairs, with and without the phases, less what correlation gives."""

    real: Conditionals
    scrambled: Conditionals


@dataclass(frozen=True)
class Survival:
    """Of one statistic, over all pairs of components. The mean is taken with its sign."""

    share: Interval | None  # that survives; None if the real pairs differ mostly by noise
    left: Interval | None  # for the phases, and so for edges, to explain
    correlation: float  # of the real statistic with the scrambled one
    spread: float  # the real statistic's standard deviation
    scrambled_spread: float


def measure_survival(
    real: Conditionals, control: Conditionals, scrambled: Conditionals, is_pair: Array
) -> dict[str, Survival]:
    """`control` is the paper's, which has the sampling noise of the `real` statistics."""
    return {
        "variance": _survival(real.variance, control.variance, scrambled.variance, is_pair),
        "mean": _survival(real.mean, control.mean, scrambled.mean, is_pair),
    }


def comparable_pairs(first: Conditionals, second: Conditionals) -> Array:
    """(k, k): the pairs of components that are both active often enough, in both."""
    usable = first.usable_pairs & second.usable_pairs
    return usable & usable.T


def _survival(real: Array, control: Array, scrambled: Array, is_pair: Array) -> Survival:
    observed, noise, kept = (
        each[is_pair] - each[is_pair].mean() for each in (real, control, scrambled)
    )
    share = left = None
    if noise @ noise < _MAX_NOISE * (observed @ observed):
        signal = observed**2 - noise**2
        value = observed @ kept / signal.sum()
        influences = np.zeros(is_pair.shape)
        influences[is_pair] = (observed * kept - value * signal) / signal.sum()
        used = np.ix_(is_pair.any(1), is_pair.any(1))
        share = interval_over_features(value, (influences + influences.T)[used])
        left = Interval(1 - share.value, 1 - share.high, 1 - share.low)
    correlation = float(np.corrcoef(observed, kept)[0, 1])
    return Survival(share, left, correlation, float(observed.std()), float(kept.std()))
