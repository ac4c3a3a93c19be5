"""Figures of a bank's reliable Gabor fits, as they are drawn for cells of the visual cortex."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

_COLOR = "#0072b2"


def tuning(fits: pd.DataFrame) -> Figure:
    figure = Figure((10, 2.9), layout="tight")
    *panels, shape = figure.subplots(1, 4)
    fits = fits[fits["reliable"]]
    histograms = {
        "Frequency bandwidth, octaves": (fits["frequency_bandwidth"].dropna(), 5),
        "Orientation bandwidth, degrees": (np.degrees(fits["orientation_bandwidth"]), 180),
        "Aspect ratio, length to width": (fits["aspect_ratio"], 18),
    }
    for axes, (label, (values, most)) in zip(panels, histograms.items(), strict=True):
        counts, edges = np.histogram(np.minimum(values, most), 18, (0, most))
        axes.stairs(counts, edges, fill=True, color=_COLOR)
        axes.set(xlabel=label, ylim=(0, None))
    panels[0].set_ylabel("Filters")
    shape.plot(fits["nx"], fits["ny"], "o", color=_COLOR, markersize=3, alpha=0.7)
    shape.axline((0, 0), slope=1, color="0.6", linewidth=1)
    shape.set(xlabel="$n_x$, width × frequency", ylabel="$n_y$, length × frequency")
    shape.set(xlim=(0, None), ylim=(0, None))
    return figure


def tiling(fits: pd.DataFrame, shape: tuple[int, ...]) -> Figure:
    """Where the filters lie in the patch and in the frequency plane."""
    figure = Figure((9, 4.3), layout="tight")
    space, spectrum = figure.subplots(1, 2)
    fits = fits[fits["reliable"]]
    across = np.exp(1j * fits["orientation"].to_numpy())
    center, reach = (fits["x"] + 1j * fits["y"]).to_numpy(), 1j * across * fits["length"].to_numpy()
    ends = np.stack([center - reach / 2, center + reach / 2], axis=1)
    lines = LineCollection(list(np.stack([ends.real, ends.imag], axis=2)), linewidths=1.5)
    lines.set(array=fits["frequency"].to_numpy(), cmap="viridis", clim=(0, 0.6))
    space.add_collection(lines, autolim=False)
    space.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5), aspect="equal")
    space.set(xlabel="x", ylabel="y", title="Position")
    figure.colorbar(lines, ax=space, label="Cycles per pixel", shrink=0.8)

    peaks = across * fits["frequency"].to_numpy()
    for mirrored, alpha in ((peaks, 0.9), (-peaks, 0.3)):
        spectrum.plot(mirrored.real, mirrored.imag, "o", color=_COLOR, markersize=3, alpha=alpha)
    spectrum.set(xlim=(-0.55, 0.55), ylim=(0.55, -0.55), aspect="equal", title="Frequency")
    spectrum.set(xlabel="Cycles per pixel along x", ylabel="Cycles per pixel along y")
    spectrum.grid()
    return figure
