"""Figures of ranked components, and of coding with them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE, GREEN, ORANGE, PURPLE, SKY_BLUE, VERMILION
from patchica.jobs.ranking.picture import ExamplePicture
from patchica.principal.measurements import Measurements
from patchica.principal.subspaces import quantizer_curve
from patchica.principal.truncation import reconstruct_picture

# Label, colour and line.
_STYLES = {
    "pca": ("PCA", "black", "-"),
    "energy": ("ICA by energy", BLUE, "-"),
    "virtual_variance": ("ICA by virtual variance", SKY_BLUE, "--"),
    "entropy_decreasing": ("ICA by falling entropy", VERMILION, "-."),
    "entropy_increasing": ("ICA by rising entropy", ORANGE, ":"),
    "probability": ("ICA by probability", PURPLE, "--"),
    "dct": ("DCT", GREEN, "--"),
    "ica": ("ICA", BLUE, "-."),
    "orthogonal_ica": ("Orthogonal ICA", VERMILION, "-"),
}


def truncation(canvas: Canvas, measurements: Measurements) -> None:
    """The paper's Fig. 2, also on a log scale, since the first component may dwarf the rest."""
    linear, logarithmic = canvas.row((9, 3.8), 2)
    errors = measurements.truncation.set_index("kept")
    for name in measurements.orderings:
        label, color, line = _STYLES[name]
        linear.plot(errors[name], line, color=color)
        logarithmic.semilogy(errors[name].iloc[:-1], line, color=color, label=label)
    for axes in (linear, logarithmic):
        axes.set(xlabel="Components kept", ylabel="Mean squared error, full scale²")
        axes.grid()
    logarithmic.legend(loc="lower left", fontsize=8)


def reconstructions(canvas: Canvas, measurements: Measurements, picture: ExamplePicture) -> None:
    """A column for each order, and a row for each number of components kept."""
    orderings, pixels = measurements.orderings, picture.pixels
    k = len(measurements.pca_entropy)
    counts = sorted({max(1, k // share) for share in (16, 4, 2)})
    rows, columns = len(counts), 1 + len(orderings)
    grid = canvas.grid((10, 0.6 + 9.6 * rows / columns), rows, columns)
    low, span = pixels.min(), np.ptp(pixels) or 1
    for row, kept in zip(grid, counts, strict=True):
        coded = [
            reconstruct_picture(pixels, transform[:kept], picture.patch_size)
            for transform in orderings.values()
        ]
        for axes, shown in zip(row, [pixels, *coded], strict=True):
            axes.imshow(np.clip((shown - low) / span, 0, 1), "gray", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(f"{kept} of {k} kept")
    for axes, title in zip(grid[0], ["Original", *(_STYLES[n][0] for n in orderings)], strict=True):
        axes.set_title(title, fontsize=9)


def entropies(canvas: Canvas, measurements: Measurements) -> None:
    axes = canvas.axes((9, 3.4))
    series = [
        ("Whitened PCA", _STYLES["pca"][1], "s-", measurements.pca_entropy),
        ("ICA", _STYLES["ica"][1], "o--", measurements.components.entropy),
    ]
    for name, color, line, bits in series:
        label = f"{name}, mean {bits.mean():.2f}"
        axes.plot(np.sort(bits)[::-1], line, color=color, markersize=3, label=label)
    axes.set(xlabel="Components, by falling entropy", ylabel="Entropy in bits", ylim=(0, 8))
    axes.legend(loc="lower left")
    axes.grid()


def rate_distortion(canvas: Canvas, curves: pd.DataFrame) -> None:
    """The curves, and each one's rate against PCA's at the same error."""
    whole, relative = canvas.row((9, 3.8), 2)
    pca = curves[(curves["transform"] == "pca") & (curves["rate"] > 0)].sort_values("psnr")
    for name, curve in curves.groupby("transform", sort=False):
        label, color, line = _STYLES[str(name)]
        # Broken lines lie on top, so that a curve still shows where another is level with it.
        look: dict[str, Any] = {"color": color, "marker": ".", "zorder": 2 if line == "-" else 3}
        whole.plot(curve["rate"], curve["psnr"], line, label=label, **look)
        reference = np.exp(
            np.interp(curve["psnr"], pca["psnr"], np.log(pca["rate"]), np.nan, np.nan)
        )
        relative.plot(curve["psnr"], curve["rate"] / reference - 1, line, **look)
    whole.set(xlabel="Bits per pixel", ylabel="PSNR in dB")
    whole.legend()
    relative.set(xlabel="PSNR in dB", ylabel="Rate against PCA's")
    relative.yaxis.set_major_formatter(PercentFormatter(1))
    whole.grid()
    relative.grid()


def subspaces(canvas: Canvas, measurements: Measurements) -> None:
    """Section 5's coders at each bit depth, for the smallest size k and the largest."""
    table = measurements.quantization
    panels = canvas.row((9, 3.6), 2, sharey=True)
    for k, axes in zip(table["k"].iloc[[0, -1]], panels, strict=True):
        rows = table[table["k"] == k]
        for name in ("pca", "ica"):
            label, color, line = _STYLES[name]
            curve = quantizer_curve(rows, name)
            axes.plot(curve["rate"], curve["psnr"], line, color=color, marker="o", label=label)
            for bits, place in zip(rows["bits"], curve.to_numpy(), strict=True):
                axes.annotate(str(bits), place, (-9, 4), textcoords="offset points", color=color)
        axes.set(title=f"k = {k}", xlabel="Rate in bits a patch")
        axes.grid()
    panels[0].set_ylabel("PSNR of the quantiser in dB")
    panels[0].legend()
