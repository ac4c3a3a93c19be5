"""Least-squares Gabor fits to a bank of filters."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.least_squares import least_squares
from patchica.common.progress import Progress, silent
from patchica.common.threads import map_in_order
from patchica.gabor.bounds import (
    LOG_LENGTH,
    LOG_WIDTH,
    ORIENTATION,
    SHAPE_PARAMETERS,
    X,
    Y,
    shape_bounds,
)
from patchica.gabor.function import CHANNELS
from patchica.gabor.projection import Projection
from patchica.gabor.quality import fit_status
from patchica.gabor.spectrum import bandwidths
from patchica.gabor.starts import starting_points

COLUMNS = ["x", "y", "orientation", "frequency", "phase", "amplitude", "width", "length"]
COLUMNS += ["offset", "r2"]
_BANDWIDTHS = ["frequency_bandwidth", "orientation_bandwidth"]

# The data behind the values below is not on record. Tests on planted Gabors and bars check them.
_CHUNK_PIXELS = 6000  # of the filters that one thread fits together, so that they stay in cache
_TOLERANCE = 1e-4  # A fit ends with a step that gains less than this share of its cost.
_MAX_STEPS = 40

# Plain least squares likes a huge Gabor that nearly cancels: the foot of an envelope, or a sliver
# of a very slow wave. Its envelope then says little about where the filter lies. So a second round
# penalises amplitude, by this weight times the misfit. Exact Gabors have no misfit and stay exact.
_AMPLITUDE_PENALTY = 0.1

# A bar fits about as well with a slow wave along it as with one across it, which puts the
# orientation 90° off. So a fit's cost is raised by the filter's change along its stripes.
_CROSSWISE_PENALTY = 4.0


class _MainColor(NamedTuple):
    """The pattern times a colour that is nearest to each filter."""

    patterns: Array  # (k, h, w)
    colors: Array  # (k, channels), each with a largest weight of 1
    shares: Array  # (k,), of each filter's variance that lies along its colour


def fit_bank(bank: Array, progress: Progress = silent) -> pd.DataFrame:
    """The table of `patchica.fit_gabors`, for a bank of shape (k, h, w) or (k, h, w, 3)."""
    filters = bank.reshape(*bank.shape[:3], math.prod(bank.shape[3:])).astype(np.float64)
    shape = filters.shape[1], filters.shape[2]
    finite = np.isfinite(filters).all((1, 2, 3))
    varies = (filters.max((1, 2)) > filters.min((1, 2))).any(1)
    usable = np.flatnonzero(finite & varies)
    patterns, colors, shares = _main_color(filters[usable])
    size = max(1, _CHUNK_PIXELS // (shape[0] * shape[1]))
    chunks = [slice(start, start + size) for start in range(0, len(usable), size)]

    values = np.full((len(filters), len(COLUMNS + _BANDWIDTHS)), np.nan)
    for done, fitted in enumerate(map_in_order(lambda chunk: _measure(patterns[chunk]), chunks)):
        values[usable[chunks[done]]] = fitted
        progress("Fitting Gabors", (done + 1) / len(chunks))
    values[usable, COLUMNS.index("r2")] *= shares
    table = pd.DataFrame(values[:, : len(COLUMNS)], columns=COLUMNS)
    status = np.where(finite, fit_status(table, shape), "not finite")
    table = table.assign(reliable=status == "ok", status=status)
    if bank.ndim == 4:
        table = table.join(pd.DataFrame(colors, usable, CHANNELS))
    table[_BANDWIDTHS] = values[:, len(COLUMNS) :]
    return table.assign(
        aspect_ratio=table["length"] / table["width"],
        nx=table["width"] * table["frequency"],  # These two are Ringach's (2002).
        ny=table["length"] * table["frequency"],
    )


def _measure(filters: Array) -> Array:
    """The values of `COLUMNS` and `_BANDWIDTHS` for each filter."""
    fitted = _fit(filters)
    # A constant is no part of a filter's tuning, and in the spectrum would only show the patch.
    offsets = fitted[:, COLUMNS.index("offset"), None, None]
    return np.column_stack([fitted, *bandwidths(filters - offsets)])


def _main_color(filters: Array) -> _MainColor:
    centered = filters - filters.mean((1, 2), keepdims=True)
    centered /= np.abs(centered).max((1, 2, 3), keepdims=True)
    variances, axes = np.linalg.eigh(np.einsum("khwa,khwb->kab", centered, centered))
    main_axes = axes[..., -1]
    strongest = np.abs(main_axes).argmax(1, keepdims=True)
    colors = main_axes / np.take_along_axis(main_axes, strongest, 1)
    patterns = np.einsum("khwc,kc->khw", filters, colors / np.square(colors).sum(1, keepdims=True))
    return _MainColor(patterns, colors, variances[:, -1] / variances.sum(1))


def _fit(filters: Array) -> Array:
    """The values of `COLUMNS` for each filter, from the best of its starts."""
    k, height, width = filters.shape
    peak = np.abs(filters).max((1, 2))
    targets = filters.reshape(k, -1) / peak[:, None]
    mean = targets.mean(1)
    norm = np.linalg.norm(targets - mean[:, None], axis=1)
    targets = (targets - mean[:, None]) / norm[:, None]

    starts = starting_points(targets.reshape(filters.shape))
    starts_per_filter = starts.shape[1]
    bounds = shape_bounds((height, width))

    def refine(parameters: Array, penalty: Array) -> tuple[Array, Array]:
        def linearize(shapes: Array, fits: Array) -> tuple[Array, Array]:
            which = fits // starts_per_filter
            return Projection(shapes, targets[which], (height, width), penalty[which]).linearize()

        fitted, cost = least_squares(
            linearize, parameters, bounds, tolerance=_TOLERANCE, max_steps=_MAX_STEPS
        )
        return fitted, cost.reshape(k, starts_per_filter)

    fitted, cost = refine(starts.reshape(-1, SHAPE_PARAMETERS), penalty=np.zeros(k))
    fitted, cost = refine(fitted, penalty=_AMPLITUDE_PENALTY * cost.min(1))
    crosswise = _change_along(targets.reshape(filters.shape), fitted[:, ORIENTATION])
    cost *= 1 + _CROSSWISE_PENALTY * crosswise
    best = fitted[np.arange(k) * starts_per_filter + cost.argmin(1)]

    # Turning by π reverses r1, so fold the orientation before solving for the phase.
    best[:, ORIENTATION] %= np.pi
    best[:, ORIENTATION] %= np.pi  # The first remainder can round up to π itself.
    projection = Projection(best, targets, (height, width), np.zeros(k))
    cosine, sine = projection.weights.T
    widths, lengths = np.exp(best[:, [LOG_WIDTH, LOG_LENGTH]]).T
    values = {
        "x": best[:, X],
        "y": best[:, Y],
        "orientation": best[:, ORIENTATION],
        "frequency": projection.gabors.frequency,
        "phase": np.where((sine == 0) & (cosine < 0), np.pi, np.arctan2(-sine, cosine)),
        "amplitude": np.hypot(cosine, sine) * norm * peak,
        "width": widths,
        "length": lengths,
        "offset": (mean - projection.values.mean(1) * norm) * peak,
        "r2": 1 - np.square(projection.residuals).sum(1),
    }
    return np.column_stack([values[name] for name in COLUMNS])


def _change_along(filters: Array, orientations: Array) -> Array:
    """The share of each filter's gradient energy that lies along each of its fits' stripes."""
    dy, dx = np.diff(filters, axis=1), np.diff(filters, axis=2)
    # The product of the two differences, each averaged to the corners between four pixels.
    mixed = (dy[..., 1:] + dy[..., :-1]) * (dx[:, 1:] + dx[:, :-1]) / 4
    xx, yy, xy = (term.sum((1, 2))[:, None] for term in (dx**2, dy**2, mixed))
    angles = orientations.reshape(len(filters), -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return (xx * sin**2 + yy * cos**2 - 2 * xy * sin * cos) / (xx + yy)
