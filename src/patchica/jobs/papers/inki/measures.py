"""What Inki's claims need beyond an analysis."""

from functools import partial

import numpy as np
import pandas as pd

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order
from patchica.dependence.conditional import conditional_statistics
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.mlp import HIDDEN_UNITS, fit_perceptron
from patchica.dependence.modelling import STATISTICS, ProductFit, SelectedPairs
from patchica.dependence.product import fit_product
from patchica.dependence.validation import relative_error
from patchica.gabor.fitting import fit_bank
from patchica.gabor.selection import select_features
from patchica.jobs.analysis.findings import PaperFindings
from patchica.jobs.analysis.paper import check_active_sets, check_components
from patchica.jobs.analysis.published import InSampleErrors
from patchica.jobs.analysis.settings import InkiSettings
from patchica.jobs.learning.result import Learned, PatchCounts
from patchica.jobs.papers.inki.trial import InkiTrial, PairFindings


def examine(
    found: PaperFindings,
    unnormalized: PairFindings,
    responses: Blocks,
    patches: PatchCounts,
    errors: dict[str, InSampleErrors],
) -> InkiTrial:
    selected, threshold = found.features["selected"].to_numpy(), found.activation.threshold
    return InkiTrial(
        analysis=found,
        unnormalized=unnormalized,
        patches=patches,
        errors=errors,
        mean_patch_fits=fit_bank(found.mean_patches[selected]).set_axis(np.flatnonzero(selected)),
        curves=_curve_table(found),
        likeness=_likeness(found),
        asymmetry=_asymmetry(found),
        coactivity=_coactivity(responses, threshold)[found.selected.i, found.selected.j],
        least_share=float(responses.map(partial(_least_shares, threshold)).to_array().min()),
        other_errors=_other_errors(found),
    )


def model_pairs(learned: Learned, settings: InkiSettings) -> PairFindings:
    """As `follow_paper` does, without the filters' fits, the folds and the control."""
    check_components(learned.responses.columns, settings)
    conditionals, _ = conditional_statistics(learned.responses, settings.threshold)
    check_active_sets(conditionals, settings)
    fits, shape = fit_bank(learned.basis.basis), learned.basis.shape
    is_selected = select_features(fits, conditionals.often_active, shape)
    selected = SelectedPairs.of(fits[is_selected], shape, folds=np.zeros(len(fits), int))
    descriptors, rows = selected.descriptors, selected.as_in_paper.training_rows()
    observed = {name: selected.observed(name, conditionals).values for name in STATISTICS}

    def error(values: Array) -> float:
        return relative_error(
            fit_product(descriptors[rows], values[rows]).predict(descriptors), values
        )

    pairs = pd.DataFrame(descriptors, columns=DESCRIPTORS).assign(**observed)
    return PairFindings(pairs, {name: error(values) for name, values in observed.items()})


def in_sample_errors(found: PaperFindings, seed: int) -> dict[str, InSampleErrors]:
    """The perceptrons get no folds, as in the paper: those would take five times as long."""
    descriptors = found.selected.descriptors

    def errors(product: ProductFit) -> InSampleErrors:
        values = product.observed.values
        networks = (fit_perceptron(descriptors, values, units, seed) for units in HIDDEN_UNITS)
        mlp5, mlp50 = (relative_error(each.predict(descriptors), values) for each in networks)
        whole, without = product.errors.error, product.errors.without
        return InSampleErrors(whole, without, mlp5, mlp50, product.noise_floor)

    each = map_in_order(errors, list(found.products.values()))
    return dict(zip(found.products, each, strict=True))


def correlation(first: Array, second: Array) -> float:
    """Pearson's, and 0 if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def _curve_table(found: PaperFindings) -> pd.DataFrame:
    """A row for each statistic's curve of each descriptor.

    `peak` is the place of its highest knot, from 0 to 1. `range` is its highest log value less its
    lowest, and `share` is that as a part of the four curves' ranges together.
    """
    tables = {}
    for statistic, model in found.models.items():
        places, ranges = np.linspace(0, 1, model.knots.shape[1]), np.ptp(model.log_curves, axis=1)
        table = pd.DataFrame({"peak": places[model.log_curves.argmax(1)], "range": ranges})
        tables[statistic] = table.assign(share=table["range"] / ranges.sum()).set_axis(DESCRIPTORS)
    return pd.concat(tables)


def _likeness(found: PaperFindings) -> pd.Series:
    """For each descriptor, the correlation of the variance's curve with the mean's.

    It is taken over the pairs, so that the ends of an axis count as little as the data there.
    """

    def likeness(index: int) -> float:
        values = found.pairs[DESCRIPTORS[index]].to_numpy()
        return correlation(*(model.log_curve(index, values) for model in found.models.values()))

    return pd.Series([likeness(index) for index in range(len(DESCRIPTORS))], DESCRIPTORS)


def _asymmetry(found: PaperFindings) -> float:
    """The odd part's share of the curve's variance over the pairs, which come in both orders."""
    curve = partial(found.models["variance"].log_curve, DESCRIPTORS.index("width"))
    log_ratio = found.pairs["width"].to_numpy()
    forward, backward = curve(log_ratio), curve(-log_ratio)
    return float(np.var((forward - backward) / 2) / forward.var()) if np.ptp(forward) else 0.0


def _coactivity(responses: Blocks, threshold: float) -> Array:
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


def _other_errors(found: PaperFindings) -> dict[str, float]:
    pairs = found.pairs
    four = found.selected.descriptors
    seven = np.column_stack([four, _further_descriptors(found)])
    fits = {
        "deviation": (four, np.sqrt(pairs["variance"].to_numpy().clip(0))),
        **{f"{name}_extended": (seven, pairs[name].to_numpy()) for name in STATISTICS},
    }

    def error(name: str) -> float:
        descriptors, values = fits[name]
        return relative_error(fit_product(descriptors, values).predict(descriptors), values)

    return dict(zip(fits, map_in_order(error, list(fits)), strict=True))


def _further_descriptors(found: PaperFindings) -> Array:
    """The paper doesn't name those that it tried. These use what its four leave of a Gabor."""
    first = found.features.iloc[found.selected.i].reset_index()
    second = found.features.iloc[found.selected.j].reset_index()
    distance = np.hypot(first["x"] - second["x"], first["y"] - second["y"])
    length_ratio = np.log(first["length"] / second["length"])
    return np.column_stack([distance, length_ratio, first["frequency"] - second["frequency"]])
