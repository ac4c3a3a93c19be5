"""Figures that show each component of an analysis."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from patchica.gabor.tuning import filter_fits
from patchica.jobs.analysis.findings import Findings
from patchica.report.colors import BLUE
from patchica.report.mosaics import gabor_fits, square_mosaic
from patchica.report.tuning import Banks, tiling_figure, tuning_figure


def features(findings: Findings) -> Figure:
    """The paper's Fig. 1, left."""
    return square_mosaic(findings.basis.basis, "Features")


def filters(findings: Findings) -> Figure:
    return square_mosaic(findings.basis.filters, "Filters (receptive fields)")


def mean_patches(findings: Findings, threshold: float) -> Figure:
    """The paper's Fig. 1, right."""
    return square_mosaic(findings.mean_patches, f"Mean patches at α = {threshold:g}")


def fits_to_features(findings: Findings) -> Figure:
    return gabor_fits(findings.basis.basis, findings.features, "Features", "selected")


def fits_to_filters(findings: Findings) -> Figure:
    return gabor_fits(findings.basis.filters, filter_fits(findings.features), "Filters", "reliable")


def tuning(findings: Findings) -> Figure:
    return tuning_figure(_both_banks(findings))


def tiling(findings: Findings) -> Figure:
    return tiling_figure(_both_banks(findings), findings.basis.shape)


def _both_banks(findings: Findings) -> Banks:
    return {"Features": findings.features, "Filters": filter_fits(findings.features)}


def explained_variance(findings: Findings) -> Figure:
    """What each component explains alone, and what the first ones do together, beside PCA's."""
    figure = Figure((9, 3.4), layout="tight")
    each, together = figure.subplots(1, 2)
    shares, measures = findings.basis.explained_variance, findings.basis.meta["components"]
    each.stairs(shares, np.arange(len(shares) + 1) - 0.5, fill=True, color=BLUE)
    each.set(xlabel="Component", ylabel="Variance lost without it")
    together.plot([0, *measures["principal_together"]], color="black", label="PCA")
    together.plot([0, *measures["explained_together"]], color=BLUE, label="ICA")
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
    axes.plot(findings.features["stability"], "o", color=BLUE, markersize=3)
    axes.set(xlabel="Component", ylabel="Stability index", ylim=(0, 1))
    axes.grid()
    return figure
