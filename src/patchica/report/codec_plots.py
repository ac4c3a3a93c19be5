"""Figures of a comparison of codecs."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from patchica.results.comparisons import OURS, ComparisonFindings, ExactFindings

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
            name = "AVIF, speed 6" if codec == "AVIF" else codec
            axes.semilogx(own["bpp"], own[measure], line, color=color, markersize=4, label=name)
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


def exact_sizes(found: ExactFindings) -> Figure:
    changes = {
        f"{rival}, {table['title'].lower()}": [row["against"][rival] for row in table["images"]]
        for table in found.results["tables"]
        for rival in table["rivals"]
    }
    figure = Figure((9, 3), layout="tight")
    axes = figure.subplots()
    for row, own in enumerate(changes.values()):
        axes.plot(own, [row] * len(own), "o", color=_STYLES[OURS][0], alpha=0.6)
    axes.axvline(0, color="0.3", linewidth=1)
    axes.set_yticks(range(len(changes)), list(changes))
    axes.set(xlabel="Size against the rival's", ylim=(len(changes) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    return figure
