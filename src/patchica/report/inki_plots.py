"""The evidence for those of Inki's claims that his own figures do not show."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from patchica.report.model_plots import plain_log_ticks, scatter_pairs
from patchica.results.reproductions import InkiFindings

_COLOR = "#0072b2"
_HALF_PAGE = (4.8, 3.6)  # inches


def signs(found: InkiFindings) -> Figure:
    figure, axes = _half_page()
    pairs = found.analysis.pairs
    by_chance = np.sqrt(pairs["variance"] / found.analysis.conditionals.set_sizes[pairs["i"]])
    scatter_pairs(axes, pairs["collinearity"].to_numpy(), pairs["mean"].to_numpy(), _COLOR)
    axes.axhline(by_chance.mean(), color="black", linewidth=1, label="Chance")
    axes.set(xlabel="Collinearity", ylabel="Absolute conditional mean")
    axes.legend(loc="upper left")
    return figure


def coactivity(found: InkiFindings) -> Figure:
    figure, axes = _half_page()
    scatter_pairs(axes, found.analysis.pairs["variance"].to_numpy(), found.run.coactivity, _COLOR)
    axes.set(xlabel="Conditional variance", ylabel="Chance of being active too")
    axes.locator_params("y", steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def sizes(found: InkiFindings) -> Figure:
    figure, axes = _half_page()
    features = found.analysis.features
    axes.scatter(np.sqrt(features["width"] * features["length"]), features["r2"], 12, _COLOR)
    axes.set(xlabel="Size, √(width × length), in pixels", ylabel="R² of the Gabor fit")
    axes.set_xscale("log")
    plain_log_ticks(axes.xaxis)
    return figure


def extents(found: InkiFindings) -> Figure:
    figure = Figure((9, 4), layout="tight")
    fits = found.run.mean_patch_fits
    features = found.analysis.features.loc[fits.index]
    for extent, axes in zip(("length", "width"), figure.subplots(1, 2), strict=True):
        axes.scatter(features[extent], fits[extent], 12, _COLOR)
        axes.axline((1, 1), (2, 2), color="black", linewidth=1)
        axes.set(xscale="log", yscale="log")
        axes.set_xlabel(f"Feature's {extent} in pixels")
        axes.set_ylabel(f"Mean patch's {extent} in pixels")
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
    return figure


def _half_page() -> tuple[Figure, Axes]:
    figure = Figure(_HALF_PAGE, layout="tight")
    return figure, figure.subplots()
