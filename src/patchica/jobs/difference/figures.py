"""Figures of two collections, A in blue and B in vermilion."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from patchica.common.arrays import Array
from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE, VERMILION
from patchica.drawing.mosaics import peak_scaled, wide_mosaic
from patchica.jobs.analysis.model_figures import scatter_against
from patchica.report.tuning import (
    ORIENTATION_BINS,
    centered_degrees,
    draw_waves,
    label_frequency_plane,
    label_orientations,
)

_COLORS = {"a": BLUE, "b": VERMILION}
_BINS = 12
_SHOWN_RANGE = (0.02, 0.98)  # quantiles. The outer bars take all that lies beyond.
_OF_RELIABLE = {
    "width": "Width, pixels",
    "length": "Length, pixels",
    "frequency_bandwidth": "Frequency bandwidth, octaves",
}


def matches(canvas: Canvas, of_a: Array, of_b: Array, table: pd.DataFrame) -> None:
    """The features of both bases, paired as in the table and turned to one sign."""
    left, right = of_a[table["a"]], of_b[table["b"]]
    agree = (left * right).sum(tuple(range(1, left.ndim)), keepdims=True) >= 0
    parts = [peak_scaled(left), peak_scaled(np.where(agree, right, -right))]
    wide_mosaic(canvas, parts, "Features of A (left) and their matches in B (right)")


def tuning(canvas: Canvas, features: pd.DataFrame) -> None:
    plane, orientation, frequency, *others = canvas.grid((10, 6.4), 2, 3).ravel()
    fits = {str(name): own for name, own in features.groupby("collection")}
    for name, own in fits.items():
        draw_waves(plane, own, _COLORS[name], name.upper())
    label_frequency_plane(plane)

    angles = {name: centered_degrees(own) for name, own in fits.items()}
    _histograms(orientation, angles, ORIENTATION_BINS)
    label_orientations(orientation)
    _measure(frequency, features, "frequency", "Frequency, cycles per pixel")
    for axes, (column, label) in zip(others, _OF_RELIABLE.items(), strict=True):
        _measure(axes, features[features["reliable"]], column, label)


def _measure(axes: Axes, features: pd.DataFrame, column: str, label: str) -> None:
    known = features.dropna(subset=column)
    low, high = np.quantile(known[column], _SHOWN_RANGE) if len(known) else (0, 1)
    values = {name: known[column][known["collection"] == name].to_numpy() for name in _COLORS}
    _histograms(axes, values, np.histogram_bin_edges(known[column], _BINS, (low, high)))
    axes.set_xlabel(label)


def _histograms(axes: Axes, values: dict[str, Array], edges: Array) -> None:
    for name, own in values.items():
        counts, _ = np.histogram(np.clip(own[np.isfinite(own)], edges[0], edges[-1]), edges)
        axes.stairs(counts, edges, fill=True, color=_COLORS[name], alpha=0.2)
        line, label = "-" if name == "a" else "--", f"{name.upper()}, n = {counts.sum()}"
        axes.stairs(counts, edges, color=_COLORS[name], linestyle=line, linewidth=1.5, label=label)
    axes.set(ylabel="Features", ylim=(0, 1.2 * max(axes.dataLim.y1, 1)))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(loc="upper center", ncols=2, fontsize=8, frameon=False, borderaxespad=0)


def dependencies(canvas: Canvas, pairs: pd.DataFrame) -> None:
    for statistic, axes in zip(("variance", "mean"), canvas.row((9, 4.4), 2), strict=True):
        of_a, of_b = pairs[[f"{statistic}_a", f"{statistic}_b"]].dropna().to_numpy().T
        scatter_against(axes, of_a, of_b, statistic)
        axes.set(xlabel="Collection A", ylabel="Collection B")
