"""The evidence for those of Inki's claims that his own figures do not show."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE
from patchica.jobs.analysis.model_figures import (
    AXIS_LABELS,
    log_scale,
    plain_log_ticks,
    scatter_pairs,
)
from patchica.jobs.papers.inki.trial import InkiTrial

_HALF_PAGE = (4.8, 3.6)  # inches


def normalization(canvas: Canvas, trial: InkiTrial) -> None:
    """The conditional variance against overlap, with and without normalisation."""
    panels = canvas.row((9, 3.6), 2, sharey=True)
    analyses = {"Normalised": trial.analysis.pairs, "Only whitened": trial.unnormalized.pairs}
    for axes, (title, pairs) in zip(panels, analyses.items(), strict=True):
        overlap, variance = pairs[["overlap", "variance"]].to_numpy().T
        scatter_pairs(axes, overlap, variance, BLUE)
        axes.axhline(1, color="black", linewidth=1)
        axes.set(title=title, xlabel=AXIS_LABELS["overlap"])
        log_scale(axes, "variance")


def signs(canvas: Canvas, trial: InkiTrial) -> None:
    axes = canvas.axes(_HALF_PAGE)
    pairs = trial.analysis.pairs
    by_chance = np.sqrt(pairs["variance"] / trial.analysis.conditionals.set_sizes[pairs["i"]])
    scatter_pairs(axes, pairs["collinearity"].to_numpy(), pairs["mean"].to_numpy(), BLUE)
    axes.axhline(by_chance.mean(), color="black", linewidth=1, label="Chance")
    axes.set(xlabel="Collinearity", ylabel="Absolute conditional mean")
    axes.legend(loc="upper left")


def coactivity(canvas: Canvas, trial: InkiTrial) -> None:
    axes = canvas.axes(_HALF_PAGE)
    scatter_pairs(axes, trial.analysis.pairs["variance"].to_numpy(), trial.coactivity, BLUE)
    axes.set(xlabel="Conditional variance", ylabel="Chance of being active too")
    axes.locator_params("y", steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def sizes(canvas: Canvas, trial: InkiTrial) -> None:
    axes = canvas.axes(_HALF_PAGE)
    features = trial.analysis.features
    axes.scatter(np.sqrt(features["width"] * features["length"]), features["r2"], 12, BLUE)
    axes.set(xlabel="Size, √(width × length), in pixels", ylabel="R² of the Gabor fit")
    axes.set_xscale("log")
    plain_log_ticks(axes.xaxis)


def extents(canvas: Canvas, trial: InkiTrial) -> None:
    fits = trial.mean_patch_fits
    features = trial.analysis.features.loc[fits.index]
    for extent, axes in zip(("length", "width"), canvas.row((9, 4), 2), strict=True):
        axes.scatter(features[extent], fits[extent], 12, BLUE)
        axes.axline((1, 1), (2, 2), color="black", linewidth=1)
        axes.set(xscale="log", yscale="log")
        axes.set_xlabel(f"Feature's {extent} in pixels")
        axes.set_ylabel(f"Mean patch's {extent} in pixels")
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
