"""The errors of models of a pair statistic, and their differences, with 95% intervals.

Pairs that share a feature are far from independent, and another run of ICA gives other features.
So an interval counts features, not pairs: it lets any two pairs with a feature in common covary.
Nothing is refitted, since a model at its optimum would gain only a second-order amount by that.
"""

from dataclasses import dataclass, field

import numpy as np

from patchica.common.arrays import Array
from patchica.common.intervals import Interval, student_interval
from patchica.common.records import FLATTENED
from patchica.dependence.validation import Predictions, relative_error


@dataclass(frozen=True)
class Error:
    """A `relative_error`, and what each two features' pairs add to it, to first order."""

    value: float
    influences: Array  # (features, features), symmetric, with a sum of zero

    @property
    def interval(self) -> Interval:
        """Even on the scale of logarithms, since an error is positive and skewed."""
        logs = interval_over_features(np.log(self.value), self.influences / self.value)
        return Interval(self.value, float(np.exp(logs.low)), float(np.exp(logs.high)))

    def above(self, other: "Error") -> Interval:
        """The paired difference from another model's error on the same pairs."""
        return interval_over_features(self.value - other.value, self.influences - other.influences)


def interval_over_features(value: float, influences: Array) -> Interval:
    """For a statistic of the pairs, from `influences` like those of an `Error`."""
    features = len(influences)
    by_feature = np.square(influences.sum(1)).sum()
    by_pair = np.square(influences).sum() / 2
    # The first sum has each pair's own variance twice, once for either feature. Shared features
    # cannot make the whole less than that of independent pairs.
    variance = max(by_feature - by_pair, by_pair)
    # Centring the influences took this much from the variance that features have in common.
    unbiased = variance * features * (features - 1) / ((features - 2) * (features - 3))
    return student_interval(value, np.sqrt(unbiased), features - 1)


@dataclass(frozen=True)
class ModelErrors:
    """A model's `relative_error` on the pairs that it was fitted to, and on unseen features."""

    error: float
    held_out: float
    error_interval: Interval
    held_out_interval: Interval


@dataclass(frozen=True)
class RivalErrors(ModelErrors):
    """Of a model that has the same pairs as the product model."""

    gain_over_product: Interval  # how far its held-out error is under the product model's


@dataclass(frozen=True)
class Lead:
    """How much more a model loses without one descriptor than without another."""

    over: str  # that other descriptor
    margin: Interval = field(metadata=FLATTENED)


@dataclass(frozen=True)
class ProductErrors(ModelErrors):
    """With the in-sample errors of the product model refitted without each descriptor."""

    without: dict[str, float]
    without_interval: dict[str, Interval]
    loss_without: dict[str, Interval]  # above the whole model's error
    loses_most: list[str]  # the costliest to leave out, then all that cannot be told from it
    lead: Lead  # the least certain of the first one's leads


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

    def model_errors(self, predictions: Predictions) -> ModelErrors:
        fitted, held_out = self.error(predictions.fitted), self.error(predictions.held_out)
        return ModelErrors(fitted.value, held_out.value, fitted.interval, held_out.interval)

    def rival_errors(self, predictions: Predictions, product_held_out: Array) -> RivalErrors:
        gain = self.error(product_held_out).above(self.error(predictions.held_out))
        return RivalErrors(**vars(self.model_errors(predictions)), gain_over_product=gain)

    def product_errors(self, predictions: Predictions, refits: dict[str, Array]) -> ProductErrors:
        """`refits` has the fitted values of the model without each descriptor."""
        whole = self.error(predictions.fitted)
        without = {name: self.error(fitted) for name, fitted in refits.items()}
        first, *others = sorted(without, key=lambda name: -without[name].value)
        leads = {name: without[first].above(without[name]) for name in others}
        closest = min(leads, key=lambda name: leads[name].low)
        return ProductErrors(
            **vars(self.model_errors(predictions)),
            without={name: error.value for name, error in without.items()},
            without_interval={name: error.interval for name, error in without.items()},
            loss_without={name: error.above(whole) for name, error in without.items()},
            loses_most=[first, *(name for name in others if leads[name].sign <= 0)],
            lead=Lead(closest, leads[closest]),
        )
