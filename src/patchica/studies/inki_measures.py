"""What Inki's claims need beyond an analysis."""

from functools import partial

import numpy as np
import pandas as pd

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.mlp import fit_perceptron
from patchica.dependence.modelling import HIDDEN_UNITS, STATISTICS
from patchica.dependence.product import fit_product
from patchica.dependence.validation import relative_error
from patchica.gabor.fitting import fit_bank
from patchica.results.findings import Findings
from patchica.results.reproductions import InkiRun


def examine(found: Findings, responses: LocalBlocks, unnormalized: Findings) -> InkiRun:
    selected = found.features["selected"].to_numpy()
    threshold = found.results["activation"]["threshold"]
    return InkiRun(
        analysis=found,
        unnormalized=unnormalized,
        mean_patch_fits=fit_bank(found.mean_patches[selected]).set_axis(np.flatnonzero(selected)),
        curves=_curve_table(found),
        likeness=_likeness(found),
        asymmetry=_asymmetry(found),
        coactivity=_coactivity(responses, threshold)[found.pairs["i"], found.pairs["j"]],
        least_share=float(responses.to_array(partial(_least_shares, threshold)).min()),
        other_errors=_other_errors(found),
    )


def add_perceptrons(found: Findings, seed: int) -> None:
    """In-sample errors alone, as in the paper: the folds would take five times as long."""
    descriptors = found.pairs[list(DESCRIPTORS)].to_numpy()

    def error(units: int, statistic: str) -> float:
        values = found.pairs[statistic].to_numpy()
        network = fit_perceptron(descriptors, values, units, seed)
        return relative_error(network.predict(descriptors), values)

    for units in HIDDEN_UNITS:
        errors = map_in_order(partial(error, units), list(STATISTICS))
        for statistic, value in zip(STATISTICS, errors, strict=True):
            found.results["dependence"][statistic][f"mlp{units}"] = {"error": value}


def correlation(first: Array, second: Array) -> float:
    """Pearson's, and 0 if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def _curve_table(found: Findings) -> pd.DataFrame:
    """`peak` is the highest knot's place from 0 to 1, and `share` the range over the four's sum."""
    tables = {}
    for statistic, model in found.models.items():
        places, ranges = np.linspace(0, 1, model.knots.shape[1]), np.ptp(model.log_curves, axis=1)
        table = pd.DataFrame({"peak": places[model.log_curves.argmax(1)], "range": ranges})
        tables[statistic] = table.assign(share=table["range"] / ranges.sum()).set_axis(DESCRIPTORS)
    return pd.concat(tables)


def _likeness(found: Findings) -> pd.Series:
    """Over the pairs, so that the ends of an axis count as little as the data there."""

    def likeness(index: int) -> float:
        values = found.pairs[DESCRIPTORS[index]].to_numpy()
        return correlation(*(model.log_curve(index, values) for model in found.models.values()))

    return pd.Series([likeness(index) for index in range(len(DESCRIPTORS))], DESCRIPTORS)


def _asymmetry(found: Findings) -> float:
    """The odd part's share of the curve's variance over the pairs, which come in both orders."""
    curve = partial(found.models["variance"].log_curve, DESCRIPTORS.index("width"))
    log_ratio = found.pairs["width"].to_numpy()
    forward, backward = curve(log_ratio), curve(-log_ratio)
    return float(np.var((forward - backward) / 2) / forward.var()) if np.ptp(forward) else 0.0


def _coactivity(responses: LocalBlocks, threshold: float) -> Array:
    def count(y: Array) -> tuple[Array]:
        active = (np.abs(y) > threshold).astype(y.dtype)
        return (active.T @ active,)

    (together,) = responses.sum(count)
    return together / np.maximum(np.diag(together), 1)[:, None]


def _least_shares(threshold: float, y: Array) -> Array:
    """For each patch, the weakest active component's share of its variance; infinite if none."""
    squares = np.square(y)
    weakest = squares.min(1, where=squares > threshold**2, initial=np.inf, keepdims=True)
    return weakest / squares.sum(1, keepdims=True)


def _other_errors(found: Findings) -> dict[str, float]:
    pairs = found.pairs
    four = pairs[list(DESCRIPTORS)].to_numpy()
    seven = np.column_stack([four, _further_descriptors(found)])
    fits = {
        "deviation": (four, np.sqrt(pairs["variance"].to_numpy().clip(0))),
        **{f"{name}_extended": (seven, pairs[name].to_numpy()) for name in STATISTICS},
    }

    def error(name: str) -> float:
        descriptors, values = fits[name]
        return relative_error(fit_product(descriptors, values).predict(descriptors), values)

    return dict(zip(fits, map_in_order(error, list(fits)), strict=True))


def _further_descriptors(found: Findings) -> Array:
    """The paper doesn't name those that it tried. These use what its four leave of a Gabor."""
    columns = ["x", "y", "length", "frequency"]
    first, second = (found.features[columns].to_numpy()[found.pairs[end]].T for end in "ij")
    distance = np.hypot(*(first[:2] - second[:2]))
    return np.column_stack([distance, np.log(first[2] / second[2]), first[3] - second[3]])
