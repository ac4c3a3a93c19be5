"""Errors of models of a pair statistic, in-sample and on features that the model never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

FOLDS = 5
_NO_FOLD = -1
_MOST_TRAINING_PAIRS = 12_000  # More add time and no accuracy. The paper has 9,506.


class Predictor(Protocol):
    def predict(self, descriptors: Array) -> Array: ...


SomeModel = TypeVar("SomeModel", bound=Predictor)
Fit = Callable[[Array, Array], SomeModel]


@dataclass(frozen=True)
class Pairs:
    """Ordered pairs of features: the descriptors (pairs, n) and both features' folds (pairs,)."""

    descriptors: Array
    conditioning_fold: Array
    conditioned_fold: Array

    def training_rows(self, without_fold: int = _NO_FOLD) -> Array:
        rows = np.flatnonzero(
            (self.conditioning_fold != without_fold) & (self.conditioned_fold != without_fold)
        )
        return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_TRAINING_PAIRS])


@dataclass(frozen=True)
class Predictions:
    """A value for each pair, from the model of all pairs and from one that never saw the pair."""

    fitted: Array
    held_out: Array


def assign_folds(selected: Array, rng: np.random.Generator) -> Array:
    """A fold for each component, as equal in size as can be among the selected, and the others."""
    folds = np.empty(len(selected), np.int64)
    for group in (selected, ~selected):
        folds[group] = rng.permutation(group.sum()) % FOLDS
    return folds


def relative_error(predicted: Array, observed: Array) -> float:
    """The mean squared error over the variance of what was observed."""
    return float(np.mean((predicted - observed) ** 2) / np.var(observed))


def fit_and_validate(
    fit: Fit[SomeModel], pairs: Pairs, observed: Array
) -> tuple[SomeModel, Predictions]:
    whole, parts = fit_folds(fit, pairs, observed)
    return whole, Predictions(whole.predict(pairs.descriptors), predict_held_out(parts, pairs))


def held_out_predictions(fit: Fit[SomeModel], pairs: Pairs, observed: Array) -> Array:
    """For those who have no use for the model of all pairs."""
    parts = list(map_in_order(partial(_fit_without, fit, pairs, observed), range(FOLDS)))
    return predict_held_out(parts, pairs)


def fit_folds(
    fit: Fit[SomeModel], pairs: Pairs, observed: Array
) -> tuple[SomeModel, list[SomeModel]]:
    """The model of all pairs, and for each fold one that saw no pair with a feature of that fold.

    Holding out single pairs would leak: (j, i) has nearly the statistic of (i, j).
    """
    folds = [_NO_FOLD, *range(FOLDS)]
    whole, *parts = map_in_order(partial(_fit_without, fit, pairs, observed), folds)
    return whole, parts


def _fit_without(fit: Fit[SomeModel], pairs: Pairs, observed: Array, fold: int) -> SomeModel:
    training = pairs.training_rows(fold)
    return fit(pairs.descriptors[training], observed[training])


def predict_held_out(parts: Sequence[Predictor], pairs: Pairs) -> Array:
    """Each pair's prediction by the model of its conditioning feature's fold."""
    held_out = np.empty(len(pairs.descriptors))
    for fold, model in enumerate(parts):
        unseen = pairs.conditioning_fold == fold
        held_out[unseen] = model.predict(pairs.descriptors[unseen])
    return held_out
