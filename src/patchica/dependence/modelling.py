"""Section 4 of the paper: the models of both statistics, and their errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.dependence.conditional import Conditionals
from patchica.dependence.descriptors import DESCRIPTORS, describe_pairs
from patchica.dependence.mlp import fit_perceptron
from patchica.dependence.product import ProductModel, fit_product
from patchica.dependence.validation import Pairs, fit_and_validate, relative_error

# With fewer, a fold's training pairs hardly outnumber the product model's 31 parameters.
MIN_FEATURES = 10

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


def model_dependence(
    selected: pd.DataFrame,
    shape: tuple[int, int],
    observed: Conditionals,
    control: Conditionals,
    *,
    perceptrons: bool,
    seed: int,
    progress: Progress,
) -> Dependence:
    """Model all ordered pairs of `selected`, a table of `component`, `fold` and Gabor columns."""
    first, second = np.nonzero(~np.eye(len(selected), dtype=bool))
    component, fold = selected[["component", "fold"]].to_numpy(np.int64).T
    i, j = component[first], component[second]
    table = pd.DataFrame(
        {"i": i, "j": j}
        | {name: statistic(observed)[i, j] for name, statistic in STATISTICS.items()}
        | {name: values[first, second] for name, values in describe_pairs(selected, shape).items()}
    )
    pairs = Pairs(table[list(DESCRIPTORS)].to_numpy(), fold[first], fold[second])

    models, errors = {}, {}
    for done, (name, statistic) in enumerate(STATISTICS.items()):
        progress("Modelling dependencies", done / len(STATISTICS))
        values = table[name].to_numpy()
        models[name], held_out = fit_and_validate(fit_product, pairs, values)
        fitted = models[name].predict(pairs.descriptors)
        table[f"{name}_product"], table[f"{name}_product_held_out"] = fitted, held_out
        without = _errors_without(pairs.descriptors, values)
        errors[name] = {
            "product": _errors(fitted, held_out, values) | {"without": without},
            "noise_floor": float(statistic(control)[i, j].var() / values.var()),
        }
    progress("Modelling dependencies", 1.0)

    networks = [(units, name) for units in HIDDEN_UNITS for name in STATISTICS if perceptrons]
    for done, (units, name) in enumerate(networks):
        progress("Training perceptrons", done / len(networks))
        values = table[name].to_numpy()
        fit = partial(fit_perceptron, units=units, seed=seed)
        network, held_out = fit_and_validate(fit, pairs, values)
        errors[name][f"mlp{units}"] = _errors(network.predict(pairs.descriptors), held_out, values)
        progress("Training perceptrons", (done + 1) / len(networks))
    return Dependence(table, models, errors)


def _errors(fitted: Array, held_out: Array, values: Array) -> dict[str, Any]:
    return {"error": relative_error(fitted, values), "held_out": relative_error(held_out, values)}


def _errors_without(descriptors: Array, values: Array) -> dict[str, float]:
    """The in-sample error of the product model refitted without each descriptor."""

    def error(index: int) -> float:
        rest = np.delete(descriptors, index, axis=1)
        return relative_error(fit_product(rest, values).predict(rest), values)

    return dict(zip(DESCRIPTORS, map_in_order(error, range(len(DESCRIPTORS))), strict=True))
