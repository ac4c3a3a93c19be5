"""The models of both statistics, and their errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.dependence.bands import validated_product
from patchica.dependence.conditional import Conditionals
from patchica.dependence.descriptors import DESCRIPTORS, describe_pairs
from patchica.dependence.errors import Error, Observed, weigh_descriptors
from patchica.dependence.mlp import fit_perceptron
from patchica.dependence.product import ProductModel, fit_product
from patchica.dependence.validation import Pairs, fit_and_validate

# With fewer, a fold's training pairs hardly outnumber the product model's 31 parameters.
MIN_FEATURES = 10
MIN_SET_SIZE = 10

STATISTICS: dict[str, Callable[[Conditionals], Array]] = {
    "variance": lambda conditionals: conditionals.variance,
    "mean": lambda conditionals: np.abs(conditionals.mean),
}
HIDDEN_UNITS = (5, 50)


@dataclass(frozen=True)
class Dependence:
    """The pairs with their predictions, and for each statistic its model and errors."""

    pairs: pd.DataFrame
    models: dict[str, ProductModel]
    errors: dict[str, dict[str, Any]]


def pair_table(features: pd.DataFrame, shape: tuple[int, int]) -> pd.DataFrame:
    """All ordered pairs of the `selected` features, with the paper's descriptors."""
    selected = features[features["selected"]]
    first, second = np.nonzero(~np.eye(len(selected), dtype=bool))
    component = selected["component"].to_numpy()
    return pd.DataFrame(
        {"i": component[first], "j": component[second]}
        | {name: values[first, second] for name, values in describe_pairs(selected, shape).items()}
    )


def model_dependence(
    table: pd.DataFrame,
    folds: Array,
    observed: Conditionals,
    control: Conditionals,
    *,
    perceptrons: bool,
    seed: int,
    progress: Progress,
) -> Dependence:
    """Section 4 of the paper, for a `pair_table` and each component's fold."""
    i, j = table[["i", "j"]].to_numpy().T
    pairs = Pairs(table[list(DESCRIPTORS)].to_numpy(), folds[i], folds[j])
    table = (
        table[["i", "j"]]
        .assign(**{n: of(observed)[i, j] for n, of in STATISTICS.items()})
        .join(table[list(DESCRIPTORS)])
    )

    models, errors = {}, {}
    for done, name in enumerate(STATISTICS):
        progress("Modelling dependencies", done / len(STATISTICS))
        statistic = Observed(table[name].to_numpy(), i, j)
        models[name], held_out = validated_product(pairs, statistic.values)
        fitted = models[name].predict(pairs.descriptors)
        table[f"{name}_product"], table[f"{name}_product_held_out"] = fitted, held_out
        errors[name] = {
            "product": statistic.errors(fitted, held_out)
            | weigh_descriptors(statistic.error(fitted), _errors_without(pairs, statistic)),
            "noise_floor": noise_floor(name, observed, control, i, j),
        }
    progress("Modelling dependencies", 1.0)

    networks = [(units, name) for units in HIDDEN_UNITS for name in STATISTICS if perceptrons]
    for done, (units, name) in enumerate(networks):
        progress("Training perceptrons", done / len(networks))
        statistic = Observed(table[name].to_numpy(), i, j)
        fit = partial(fit_perceptron, units=units, seed=seed)
        network, held_out = fit_and_validate(fit, pairs, statistic.values)
        fitted = network.predict(pairs.descriptors)
        errors[name][f"mlp{units}"] = statistic.errors(fitted, held_out) | statistic.gain(
            held_out, table[f"{name}_product_held_out"].to_numpy()
        )
        progress("Training perceptrons", (done + 1) / len(networks))
    return Dependence(table, models, errors)


def noise_floor(
    statistic: str, observed: Conditionals, control: Conditionals, i: Array, j: Array
) -> float:
    of = STATISTICS[statistic]
    return float(of(control)[i, j].var() / of(observed)[i, j].var())


def _errors_without(pairs: Pairs, observed: Observed) -> dict[str, Error]:
    """The in-sample error of the product model refitted without each descriptor."""
    rows = pairs.training_rows()

    def error(index: int) -> Error:
        rest = np.delete(pairs.descriptors, index, axis=1)
        return observed.error(fit_product(rest[rows], observed.values[rows]).predict(rest))

    return dict(zip(DESCRIPTORS, map_in_order(error, range(len(DESCRIPTORS))), strict=True))
