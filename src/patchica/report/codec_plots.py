"""Figures of a comparison of codecs."""

import numpy as np
from matplotlib.figure import Figure

from patchica.results.comparisons import OURS, ComparisonFindings

_STYLES = {
    OURS: ("#d55e00", "o-"),
    "AVIF": ("#0072b2", "s--"),
    "WebP": ("#009e73", "^-."),
    "JPEG 2000": ("#cc79a7", "d:"),
    "JPEG": ("0.4", "v--"),
}


def curves(found: ComparisonFindings) -> Figure:
    figure = Figure((10, 4.2), layout="tight")
    panels = figure.subplots(1, 2)
    means = found.curves.groupby(["codec", "setting"])[["bpp", "psnr", "ssim"]].mean()
    labels = {"psnr": "PSNR in dB", "ssim": "SSIM"}
    for axes, (measure, label) in zip(panels, labels.items(), strict=True):
        for codec, (color, line) in _STYLES.items():
            own = means.loc[codec]
            axes.semilogx(own["bpp"], own[measure], line, color=color, markersize=4, label=codec)
        axes.set(xlabel="Bits per pixel", ylabel=label)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid()
    panels[0].legend()
    return figure


def crops(found: ComparisonFindings) -> Figure:
    rows = found.sightings
    figure = Figure((12, 2.4 * len(rows)), layout="tight")
    for panels, row in zip(
        figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True
    ):
        for axes, seen in zip(panels, row, strict=True):
            axes.imshow(np.atleast_3d(seen.pixels) * np.ones(3, np.uint8), interpolation="none")
            title = f"{seen.name}\n{seen.size:,} bytes, {seen.psnr:.1f} dB"
            axes.set_title("Original" if seen is row[0] else title, fontsize=9)
            axes.set_axis_off()
    return figure
