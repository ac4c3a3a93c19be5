"""Figures with a value for each component of an analysis."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from patchica.results.findings import Findings

_COLOR = "#0072b2"


def explained_variance(findings: Findings) -> Figure:
    """What each component explains alone, and what the first ones do together, beside PCA's."""
    figure = Figure((9, 3.4), layout="tight")
    each, together = figure.subplots(1, 2)
    shares, measures = findings.basis.explained_variance, findings.basis.meta["components"]
    each.stairs(shares, np.arange(len(shares) + 1) - 0.5, fill=True, color=_COLOR)
    each.set(xlabel="Component", ylabel="Variance lost without it")
    together.plot([0, *measures["principal_together"]], color="black", label="PCA")
    together.plot([0, *measures["explained_together"]], color=_COLOR, label="ICA")
    together.set(xlabel="Components kept", ylabel="Variance explained")
    together.legend(loc="lower right")
    together.grid()
    for axes in (each, together):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def stability(findings: Findings) -> Figure | None:
    if "stability" not in findings.features:
        return None
    figure = Figure((9, 2.8), layout="tight")
    axes = figure.subplots()
    axes.plot(findings.features["stability"], "o", color=_COLOR, markersize=3)
    axes.set(xlabel="Component", ylabel="Stability index", ylim=(0, 1))
    axes.grid()
    return figure
