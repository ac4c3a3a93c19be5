"""Figures of the product model."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

from patchica.common.arrays import Array
from patchica.dependence.bands import BandedModel
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.shape_modelling import READABLE
from patchica.dependence.thresholds import AtThreshold
from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import BLUE, VERMILION
from patchica.jobs.analysis.findings import Findings
from patchica.report.rendering import NoSuchFigureError


class _Style(NamedTuple):
    """How a statistic is drawn."""

    label: str
    color: str
    line: str
    measure: str  # on an axis


AXIS_LABELS = {
    "width": "Width of the active feature over the other's",
    "orientation": "Difference in orientation, degrees (spaced by the sine)",
    "collinearity": "Collinearity, from 0 to 1",
    "overlap": "Overlap, from 0 to 1",
    "dash": "Dash, from 0 to 1",
    "grating": "Grating, from 0 to 1",
    "envelope": "Envelope, from 0 to 1",
    "filter_cosine": "|cosine| of the filters",
    "energy_i": "Log energy of the active one",
    "energy_j": "Log energy of the other",
    "upright_j": "Uprightness of the other",
}
STYLES = {
    "variance": _Style("Variance", BLUE, "-", "Variance, where 1 is the usual"),
    "mean": _Style("Absolute mean", VERMILION, "--", "Absolute mean, standard deviations"),
}
_ANGLES = np.array([0, 15, 30, 45, 60, 90])

# Absolute means come arbitrarily close to 0, and a few products lie far under all the others.
_HIDDEN_SHARE = 0.002  # of the lowest products
_DEPTH_UNDER_LINK = 20  # as a factor

_OPAQUE_DOTS = 900  # More dots than this are drawn paler, so that their density shows.


def curves(canvas: Canvas, findings: Findings) -> None:
    """The paper's Fig. 2. The panels share a scale, as a curve's range shows its weight."""
    panels = canvas.grid((9, 6.2), 2, 2, sharey=True).ravel()
    for index, (descriptor, axes) in enumerate(zip(DESCRIPTORS, panels, strict=True)):
        for statistic, model in findings.models.items():
            _draw_curve(axes, model, index, statistic)
        _draw_rug(axes, model, index)  # Both models have the same pairs.
        axes.set(xlabel=AXIS_LABELS[descriptor], ylabel=f"ln f{'₁₂₃₄'[index]}")
    width, orientation, *_ = panels
    _label_ratios(width, model.knots[0, -1])
    orientation.set_xticks(np.sin(np.radians(_ANGLES)), _ANGLES)
    orientation.legend(loc="upper right")
    width.set_ylim(_curve_limits(findings.models.values()))


def readable_curves(canvas: Canvas, models: dict[str, BandedModel]) -> None:
    rows = canvas.grid((10, 5), 2, 4, sharey="row")
    for row, (statistic, model) in zip(rows, models.items(), strict=True):
        for index, (descriptor, axes) in enumerate(zip(READABLE[statistic], row, strict=True)):
            _draw_curve(axes, model, index, statistic)
            _draw_rug(axes, model, index)
            axes.set_xlabel(AXIS_LABELS[descriptor])
        row[0].set(ylabel=f"{STYLES[statistic].label}: ln f", ylim=_curve_limits([model]))


def _draw_curve(axes: Axes, model: BandedModel, index: int, statistic: str) -> None:
    label, color, line, _ = STYLES[statistic]
    grid, reach = model.bands.grids[index], model.bands.reaches[index]
    curve = model.log_curve(index, grid)
    axes.fill_between(grid, curve - reach, curve + reach, color=color, alpha=0.15, linewidth=0)
    axes.plot(grid, curve, line, color=color, label=label)
    axes.plot(model.knots[index], model.log_curves[index], "o", color=color, markersize=4)
    axes.grid(True)
    axes.set_axisbelow(True)


def _draw_rug(axes: Axes, model: BandedModel, index: int) -> None:
    rug = model.bands.rugs[index]
    axes.vlines(rug, 0, 0.035, "0.3", linewidth=0.5, transform=axes.get_xaxis_transform())


def _label_ratios(axes: Axes, largest_log: float) -> None:
    """Ticks at powers of two, at most three to either side of 1."""
    most = int(largest_log / np.log(2))
    step = max(1, math.ceil(most / 3))
    powers = [power for power in range(-most, most + 1) if power % step == 0]
    axes.set_xticks(np.log(2) * np.array(powers), [str(Fraction(2) ** power) for power in powers])


def _curve_limits(models: Iterable[BandedModel]) -> tuple[float, float]:
    """Room for the curves where the pairs are. An end that rests on a few may leave the frame."""
    lowest = min(
        model.log_curve(index, rug[1:-1]).min()
        for model in models
        for index, rug in enumerate(model.bands.rugs)
    )
    depth = max(-float(lowest), 0.1)  # Level curves must look level.
    return -1.35 * depth, 0.25 * depth


def thresholds(canvas: Canvas, records: list[AtThreshold] | None) -> None:
    if not records:
        raise NoSuchFigureError("it takes `full=True`")
    alphas = [record.threshold for record in records]
    statistics = {
        "variance": [record.variance for record in records],
        "mean": [record.mean for record in records],
    }
    rows = canvas.grid((9, 5.6), 2, 2)
    for (left, right), (name, own) in zip(rows, statistics.items(), strict=True):
        strengths = {
            "99th percentile": [each.strongest for each in own],
            "Median": [each.median for each in own],
        }
        errors = {
            "Product model": [each.product for each in own],
            "Without Gabors": [each.best for each in own],
            "Noise floor": [each.noise_floor for each in own],
        }
        style = STYLES[name]
        _draw_series(left, alphas, strengths, style.color, style.measure.replace(", ", ",\n"))
        _draw_series(right, alphas, errors, style.color, "Held-out error")


def _draw_series(
    axes: Axes, alphas: list[float], series: dict[str, list[float]], color: str, label: str
) -> None:
    for (name, values), line in zip(series.items(), ("o-", "s--", "^:"), strict=False):
        axes.plot(alphas, values, line, color=color, markersize=4, label=name)
    with_legend = (0, 1.2 * axes.get_ylim()[1])
    axes.set(
        xlabel="Threshold α, standard deviations", ylabel=label, xticks=alphas, ylim=with_legend
    )
    axes.legend(fontsize=8, ncols=3, loc="upper center", columnspacing=1)
    axes.grid()


def link(canvas: Canvas, findings: Findings) -> None:
    """The paper's Fig. 3."""
    descriptors = findings.pairs[list(DESCRIPTORS)].to_numpy()
    for statistic, axes in zip(("mean", "variance"), canvas.row((9, 4.2), 2), strict=True):
        label, color, _, _ = STYLES[statistic]
        model, observed = findings.models[statistic], findings.pairs[statistic].to_numpy()
        log_product = model.log_product(descriptors)
        grid = np.linspace(np.quantile(log_product, _HIDDEN_SHARE), log_product.max(), 300)
        predicted = model.link(grid)
        shown = (log_product >= grid[0]) & (observed > predicted[0] / _DEPTH_UNDER_LINK)
        scatter_pairs(axes, log_product[shown], observed[shown], color)
        axes.plot(grid, predicted, color="black", label="Link")
        axes.set_title(label, loc="left")
        axes.set_xlabel("ln of the product of the curves")
        log_scale(axes, statistic)
        axes.legend(loc="upper left")
        if not shown.all():
            hidden = f"{np.count_nonzero(~shown):,} of {len(shown):,} pairs lie off the scale"
            axes.set_title(hidden, loc="right", fontsize=8, color="0.35")


def scatter_against(axes: Axes, x: Array, y: Array, statistic: str) -> None:
    """Two values of each pair's variance or signed mean, with the line on which they are equal."""
    scatter_pairs(axes, x, y, STYLES[statistic].color)
    if statistic == "variance" and len(x):  # Small patches may leave no pair to compare.
        axes.set(xscale="log", yscale="log")
        plain_log_ticks(axes.xaxis)
        plain_log_ticks(axes.yaxis)
    ends = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
    axes.plot(ends, ends, color="black", linewidth=1)
    axes.set(xlim=ends, ylim=ends)
    axes.set_title(f"Conditional {statistic}", loc="left")


def log_scale(axes: Axes, statistic: str) -> None:
    axes.set(yscale="log", ylabel=STYLES[statistic].measure)
    plain_log_ticks(axes.yaxis)


def plain_log_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def scatter_pairs(axes: Axes, x: Array, y: Array, color: str) -> None:
    alpha = min(1, _OPAQUE_DOTS**0.5 / max(len(x), 1) ** 0.5)
    axes.plot(
        x, y, "o", color=color, markersize=2.5, markeredgewidth=0, alpha=alpha, rasterized=True
    )
