"""Figures of the product model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from patchica.common.arrays import Array
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.results.findings import Findings
from patchica.results.reproductions import InkiFindings

_AXIS_LABELS = {
    "width": "Width: log ratio, conditioning to conditioned",
    "orientation": "Orientation: |sin| of the difference",
    "collinearity": "Collinearity",
    "overlap": "Overlap",
}
_STYLES = {"variance": ("Variance", "#0072b2", "-"), "mean": ("Absolute mean", "#d55e00", "--")}


def curves(findings: Findings) -> Figure:
    """The paper's Fig. 2. The panels share a scale, as a curve's range shows its weight."""
    figure = Figure((9, 6.2), layout="tight")
    panels = figure.subplots(2, 2, sharey=True).ravel()
    for index, (descriptor, axes) in enumerate(zip(DESCRIPTORS, panels, strict=True)):
        for statistic, model in findings.models.items():
            label, color, line = _STYLES[statistic]
            knots = model.knots[index]
            grid = np.linspace(knots[0], knots[-1], 200)
            axes.plot(grid, model.log_curve(index, grid), line, color=color, label=label)
            axes.plot(knots, model.log_curves[index], "o", color=color, markersize=4)
        axes.set(xlabel=_AXIS_LABELS[descriptor], ylabel=f"log $f_{index + 1}$")
        axes.grid()
    panels[0].legend()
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
