"""Figures of the product model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from patchica.common.arrays import Array
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.product import ProductModel
from patchica.dependence.shape_modelling import READABLE
from patchica.results.findings import Findings
from patchica.results.reproductions import InkiFindings

_AXIS_LABELS = {
    "width": "Width: log ratio, conditioning to conditioned",
    "orientation": "Orientation: |sin| of the difference",
    "collinearity": "Collinearity",
    "overlap": "Overlap",
    "dash": "Dash",
    "grating": "Grating",
    "envelope": "Envelope",
    "filter_cosine": "|cosine| of the filters",
    "energy_i": "Energy of the active one",
    "energy_j": "Energy of the other",
    "upright_j": "How upright the other is",
}
_STYLES = {"variance": ("Variance", "#0072b2", "-"), "mean": ("Absolute mean", "#d55e00", "--")}


def curves(findings: Findings) -> Figure:
    """The paper's Fig. 2. The panels share a scale, as a curve's range shows its weight."""
    figure = Figure((9, 6.2), layout="tight")
    panels = figure.subplots(2, 2, sharey=True).ravel()
    for index, (descriptor, axes) in enumerate(zip(DESCRIPTORS, panels, strict=True)):
        for statistic, model in findings.models.items():
            _draw_curve(axes, model, index, statistic)
        axes.set(xlabel=_AXIS_LABELS[descriptor], ylabel=f"log $f_{index + 1}$")
    panels[0].legend()
    return figure


def readable_curves(findings: Findings) -> Figure:
    assert findings.shape_models
    figure = Figure((10, 5), layout="tight")
    models = findings.shape_models.readable
    for row, (statistic, model) in zip(
        figure.subplots(2, 4, sharey="row"), models.items(), strict=True
    ):
        for index, (descriptor, axes) in enumerate(zip(READABLE[statistic], row, strict=True)):
            _draw_curve(axes, model, index, statistic)
            axes.set_xlabel(_AXIS_LABELS[descriptor])
        row[0].set_ylabel(f"{_STYLES[statistic][0]}: log $f$")
    return figure


def _draw_curve(axes: Axes, model: ProductModel, index: int, statistic: str) -> None:
    (label, color, line), knots = _STYLES[statistic], model.knots[index]
    grid = np.linspace(knots[0], knots[-1], 200)
    axes.plot(grid, model.log_curve(index, grid), line, color=color, label=label)
    axes.plot(knots, model.log_curves[index], "o", color=color, markersize=4)
    axes.grid(True)


def thresholds(findings: Findings) -> Figure | None:
    records = findings.results.get("thresholds")
    if not records:
        return None
    figure = Figure((9, 5.6), layout="tight")
    panels = (
        {"strongest": "99th percentile", "median": "Median"},
        {"product": "Product model", "best": "Best model", "noise_floor": "Noise floor"},
    )
    alphas = [record["threshold"] for record in records]
    for row, (statistic, (label, color, _)) in zip(
        figure.subplots(2, 2), _STYLES.items(), strict=True
    ):
        for axes, series, what in zip(row, panels, (label, "Held-out error"), strict=True):
            for (key, name), line in zip(series.items(), ("o-", "s--", "^:"), strict=False):
                values = [record[statistic][key] for record in records]
                axes.plot(alphas, values, line, color=color, markersize=4, label=name)
            room = (0, 1.2 * axes.get_ylim()[1])
            axes.set(xlabel="Threshold α", ylabel=what, xticks=alphas, ylim=room)
            axes.legend(fontsize=8, ncols=3, loc="upper center", columnspacing=1)
            axes.grid()
    return figure


def link(findings: Findings) -> Figure:
    """The paper's Fig. 3."""
    figure = Figure((9, 4.2), layout="tight")
    descriptors = findings.pairs[list(DESCRIPTORS)].to_numpy()
    for statistic, axes in zip(("mean", "variance"), figure.subplots(1, 2), strict=True):
        label, color, _ = _STYLES[statistic]
        model, observed = findings.models[statistic], findings.pairs[statistic].to_numpy()
        log_product = model.log_product(descriptors)
        shown = observed > 0
        _scatter(axes, log_product[shown], np.log(observed[shown]), color)
        grid = np.linspace(model.link_knots[0], model.link_knots[-1], 300)
        axes.plot(grid, np.log(model.link(grid)), color="black", label="Link")
        axes.set(
            title=label,
            xlabel="log of the product of the curves",
            ylabel="log of the observed value",
        )
        axes.legend(loc="upper left")
    return figure


def normalization(found: InkiFindings) -> Figure:
    """The conditional variance against overlap, with and without normalisation."""
    figure = Figure((9, 3.6), layout="tight")
    analyses = {"Normalised": found.analysis, "Only whitened": found.unnormalized}
    for axes, (title, each) in zip(
        figure.subplots(1, 2, sharey=True), analyses.items(), strict=True
    ):
        overlap, variance = each.pairs[["overlap", "variance"]].to_numpy().T
        _scatter(axes, overlap, variance, _STYLES["variance"][1])
        axes.axhline(1, color="black", linewidth=1)
        axes.set(title=title, xlabel="Overlap", ylabel="Conditional variance", yscale="log")
    return figure


def _scatter(axes: Axes, x: Array, y: Array, color: str) -> None:
    alpha = min(1, 30 / len(x) ** 0.5)
    axes.plot(
        x, y, "o", color=color, markersize=2.5, markeredgewidth=0, alpha=alpha, rasterized=True
    )
