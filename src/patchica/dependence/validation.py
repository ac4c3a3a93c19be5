"""Errors of models of a pair statistic, in-sample and on features that the model never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

FOLDS = 5
_NO_FOLD = -1


class Model(Protocol):
    def predict(self, descriptors: Array) -> Array: ...


SomeModel = TypeVar("SomeModel", bound=Model)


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


def fit_and_validate(
    fit: Callable[[Array, Array], SomeModel], pairs: Pairs, observed: Array
) -> tuple[SomeModel, Array]:
    """The model of all pairs, and each pair's held-out prediction.

    That comes from a model that saw no pair with a feature of the conditioning feature's fold.
    Holding out single pairs would leak: (j, i) has nearly the statistic of (i, j).
    """

    def fit_without(fold: int) -> SomeModel:
        training = (pairs.conditioning_fold != fold) & (pairs.conditioned_fold != fold)
        return fit(pairs.descriptors[training], observed[training])

    whole, *parts = map_in_order(fit_without, [_NO_FOLD, *range(FOLDS)])
    held_out = np.empty(len(observed))
    for fold, model in enumerate(parts):
        unseen = pairs.conditioning_fold == fold
        held_out[unseen] = model.predict(pairs.descriptors[unseen])
    return whole, held_out
