"""Figures of reliable Gabor fits, as they are drawn for cells of the visual cortex.

Each takes tables of fits by the name of what was fitted, such as "Filters".
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from patchica.common.arrays import Array
from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE, VERMILION

Banks = Mapping[str, pd.DataFrame]

_COLORS = {"Features": BLUE, "Filters": VERMILION}
_OCTAVE_BINS, _DEGREE_BINS = np.linspace(0, 5, 21), np.linspace(0, 180, 19)
_ASPECT_BINS = np.linspace(-2, 4, 19)  # in powers of two
ORIENTATION_BINS = np.arange(-7.5, 173, 15)  # Upright and diagonal lie in the middle of a bin.
_PHASE_BINS = np.linspace(0, 90, 10)
_HEADROOM = 1.15  # over a histogram, for its count
_HIGHEST_FREQUENCY = 0.5**0.5  # a checkerboard's

# The shape plot leaves out what lies past both of these multiples, which were chosen by eye.
_PAST_MEDIAN, _PAST_NINE_TENTHS = 3, 1.5
_MARGIN = 1.1


def tuning_figure(canvas: Canvas, banks: Banks) -> None:
    """Histograms of the bandwidths and the aspect ratio, and the shape plot: a row a bank."""
    rows = canvas.grid((10, 0.5 + 2.3 * len(banks)), len(banks), 4, sharex="col")
    reliable = {name: fits[fits["reliable"]] for name, fits in banks.items()}
    all_fits = pd.concat(reliable)
    limits = np.array([_shape_limit(all_fits[name].to_numpy()) for name in ("nx", "ny")])
    for (octaves, degrees, aspect, shape), (name, fits) in zip(rows, reliable.items(), strict=True):
        color = _COLORS[name]
        _histogram(octaves, fits["frequency_bandwidth"].to_numpy(), _OCTAVE_BINS, color)
        angles = np.degrees(fits["orientation_bandwidth"].to_numpy())
        _histogram(degrees, angles, _DEGREE_BINS, color)
        _histogram(aspect, np.log2(fits["aspect_ratio"].to_numpy()), _ASPECT_BINS, color)
        _shape_plot(shape, fits, limits, color)
        octaves.set_ylabel(f"{name}, count", color=color, fontweight="bold")
    octaves.set(xlabel="Frequency bandwidth, octaves", xticks=range(6))
    degrees.set(xlabel="Orientation bandwidth, degrees", xticks=range(0, 181, 45))
    aspect.set_xlabel("Aspect ratio, length to width")
    aspect.set_xticks([-2, 0, 2, 4], ["¼", "1", "4", "16"])
    shape.set_xlabel("nx: width in cycles")


def orientation_figure(canvas: Canvas, banks: Banks) -> None:
    panels = canvas.row((9, 2.8), len(banks), sharey=True)
    for axes, (name, fits) in zip(panels, banks.items(), strict=True):
        _histogram(axes, centered_degrees(fits[fits["reliable"]]), ORIENTATION_BINS, _COLORS[name])
        axes.set_title(name, loc="left")
        label_orientations(axes)
    _fit_counts(panels)


def centered_degrees(fits: pd.DataFrame) -> Array:
    """Orientations within `ORIENTATION_BINS`."""
    first = ORIENTATION_BINS[0]
    return (np.degrees(fits["orientation"].to_numpy()) - first) % 180 + first


def label_orientations(axes: Axes) -> None:
    axes.set_xticks([0, 45, 90, 135], ["0\nvertical", "45", "90\nhorizontal", "135"])
    axes.set_xlabel("Orientation, degrees, and how the stripes run")


def phase_figure(canvas: Canvas, banks: Banks) -> None:
    """Neither a component's sign nor a wave's direction counts, which leaves 0° to 90°."""
    panels = canvas.row((9, 2.8), len(banks), sharey=True)
    for axes, (name, fits) in zip(panels, banks.items(), strict=True):
        folded = np.arccos(np.abs(np.cos(fits["phase"][fits["reliable"]].to_numpy())))
        _histogram(axes, np.degrees(folded), _PHASE_BINS, _COLORS[name])
        axes.set_title(name, loc="left")
        axes.set_xticks([0, 30, 60, 90], ["0\neven: a bar", "30", "60", "90\nodd: an edge"])
        axes.set_xlabel("Phase, degrees")
    _fit_counts(panels)


def _fit_counts(panels: Array) -> None:
    """One scale for histograms that share it."""
    highest = max(axes.dataLim.y1 for axes in panels)
    panels[0].set(ylabel="Count", ylim=(0, _HEADROOM * max(highest, 1)))


def _histogram(axes: Axes, values: Array, edges: Array, color: str) -> None:
    counts, _ = np.histogram(np.clip(values[np.isfinite(values)], edges[0], edges[-1]), edges)
    axes.stairs(counts, edges, fill=True, color=color)
    axes.set_ylim(0, _HEADROOM * max(counts.max(), 1))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.text(1, 1, f"n = {counts.sum()}", transform=axes.transAxes, ha="right", va="top")


def _shape_limit(sizes: Array) -> float:
    """Room for all but the outliers, which lie far past both the median and nine tenths."""
    if not len(sizes):
        return 1.0
    median, high = np.quantile(sizes, [0.5, 0.9], method="lower")
    usual = sizes[sizes <= max(_PAST_MEDIAN * median, _PAST_NINE_TENTHS * high)]
    return _MARGIN * float(usual.max())


def _shape_plot(axes: Axes, fits: pd.DataFrame, limits: Array, color: str) -> None:
    points = fits[["nx", "ny"]].to_numpy()
    beyond = (points > limits).any(1)
    axes.plot([0, limits.min()], [0, limits.min()], color="0.6", linewidth=1)
    axes.plot(*points[~beyond].T, "o", color=color, markersize=3, alpha=0.7)
    if beyond.any():
        axes.plot(*np.minimum(points[beyond], limits).T, "^", color=color, clip_on=False)
    axes.set(xlim=(0, limits[0]), ylim=(0, limits[1]), ylabel="ny: length in cycles")


def tiling_figure(canvas: Canvas, banks: Banks, shape: tuple[int, ...]) -> None:
    """Where each bank lies in the patch, and all of them in the frequency plane."""
    inches = (10, 3.5) if len(banks) > 1 else (9, 4.2)
    *spaces, spectrum = canvas.grid(inches, 1, len(banks) + 1, layout="constrained")[0]
    for space, (name, table) in zip(spaces, banks.items(), strict=True):
        fits = table[table["reliable"]]
        lines = _stripes(fits)
        space.add_collection(lines, autolim=False)
        space.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5), aspect="equal")
        space.set(xlabel="x, pixels", ylabel="y, pixels", title=name)
        space.locator_params(integer=True, nbins=6)

        draw_waves(spectrum, fits, _COLORS[name], name)
    canvas.figure.colorbar(lines, ax=spaces, label="Frequency, cycles per pixel", shrink=0.75)
    label_frequency_plane(spectrum)
    spectrum.yaxis.set_label_position("right")  # Away from that of the colour bar.


def draw_waves(axes: Axes, fits: pd.DataFrame, color: str, name: str) -> None:
    """In the frequency plane, each with a pale twin opposite it."""
    waves = np.exp(1j * fits["orientation"].to_numpy()) * fits["frequency"].to_numpy()
    for each, alpha, label in ((waves, 0.9, name), (-waves, 0.25, None)):
        axes.plot(each.real, each.imag, "o", color=color, markersize=3, alpha=alpha, label=label)


def label_frequency_plane(axes: Axes) -> None:
    axes.set(xlim=(-0.5, 0.5), ylim=(0.5, -0.5), aspect="equal")
    axes.set(xlabel="Along x, cycles per pixel", ylabel="Along y, cycles per pixel")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    axes.grid()


def _stripes(fits: pd.DataFrame) -> LineCollection:
    center = (fits["x"] + 1j * fits["y"]).to_numpy()
    along = 1j * np.exp(1j * fits["orientation"].to_numpy()) * fits["length"].to_numpy()
    ends = np.stack([center - along / 2, center + along / 2], axis=1)
    lines = LineCollection(list(np.stack([ends.real, ends.imag], axis=2)), linewidths=1.5)
    lines.set(array=fits["frequency"].to_numpy(), cmap="viridis", clim=(0, _HIGHEST_FREQUENCY))
    return lines
