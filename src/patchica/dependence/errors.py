"""The errors of models of a pair statistic, and their differences, with 95% intervals.

Pairs that share a feature are far from independent, and another run of ICA gives other features.
So an interval counts features, not pairs: it lets any two pairs with a feature in common covary.
Nothing is refitted, since a model at its optimum would gain only a second-order amount by that.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import Interval, student_interval
from patchica.dependence.validation import relative_error


@dataclass(frozen=True)
class Error:
    """A `relative_error`, and what each two features' pairs add to it, to first order."""

    value: float
    influences: Array  # (features, features), symmetric, with a sum of zero

    @property
    def interval(self) -> Interval:
        """Even on the scale of logarithms, since an error is positive and skewed."""
        logs = _interval(np.log(self.value), self.influences / self.value)
        return Interval(self.value, float(np.exp(logs.low)), float(np.exp(logs.high)))

    def above(self, other: "Error") -> Interval:
        """The paired difference from another model's error on the same pairs."""
        return _interval(self.value - other.value, self.influences - other.influences)


def _interval(value: float, influences: Array) -> Interval:
    features = len(influences)
    by_feature, by_pair = np.square(influences.sum(1)).sum(), np.square(influences).sum() / 2
    # The first sum has each pair's own variance twice, once for either feature. Shared features
    # cannot make the whole less than that of independent pairs.
    variance = max(by_feature - by_pair, by_pair)
    # Centring the influences took this much from the variance that features have in common.
    unbiased = variance * features * (features - 1) / ((features - 2) * (features - 3))
    return student_interval(value, np.sqrt(unbiased), features - 1)


@dataclass(frozen=True)
class Observed:
    """A statistic's values for the ordered pairs of components `i` and `j`."""

    values: Array
    i: Array
    j: Array

    def error(self, predicted: Array) -> Error:
        value = relative_error(predicted, self.values)
        misfit, spread = (predicted - self.values) ** 2, (self.values - self.values.mean()) ** 2
        features, places = np.unique([self.i, self.j], return_inverse=True)
        influences = np.zeros((len(features), len(features)))
        influences[tuple(places.reshape(2, -1))] = (misfit - value * spread) / spread.sum()
        return Error(value, influences + influences.T)

    def errors(self, fitted: Array, held_out: Array) -> dict[str, Any]:
        """A model's entry in `results.json`."""
        errors = {"error": self.error(fitted), "held_out": self.error(held_out)}
        intervals = {f"{name}_interval": asdict(each.interval) for name, each in errors.items()}
        return {name: each.value for name, each in errors.items()} | intervals

    def gain(self, held_out: Array, product_held_out: Array) -> dict[str, Any]:
        """What a model's entry says of how far its held-out error is under the product model's."""
        gain = self.error(product_held_out).above(self.error(held_out))
        return {"gain_over_product": asdict(gain)}


def weigh_descriptors(whole: Error, without: dict[str, Error]) -> dict[str, Any]:
    """What a model's entry in `results.json` says of its refits without each descriptor.

    `loses_most` has the descriptor whose absence leaves the largest error, and then each one that
    the interval cannot tell from it. `lead` is the least certain of its leads over the others.
    """
    first, *others = sorted(without, key=lambda name: -without[name].value)
    leads = {name: without[first].above(without[name]) for name in others}
    closest = min(leads, key=lambda name: leads[name].low)
    return {
        "without": {name: error.value for name, error in without.items()},
        "without_interval": {name: asdict(error.interval) for name, error in without.items()},
        "loss_without": {name: asdict(error.above(whole)) for name, error in without.items()},
        "loses_most": [first, *(name for name in others if leads[name].sign <= 0)],
        "lead": {"over": closest, **asdict(leads[closest])},
    }
