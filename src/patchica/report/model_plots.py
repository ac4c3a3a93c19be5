"""Figures of the product model."""

import numpy as np
from matplotlib.figure import Figure

from patchica.dependence.descriptors import DESCRIPTORS
from patchica.results.findings import Findings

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
        axes.grid(color="0.92")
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
        dots = {"markersize": 2.5, "markeredgewidth": 0, "alpha": min(1, 30 / len(observed) ** 0.5)}
        axes.plot(
            log_product[shown], np.log(observed[shown]), "o", color=color, rasterized=True, **dots
        )
        grid = np.linspace(model.link_knots[0], model.link_knots[-1], 300)
        axes.plot(grid, np.log(model.link(grid)), color="black", label="Link")
        axes.set(
            title=label,
            xlabel="log of the product of the curves",
            ylabel="log of the observed value",
        )
        axes.legend(loc="upper left")
    return figure
