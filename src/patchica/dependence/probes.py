"""Ideal stimuli that tell how two filters would respond together, with no data involved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array

_COUNT, _CHUNK = 12_000, 2000  # stimuli of each kind, and how many are drawn at once
_SEED = 0  # The stimuli are a part of the descriptors' definition, and the same for every run.

# So are their sizes, in units of the finest detail that the basis holds.
_TYPICAL_BLUR, _BLUR_LOG_SPREAD = 0.7, 0.4
_BAR_WIDTH = 2
_DASH_LENGTH = 3  # the σ of its envelope
_DASH_WAVE = 0.85  # radians for each width of blur
_SPOT_FALL = 0.4
_FINEST_GRATING = 3.5  # radians a unit, a little past the Nyquist limit
_MARGIN = 1  # how many pixels outside the patch a stimulus's centre may lie
_CHROMA = 0.3  # of the luminance, for filters in colour

# A stimulus that misses the patch must not be scaled up like one that hits it. So its energy is
# raised by these shares of the median energy and of the largest.
_MEDIAN_FLOOR, _PEAK_FLOOR = 0.1, 1e-6
_NEGLIGIBLE = 1e-9  # Products of smaller numbers underflow, which is slow.


class _Placed(NamedTuple):
    """A row for each stimulus, and a column for each pixel."""

    across: Array  # the distance from its centre
    along: Array
    blur: Array
    free: Array  # uniform from 0 to 1, for whatever else varies


def _bar(at: _Placed) -> Array:
    """Two edges, the second of any height up to twice the first's."""
    return np.tanh(at.across / at.blur) - 2 * at.free * np.tanh((at.across - _BAR_WIDTH) / at.blur)


def _dash(at: _Placed) -> Array:
    """A short stroke of any phase."""
    fall = at.along * at.along / (2 * _DASH_LENGTH**2)
    envelope = np.exp(-0.25 * (at.across / at.blur) ** 2 - fall)
    return envelope * np.cos(_DASH_WAVE * at.across / at.blur + 2 * np.pi * at.free)


_STIMULI: dict[str, Callable[[_Placed], Array]] = {
    "edge": lambda at: np.tanh(at.across / at.blur),
    "line": lambda at: np.exp(-0.5 * (at.across / at.blur) ** 2),
    "bar": _bar,
    "dash": _dash,
    "spot": lambda at: np.exp(-_SPOT_FALL * (at.across**2 + at.along**2) / at.blur**2),
    "grating": lambda at: np.cos(_FINEST_GRATING * at.free * at.across),
}
STIMULI = tuple(_STIMULI)


def fourth_moments(filters: Array, stimulus: str, unit: float) -> tuple[Array, Array]:
    """E y_i² y_j² and E y_i³ y_j over all places and angles of a stimulus, normalised like patches.

    `filters` is (k, h, w, channels), and `unit` is the stimuli's scale in pixels.
    """
    rng = np.random.default_rng(_SEED)
    matrix = filters.reshape(len(filters), -1).astype(np.float32)
    y = np.concatenate(
        [_draw(stimulus, filters.shape[1:], unit, rng) @ matrix.T for _ in range(_COUNT // _CHUNK)]
    )
    energy = np.square(y).sum(1, keepdims=True)
    y /= np.sqrt(energy + _MEDIAN_FLOOR * np.median(energy) + _PEAK_FLOOR * energy.max())
    squares = np.square(y)
    return squares.T @ squares, (squares * y).T @ y


def _draw(stimulus: str, shape: tuple[int, ...], unit: float, rng: np.random.Generator) -> Array:
    height, width, channels = shape
    angle, x, y, free = rng.random((4, _CHUNK, 1), np.float32)
    blur = _TYPICAL_BLUR * np.exp(_BLUR_LOG_SPREAD * rng.standard_normal((_CHUNK, 1), np.float32))
    rows, columns = np.indices((height, width), np.float32).reshape(2, -1)
    edge = _MARGIN + 0.5  # A pixel reaches half a pixel past its centre.
    dx = (columns + edge - x * (width + 2 * _MARGIN)) / unit
    dy = (rows + edge - y * (height + 2 * _MARGIN)) / unit
    cos, sin = np.cos(2 * np.pi * angle), np.sin(2 * np.pi * angle)
    grey = _STIMULI[stimulus](_Placed(dx * cos + dy * sin, dy * cos - dx * sin, blur, free))
    grey[np.abs(grey) < _NEGLIGIBLE] = 0
    if channels == 1:
        return grey
    color = 1 + _CHROMA * rng.standard_normal((_CHUNK, 1, channels), np.float32)
    return (grey[..., None] * color).reshape(_CHUNK, -1)
