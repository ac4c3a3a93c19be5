"""The errors of models of a pair statistic, and their differences, with 95% intervals.

Pairs that share a feature are far from independent, and another run of ICA gives other features.
So the jackknife leaves out one feature at a time, with all its pairs. It refits nothing: a model
at its optimum loses only a second-order amount by staying as it is.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import Interval, jackknife_interval
from patchica.dependence.validation import relative_error


@dataclass(frozen=True)
class Error:
    """A `relative_error`, of all pairs and without each feature in turn."""

    value: float
    left_out: Array

    @property
    def interval(self) -> Interval:
        """Even on the scale of logarithms, since an error is positive and skewed."""
        logs = jackknife_interval(np.log(self.value), np.log(self.left_out))
        return Interval(self.value, float(np.exp(logs.low)), float(np.exp(logs.high)))

    def above(self, other: "Error") -> Interval:
        """The paired difference from another model's error on the same pairs."""
        return jackknife_interval(self.value - other.value, self.left_out - other.left_out)


@dataclass(frozen=True)
class Observed:
    """A statistic's values for the ordered pairs of components `i` and `j`."""

    values: Array
    i: Array
    j: Array

    def error(self, predicted: Array) -> Error:
        centered = self.values - self.values.mean()
        count, first, second, misfit = map(
            self._sums_without_each_feature,
            (np.ones_like(centered), centered, centered**2, (predicted - self.values) ** 2),
        )
        return Error(relative_error(predicted, self.values), misfit / (second - first**2 / count))

    def errors(self, fitted: Array, held_out: Array) -> dict[str, Any]:
        """A model's entry in `results.json`."""
        errors = {"error": self.error(fitted), "held_out": self.error(held_out)}
        intervals = {f"{name}_interval": asdict(each.interval) for name, each in errors.items()}
        return {name: each.value for name, each in errors.items()} | intervals

    def gain(self, held_out: Array, product_held_out: Array) -> dict[str, Any]:
        """What a model's entry says of how far its held-out error is under the product model's."""
        gain = self.error(product_held_out).above(self.error(held_out))
        return {"gain_over_product": asdict(gain)}

    def _sums_without_each_feature(self, terms: Array) -> Array:
        features = np.concatenate([self.i, self.j])
        own = np.bincount(features, np.tile(terms, 2))
        return terms.sum() - own[np.bincount(features) > 0]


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
