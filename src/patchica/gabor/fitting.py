"""Least-squares Gabor fits to a bank of filters."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.least_squares import least_squares
from patchica.common.progress import Progress, silent
from patchica.common.threads import map_in_order
from patchica.gabor.projection import Projection
from patchica.gabor.quality import is_reliable
from patchica.gabor.starts import starting_points

COLUMNS = ["x", "y", "orientation", "frequency", "phase", "amplitude", "width", "length"]
COLUMNS += ["offset", "r2"]

_MIN_SIDE = 3
_MIN_SIGMA = 0.5  # A narrower envelope falls between the pixels.
_MIN_FREQUENCY = 0.01  # of Nyquist's
_CHUNK_PIXELS = 6000

# Plain least squares likes a huge Gabor that nearly cancels: the foot of an envelope, or a sliver
# of a very slow wave. Its envelope then says little about where the filter lies. So a second round
# penalises amplitude, by this weight times the misfit. Exact Gabors have no misfit and stay exact.
_AMPLITUDE_PENALTY = 0.1

# A bar fits about as well with a slow wave along it as with one across it, which puts the
# orientation 90° off. So a fit's cost is raised by the filter's change along its stripes.
_CROSSWISE_PENALTY = 4.0


def fit_gabors(bank: ArrayLike, *, progress: Progress = silent) -> pd.DataFrame:
    """Fit a Gabor function plus a constant to each filter of a (k, height, width) array.

    Returns
    -------
    DataFrame with a row for each filter, and the columns
        x, y : the centre in pixels; the top-left pixel's centre is (0, 0), and y runs down
        orientation : radians in [0, π), the direction across the stripes
        frequency : cycles per pixel
        phase : in (−π, π], of cos(2π·frequency·r1 + phase)
        amplitude : positive
        width, length : the envelope's σ across and along the stripes
        offset : the constant
        r2 : the share of the filter's variance that the fit explains
        reliable : whether the parameters mean something

    A filter that is constant or not finite gets NaN and is not `reliable`.
    """
    filters = np.asarray(bank)
    if filters.ndim != 3 or filters.dtype.kind not in "biuf" or min(filters.shape[1:]) < _MIN_SIDE:
        raise InputError(
            f"A bank is a real array of shape (filters, height, width), at least {_MIN_SIDE} "
            f"pixels a side, not {filters.dtype} of shape {filters.shape}."
        )
    filters = filters.astype(np.float64)
    shape = filters.shape[1], filters.shape[2]
    finite = np.isfinite(filters).all((1, 2))
    usable = np.flatnonzero(finite & (filters.max((1, 2)) > filters.min((1, 2))))
    size = max(1, _CHUNK_PIXELS // (shape[0] * shape[1]))
    chunks = [usable[start : start + size] for start in range(0, len(usable), size)]

    values = np.full((len(filters), len(COLUMNS)), np.nan)
    for done, fitted in enumerate(map_in_order(lambda chunk: _fit(filters[chunk]), chunks)):
        values[chunks[done]] = fitted
        progress("Fitting Gabors", (done + 1) / len(chunks))
    table = pd.DataFrame(values, columns=COLUMNS)
    return table.assign(reliable=is_reliable(table, shape))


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
    narrow, wide = np.log(_MIN_SIGMA), np.log(2 * max(height, width))
    bounds = (
        np.array([-0.5, -0.5, -np.inf, _MIN_FREQUENCY, narrow, narrow]),
        np.array([width - 0.5, height - 0.5, np.inf, 1.0, wide, wide]),
    )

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
