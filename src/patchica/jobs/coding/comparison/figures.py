"""Figures of a comparison of codecs."""

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE, GREEN, PURPLE, VERMILION
from patchica.jobs.coding.comparison.crops import Crop
from patchica.jobs.coding.comparison.summary import OURS, SizeTable

_STYLES = {
    OURS: (VERMILION, "o-"),
    "AVIF": (BLUE, "s--"),
    "WebP": (GREEN, "^-."),
    "JPEG 2000": (PURPLE, "d:"),
    "JPEG": ("0.4", "v--"),
}


def curves(canvas: Canvas, files: pd.DataFrame) -> None:
    panels = canvas.row((10, 4.2), 2)
    means = files.groupby(["codec", "setting"])[["bpp", "psnr", "ssim"]].mean()
    labels = {"psnr": "PSNR in dB", "ssim": "SSIM"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        for codec, (color, line) in _STYLES.items():
            own = means.loc[codec]
            name = "AVIF, speed 6" if codec == "AVIF" else codec
            axes.semilogx(own["bpp"], own[measure], line, color=color, markersize=4, label=name)
        axes.set(xlabel="Bits per pixel", ylabel=label)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid()
    panels[0].legend()


def crops(canvas: Canvas, rows: list[list[Crop]]) -> None:
    for panels, row in zip(
        canvas.grid((12, 2.4 * len(rows)), len(rows), len(rows[0])), rows, strict=True
    ):
        for axes, crop in zip(panels, row, strict=True):
            axes.imshow(np.atleast_3d(crop.pixels) * np.ones(3, np.uint8), interpolation="none")
            title = f"{crop.name}\n{crop.size:,} bytes, {crop.psnr:.1f} dB"
            axes.set_title("Original" if crop is row[0] else title, fontsize=9)
            axes.set_axis_off()


def exact_sizes(canvas: Canvas, tables: list[SizeTable]) -> None:
    changes = {
        f"{rival}, {table.title.lower()}": [row.against[rival] for row in table.images]
        for table in tables
        for rival in table.rivals
    }
    axes = canvas.axes((9, 3))
    for row, own in enumerate(changes.values()):
        axes.plot(own, [row] * len(own), "o", color=_STYLES[OURS][0], alpha=0.6)
    axes.axvline(0, color="0.3", linewidth=1)
    axes.set_yticks(range(len(changes)), list(changes))
    axes.set(xlabel="Size against the rival's", ylim=(len(changes) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
