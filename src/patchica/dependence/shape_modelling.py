"""Past the paper: the models over descriptors that need no Gabor fit."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.dependence.bands import validated_product
from patchica.dependence.best import MeanModel, VarianceModel, fit_mean, fit_variance
from patchica.dependence.conditional import Conditionals
from patchica.dependence.errors import Observed
from patchica.dependence.modelling import MIN_SET_SIZE, STATISTICS
from patchica.dependence.product import ProductModel
from patchica.dependence.shapes import Shapes
from patchica.dependence.validation import Fit, Pairs, fit_and_validate

BestModel = VarianceModel | MeanModel

# Chosen one by one for the lowest error on three sets of photographs, the Kodak suite not among
# them. A fixed choice keeps the held-out errors honest, and two reports comparable.
READABLE = {
    "variance": ("dash", "grating", "energy_j", "upright_j"),
    "mean": ("dash", "filter_cosine", "envelope", "energy_i"),
}
_STAGE = "Modelling from shapes"
_PAIRS_AT_ONCE = 10_000  # A best model expands each pair to hundreds of terms.


@dataclass(frozen=True)
class ShapeDependence:
    """Each field but the first has an entry for "variance" and one for "mean"."""

    shapes: Shapes
    best: dict[str, BestModel]  # fitted to the pairs of selected features
    held_out: dict[str, Array]  # for those pairs
    predicted: dict[str, Array]  # (k, k), held out too; NaN where i is too seldom active
    readable: dict[str, ProductModel]
    errors: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _InParts:
    """A best model that predicts a million pairs in little memory."""

    model: BestModel

    @classmethod
    def fit(cls, fit: Fit[BestModel], descriptors: Array, target: Array) -> "_InParts":
        return cls(fit(descriptors, target))

    def predict(self, descriptors: Array) -> Array:
        parts = np.array_split(descriptors, 1 + len(descriptors) // _PAIRS_AT_ONCE)
        return np.concatenate([self.model.predict(part) for part in parts])


def model_from_shapes(
    shapes: Shapes, pairs: pd.DataFrame, folds: Array, observed: Conditionals, progress: Progress
) -> ShapeDependence:
    """`pairs` has the product model's predictions, and `folds` has one for each component."""
    i, j = pairs[["i", "j"]].to_numpy().T
    selected = Pairs(shapes.matrix(i, j), folds[i], folds[j])
    k = len(folds)
    first, second = np.nonzero(
        ~np.eye(k, dtype=bool) & (observed.set_sizes >= MIN_SET_SIZE)[:, None]
    )
    every = Pairs(shapes.matrix(first, second), folds[first], folds[second])

    found = ShapeDependence(shapes, {}, {}, {}, {}, {})
    for done, (name, statistic) in enumerate(STATISTICS.items()):
        progress(_STAGE, done / len(STATISTICS))
        fit, target = best_fit(name, shapes, observed)
        found.best[name], found.held_out[name] = fit_and_validate(fit, selected, target[i, j])
        fitted = found.best[name].predict(selected.descriptors)
        among_selected = Observed(statistic(observed)[i, j], i, j)
        found.errors[name] = {
            "best": among_selected.errors(fitted, found.held_out[name])
            | among_selected.gain(
                found.held_out[name], pairs[f"{name}_product_held_out"].to_numpy()
            )
        }

        # Models of the selected pairs alone would predict the others poorly. The selected keep
        # their own predictions, so that no pair has two.
        _, held_out = fit_and_validate(partial(_InParts.fit, fit), every, target[first, second])
        found.predicted[name] = np.full((k, k), np.nan)
        found.predicted[name][first, second] = held_out
        found.predicted[name][i, j] = found.held_out[name]

        values = statistic(observed)[first, second]
        few = np.column_stack([shapes.column(each, first, second) for each in READABLE[name]])
        readable = Pairs(few.astype(np.float64), folds[first], folds[second])
        found.readable[name], held_out = validated_product(readable, values)
        fitted = found.readable[name].predict(readable.descriptors)
        found.errors[name]["readable"] = Observed(values, first, second).errors(fitted, held_out)
    progress(_STAGE, 1.0)
    return found


def best_fit(
    statistic: str, shapes: Shapes, observed: Conditionals
) -> tuple[Fit[BestModel], Array]:
    """How to fit a statistic's best model, and the (k, k) target that it is fitted to."""
    if statistic == "variance":
        return partial(fit_variance, unsigned=shapes.unsigned_columns), observed.variance
    return partial(fit_mean, unsigned=shapes.unsigned_columns), observed.mean
