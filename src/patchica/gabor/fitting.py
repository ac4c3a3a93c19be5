"""Least-squares Gabor fits to a bank of filters."""

import math

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.least_squares import least_squares
from patchica.common.progress import Progress, silent
from patchica.common.threads import map_in_order
from patchica.gabor.bounds import shape_bounds
from patchica.gabor.function import CHANNELS
from patchica.gabor.projection import Projection
from patchica.gabor.quality import fit_status
from patchica.gabor.spectrum import bandwidths
from patchica.gabor.starts import starting_points

COLUMNS = ["x", "y", "orientation", "frequency", "phase", "amplitude", "width", "length"]
COLUMNS += ["offset", "r2"]
_BANDWIDTHS = ["frequency_bandwidth", "orientation_bandwidth"]

_CHUNK_PIXELS = 6000

# Plain least squares likes a huge Gabor that nearly cancels: the foot of an envelope, or a sliver
# of a very slow wave. Its envelope then says little about where the filter lies. So a second round
# penalises amplitude, by this weight times the misfit. Exact Gabors have no misfit and stay exact.
_AMPLITUDE_PENALTY = 0.1

# A bar fits about as well with a slow wave along it as with one across it, which puts the
# orientation 90° off. So a fit's cost is raised by the filter's change along its stripes.
_CROSSWISE_PENALTY = 4.0


def fit_bank(bank: Array, progress: Progress = silent) -> pd.DataFrame:
    """The table of `patchica.fit_gabors`, for a bank of shape (k, h, w) or (k, h, w, 3)."""
    filters = bank.reshape(*bank.shape[:3], math.prod(bank.shape[3:])).astype(np.float64)
    shape = filters.shape[1], filters.shape[2]
    finite = np.isfinite(filters).all((1, 2, 3))
    usable = np.flatnonzero(finite & (filters.max((1, 2)) > filters.min((1, 2))).any(1))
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


def _main_color(filters: Array) -> tuple[Array, Array, Array]:
    """The pattern (k, h, w) times a colour (k, channels) that is nearest to each filter.

    Also returns the share of each filter's variance that lies along its colour.
    """
    centered = filters - filters.mean((1, 2), keepdims=True)
    centered /= np.abs(centered).max((1, 2, 3), keepdims=True)
    variances, axes = np.linalg.eigh(np.einsum("khwa,khwb->kab", centered, centered))
    colors = axes[..., -1] / np.take_along_axis(axes[..., -1], np.abs(axes[..., -1:]).argmax(1), 1)
    patterns = np.einsum("khwc,kc->khw", filters, colors / np.square(colors).sum(1, keepdims=True))
    return patterns, colors, variances[:, -1] / variances.sum(1)


def _fit(filters: Array) -> Array:
    """The values of `COLUMNS` for each filter, from the best of its starts."""
    k, height, width = filters.shape
    peak = np.abs(filters).max((1, 2))
    targets = filters.reshape(k, -1) / peak[:, None]
    mean = targets.mean(1)
    norm = np.linalg.norm(targets - mean[:, None], axis=1)
    targets = (targets - mean[:, None]) / norm[:, None]

    starts = starting_points(targets.reshape(filters.shape))
    count = starts.shape[1]
    bounds = shape_bounds((height, width))

    def refine(parameters: Array, penalty: Array) -> tuple[Array, Array]:
        def linearize(at: Array, which: Array) -> tuple[Array, Array]:
            owner = which // count
            return Projection(at, targets[owner], (height, width), penalty[owner]).linearize()

        fitted, cost = least_squares(linearize, parameters, bounds, tolerance=1e-4, max_steps=40)
        return fitted, cost.reshape(k, count)

    fitted, cost = refine(starts.reshape(-1, 6), np.zeros(k))
    fitted, cost = refine(fitted, _AMPLITUDE_PENALTY * cost.min(1))
    cost *= 1 + _CROSSWISE_PENALTY * _change_along(targets.reshape(filters.shape), fitted[:, 2])
    best = np.arange(k) * count + cost.argmin(1)

    # Turning by π reverses r1, so fold the orientation before solving for the phase.
    parameters = fitted[best]
    parameters[:, 2] = parameters[:, 2] % np.pi % np.pi  # The first can round up to π itself.
    projection = Projection(parameters, targets, (height, width), np.zeros(k))
    cosine, sine = projection.weights.T
    return np.column_stack(
        [
            parameters[:, :3],
            projection.gabors.frequency,
            np.where((sine == 0) & (cosine < 0), np.pi, np.arctan2(-sine, cosine)),
            np.hypot(cosine, sine) * norm * peak,
            np.exp(parameters[:, 4:]),
            (mean - projection.values.mean(1) * norm) * peak,
            1 - np.square(projection.residuals).sum(1),
        ]
    )


def _change_along(filters: Array, orientations: Array) -> Array:
    """The share of each filter's gradient energy that lies along each of its fits' stripes."""
    dy, dx = np.diff(filters, axis=1), np.diff(filters, axis=2)
    mixed = (dy[..., 1:] + dy[..., :-1]) * (dx[:, 1:] + dx[:, :-1]) / 4
    xx, yy, xy = (term.sum((1, 2))[:, None] for term in (dx**2, dy**2, mixed))
    angles = orientations.reshape(len(filters), -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return (xx * sin**2 + yy * cos**2 - 2 * xy * sin * cos) / (xx + yy)
