"""The models of both statistics, and their errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.dependence.bands import BandedModel, validated_product
from patchica.dependence.conditional import Conditionals
from patchica.dependence.descriptors import DESCRIPTORS, describe_pairs
from patchica.dependence.errors import Observed, ProductErrors, RivalErrors
from patchica.dependence.mlp import HIDDEN_UNITS, fit_perceptron
from patchica.dependence.product import fit_product
from patchica.dependence.validation import Pairs, Predictions, fit_and_validate

# With fewer, a fold's training pairs hardly outnumber the product model's 31 parameters.
MIN_FEATURES = 10

STATISTICS: dict[str, Callable[[Conditionals], Array]] = {
    "variance": lambda conditionals: conditionals.variance,
    "mean": lambda conditionals: np.abs(conditionals.mean),
}


@dataclass(frozen=True)
class SelectedPairs:
    """All ordered pairs of the selected features."""

    i: Array  # the conditioning component
    j: Array  # the conditioned one
    descriptors: Array  # (pairs, 4), in the order of `DESCRIPTORS`
    folds: Array  # of each component

    @classmethod
    def of(cls, selected: pd.DataFrame, shape: tuple[int, int], folds: Array) -> Self:
        """From their Gabor fits, which are indexed by component."""
        first, second = np.nonzero(~np.eye(len(selected), dtype=bool))
        component = selected.index.to_numpy()
        columns = [matrix[first, second] for matrix in describe_pairs(selected, shape).values()]
        return cls(component[first], component[second], np.array(columns).T, folds)

    @property
    def as_in_paper(self) -> Pairs:
        return self.described_by(self.descriptors)

    def described_by(self, descriptors: Array) -> Pairs:
        return Pairs(descriptors, self.folds[self.i], self.folds[self.j])

    def observed(self, statistic: str, conditionals: Conditionals) -> Observed:
        return Observed(STATISTICS[statistic](conditionals)[self.i, self.j], self.i, self.j)


@dataclass(frozen=True)
class ProductFit:
    """The paper's model of one statistic."""

    observed: Observed
    model: BandedModel
    predictions: Predictions
    errors: ProductErrors
    noise_floor: float  # the error that sampling noise alone would leave


def fit_products(
    selected: SelectedPairs, conditionals: Conditionals, control: Conditionals, progress: Progress
) -> dict[str, ProductFit]:
    """Section 4.2 of the paper, for each statistic."""
    fits = {}
    for done, name in enumerate(STATISTICS):
        progress("Modelling dependencies", done / len(STATISTICS))
        observed = selected.observed(name, conditionals)
        model, predictions = validated_product(selected.as_in_paper, observed.values)
        errors = observed.product_errors(
            predictions, _refits(selected.as_in_paper, observed.values)
        )
        floor = noise_floor(observed, selected.observed(name, control))
        fits[name] = ProductFit(observed, model, predictions, errors, floor)
    progress("Modelling dependencies", 1.0)
    return fits


def validate_perceptrons(
    selected: SelectedPairs, products: dict[str, ProductFit], seed: int, progress: Progress
) -> dict[tuple[str, int], RivalErrors]:
    """Section 4.3, for each statistic and number of hidden units."""
    errors = {}
    networks = [(name, units) for units in HIDDEN_UNITS for name in STATISTICS]
    for done, (name, units) in enumerate(networks):
        progress("Training perceptrons", done / len(networks))
        observed, product = products[name].observed, products[name].predictions
        fit = partial(fit_perceptron, units=units, seed=seed)
        _, predictions = fit_and_validate(fit, selected.as_in_paper, observed.values)
        errors[name, units] = observed.rival_errors(predictions, product.held_out)
    progress("Training perceptrons", 1.0)
    return errors


def noise_floor(observed: Observed, control: Observed) -> float:
    return float(control.values.var() / observed.values.var())


def _refits(pairs: Pairs, observed: Array) -> dict[str, Array]:
    """The fitted values of the product model without each descriptor."""
    rows = pairs.training_rows()

    def refit(index: int) -> Array:
        rest = np.delete(pairs.descriptors, index, axis=1)
        return fit_product(rest[rows], observed[rows]).predict(rest)

    return dict(zip(DESCRIPTORS, map_in_order(refit, range(len(DESCRIPTORS))), strict=True))
