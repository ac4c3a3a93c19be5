"""Errors of models of a pair statistic, in-sample and on features that the model never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

FOLDS = 5


class Model(Protocol):
    def predict(self, descriptors: Array) -> Array: ...


Fit = Callable[[Array, Array], Model]


@dataclass(frozen=True)
class Pairs:
    """Ordered pairs of features: the descriptors (pairs, n) and both features' folds (pairs,)."""

    descriptors: Array
    conditioning_fold: Array
    conditioned_fold: Array


def assign_folds(features: int, rng: np.random.Generator) -> Array:
    return rng.permutation(features) % FOLDS


def relative_error(predicted: Array, observed: Array) -> float:
    """The mean squared error over the variance of what was observed."""
    return float(np.mean((predicted - observed) ** 2) / np.var(observed))


def predict_held_out(fit: Fit, pairs: Pairs, observed: Array) -> Array:
    """Predict each pair by a model that saw no pair with a feature of its conditioning fold.

    Holding out single pairs would leak: (j, i) has nearly the statistic of (i, j).
    """

    def predict(fold: int) -> Array:
        unseen = pairs.conditioning_fold == fold
        training = ~unseen & (pairs.conditioned_fold != fold)
        model = fit(pairs.descriptors[training], observed[training])
        return model.predict(pairs.descriptors[unseen])

    predicted = np.empty(len(observed))
    for fold, values in enumerate(map_in_order(predict, range(FOLDS))):
        predicted[pairs.conditioning_fold == fold] = values
    return predicted
