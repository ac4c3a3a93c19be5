"""Figures that show each component of an analysis."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE
from patchica.drawing.mosaics import square_mosaic
from patchica.gabor.tuning import filter_fits
from patchica.jobs.analysis.findings import Findings
from patchica.report.fits import gabor_fits
from patchica.report.rendering import NoSuchFigureError
from patchica.report.tuning import Banks, tiling_figure, tuning_figure


def features(canvas: Canvas, findings: Findings) -> None:
    """The paper's Fig. 1, left."""
    square_mosaic(canvas, findings.basis.basis, "Features")


def filters(canvas: Canvas, findings: Findings) -> None:
    square_mosaic(canvas, findings.basis.filters, "Filters (receptive fields)")


def mean_patches(canvas: Canvas, findings: Findings, threshold: float) -> None:
    """The paper's Fig. 1, right."""
    square_mosaic(canvas, findings.mean_patches, f"Mean patches at α = {threshold:g}")


def fits_to_features(canvas: Canvas, findings: Findings) -> None:
    gabor_fits(canvas, findings.basis.basis, findings.features, "Features", "selected")


def fits_to_filters(canvas: Canvas, findings: Findings) -> None:
    gabor_fits(
        canvas, findings.basis.filters, filter_fits(findings.features), "Filters", "reliable"
    )


def tuning(canvas: Canvas, findings: Findings) -> None:
    tuning_figure(canvas, _both_banks(findings))


def tiling(canvas: Canvas, findings: Findings) -> None:
    tiling_figure(canvas, _both_banks(findings), findings.basis.shape)


def _both_banks(findings: Findings) -> Banks:
    return {"Features": findings.features, "Filters": filter_fits(findings.features)}


def explained_variance(canvas: Canvas, findings: Findings) -> None:
    """What each component explains alone, and what the first ones do together, beside PCA's."""
    each, together = canvas.row((9, 3.4), 2)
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


def stability(canvas: Canvas, findings: Findings) -> None:
    if "stability" not in findings.features:
        raise NoSuchFigureError("it takes `runs` of 2 or more")
    axes = canvas.axes((9, 2.8))
    axes.plot(findings.features["stability"], "o", color=BLUE, markersize=3)
    axes.set(xlabel="Component", ylabel="Stability index", ylim=(0, 1))
    axes.grid()
