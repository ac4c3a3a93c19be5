"""Ideal stimuli that tell how two filters would respond together, with no data involved."""

from collections.abc import Callable

import numpy as np

from patchica.common.arrays import Array

_COUNT, _CHUNK = 12_000, 2000
_CHROMA = 0.3  # of the luminance, for filters in colour
_SEED = 0  # The stimuli are a part of the descriptors' definition, and the same for every run.

# From the distances across and along a stimulus, its blur, and a uniform number from 0 to 1.
_STIMULI: dict[str, Callable[[Array, Array, Array, Array], Array]] = {
    "edge": lambda u, v, blur, r: np.tanh(u / blur),
    "line": lambda u, v, blur, r: np.exp(-0.5 * (u / blur) ** 2),
    "bar": lambda u, v, blur, r: np.tanh(u / blur) - 2 * r * np.tanh((u - 2) / blur),
    "dash": lambda u, v, blur, r: (
        np.exp(-0.25 * (u / blur) ** 2 - v * v / 18) * np.cos(0.85 * u / blur + 2 * np.pi * r)
    ),
    "spot": lambda u, v, blur, r: np.exp(-0.4 * (u * u + v * v) / blur**2),
    "grating": lambda u, v, blur, r: np.cos(3.5 * r * u),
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
    # A stimulus that misses the patch must not be scaled up like one that hits it.
    energy = np.square(y).sum(1, keepdims=True)
    y /= np.sqrt(energy + 0.1 * np.median(energy) + 1e-6 * energy.max())
    squares = np.square(y)
    return squares.T @ squares, (squares * y).T @ y


def _draw(stimulus: str, shape: tuple[int, ...], unit: float, rng: np.random.Generator) -> Array:
    height, width, channels = shape
    angle, x, y, free = rng.random((4, _CHUNK, 1), np.float32)
    blur = 0.7 * np.exp(0.4 * rng.standard_normal((_CHUNK, 1), np.float32))
    rows, columns = np.indices((height, width), np.float32).reshape(2, -1)
    dx, dy = (columns + 1.5 - x * (width + 2)) / unit, (rows + 1.5 - y * (height + 2)) / unit
    cos, sin = np.cos(2 * np.pi * angle), np.sin(2 * np.pi * angle)
    grey = _STIMULI[stimulus](dx * cos + dy * sin, dy * cos - dx * sin, blur, free)
    grey[np.abs(grey) < 1e-9] = 0  # Products of such numbers underflow, which is slow.
    if channels == 1:
        return grey
    color = 1 + _CHROMA * rng.standard_normal((_CHUNK, 1, channels), np.float32)
    return (grey[..., None] * color).reshape(_CHUNK, -1)
