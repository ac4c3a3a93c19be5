"""Past the paper: the models over descriptors that need no Gabor fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.dependence.bands import BandedModel, validated_product
from patchica.dependence.best import BestModel, MeanModel, VarianceModel, fit_mean, fit_variance
from patchica.dependence.conditional import Conditionals
from patchica.dependence.errors import ModelErrors, Observed, RivalErrors
from patchica.dependence.modelling import STATISTICS, ProductFit, SelectedPairs
from patchica.dependence.shapes import Shapes
from patchica.dependence.validation import Fit, Pairs, fit_and_validate, held_out_predictions

# Chosen one by one for the lowest error on three sets of photographs, the Kodak suite not among
# them. A fixed choice keeps the held-out errors honest, and two reports comparable.
READABLE = {
    "variance": ("dash", "grating", "energy_j", "upright_j"),
    "mean": ("dash", "filter_cosine", "envelope", "energy_i"),
}
_STAGE = "Modelling from shapes"


@dataclass(frozen=True)
class ShapeFit:
    """The two models of one statistic."""

    best: VarianceModel | MeanModel  # fitted to the pairs of selected features
    held_out: Array  # its predictions of those pairs
    predicted: Array  # (k, k), held out too; NaN where i is too seldom active
    readable: BandedModel  # fitted to the pairs of all components
    best_errors: RivalErrors
    readable_errors: ModelErrors


@dataclass(frozen=True)
class ShapeDependence:
    """The models past the paper. Each mapping has an entry for "variance" and one for "mean"."""

    shapes: Shapes
    fits: dict[str, ShapeFit]

    @property
    def best(self) -> dict[str, BestModel]:
        return {name: fit.best for name, fit in self.fits.items()}

    @property
    def readable(self) -> dict[str, BandedModel]:
        return {name: fit.readable for name, fit in self.fits.items()}

    @property
    def predicted(self) -> dict[str, Array]:
        return {name: fit.predicted for name, fit in self.fits.items()}


def model_from_shapes(
    shapes: Shapes,
    selected: SelectedPairs,
    products: dict[str, ProductFit],
    conditionals: Conditionals,
    progress: Progress,
) -> ShapeDependence:
    folds, k = selected.folds, len(selected.folds)
    i, j = np.nonzero(conditionals.usable_pairs)
    selected_pairs = selected.described_by(shapes.matrix(selected.i, selected.j))
    all_pairs = Pairs(shapes.matrix(i, j), folds[i], folds[j])

    def fit_statistic(name: str) -> ShapeFit:
        fit, target = best_fit(name, shapes, conditionals)
        best, predictions = fit_and_validate(fit, selected_pairs, target[selected.i, selected.j])
        product = products[name]

        # Models of the selected pairs alone would predict the others poorly. The selected keep
        # their own predictions, so that no pair has two.
        predicted = np.full((k, k), np.nan)
        predicted[i, j] = held_out_predictions(fit, all_pairs, target[i, j])
        predicted[selected.i, selected.j] = predictions.held_out

        observed = Observed(STATISTICS[name](conditionals)[i, j], i, j)
        columns = np.column_stack([shapes.column(each, i, j) for each in READABLE[name]])
        readable_pairs = Pairs(columns.astype(np.float64), folds[i], folds[j])
        readable, readable_predictions = validated_product(readable_pairs, observed.values)
        return ShapeFit(
            best=best,
            held_out=predictions.held_out,
            predicted=predicted,
            readable=readable,
            best_errors=product.observed.rival_errors(predictions, product.predictions.held_out),
            readable_errors=observed.model_errors(readable_predictions),
        )

    fits = {}
    for done, name in enumerate(STATISTICS):
        progress(_STAGE, done / len(STATISTICS))
        fits[name] = fit_statistic(name)
    progress(_STAGE, 1.0)
    return ShapeDependence(shapes, fits)


def best_fit(
    statistic: str, shapes: Shapes, observed: Conditionals
) -> tuple[Fit[VarianceModel | MeanModel], Array]:
    """How to fit a statistic's best model, and the (k, k) target that it is fitted to."""
    if statistic == "variance":
        return partial(fit_variance, unsigned=shapes.unsigned_columns), observed.variance
    return partial(fit_mean, unsigned=shapes.unsigned_columns), observed.mean
