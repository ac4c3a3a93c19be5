"""The Gabor function (eq. 6 of Inki 2004) on a grid of pixels.

    amplitude · exp(−r1²/2·width² − r2²/2·length²) · cos(2π·frequency·r1 + phase) + offset

r1 runs across the stripes and r2 along them. The top-left pixel's centre is (0, 0); y runs down.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from patchica.common.arrays import Array

CHANNELS = ["red", "green", "blue"]


@dataclass(frozen=True)
class Gabors:
    """The shapes of k Gabor functions on a grid. Fields are (k, 1), and results (k, pixels)."""

    x: Array
    y: Array
    orientation: Array
    frequency: Array
    width: Array
    length: Array

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        return cls(*(table[[field.name]].to_numpy() for field in fields(cls)))

    def coordinates(self, shape: tuple[int, int]) -> tuple[Array, Array]:
        """r1 and r2 at each pixel."""
        cos, sin = np.cos(self.orientation), np.sin(self.orientation)
        across = np.hstack([sin, cos, -self.x * cos - self.y * sin])
        along = np.hstack([cos, -sin, self.x * sin - self.y * cos])
        pixels = np.vstack([*np.indices(shape, float).reshape(2, -1), np.ones(shape).ravel()])
        return across @ pixels, along @ pixels

    def envelope(self, across: Array, along: Array | float) -> Array:
        """At these values of r1 and r2."""
        return np.exp(-0.5 * ((across / self.width) ** 2 + (along / self.length) ** 2))

    def wave(self, shape: tuple[int, int]) -> Array:
        """exp(i · angle) at each pixel. It is a product of a row and a column, which saves time."""
        turn = 2j * np.pi * self.frequency
        down = np.exp(turn * np.sin(self.orientation) * (np.arange(shape[0]) - self.y))
        across = np.exp(turn * np.cos(self.orientation) * (np.arange(shape[1]) - self.x))
        return (down[:, :, None] * across[:, None]).reshape(len(down), -1)

    def angle(self, across: Array) -> Array:
        """The argument of the cosine at these values of r1, without the phase."""
        return 2 * np.pi * self.frequency * across


def nyquist(orientation: Array) -> Array:
    """The highest frequency that the grid holds in a direction. Higher ones alias to lower ones."""
    return 0.5 / np.maximum(np.abs(np.cos(orientation)), np.abs(np.sin(orientation)))


def draw_gabors(table: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """The functions in a table of fits, as an array of shape (k, h, w) or (k, h, w, 3)."""
    gabors = Gabors.of(table)
    amplitude, phase, offset = table[["amplitude", "phase", "offset"]].to_numpy().T[..., None]
    across, along = gabors.coordinates(shape)
    values = amplitude * gabors.envelope(across, along) * np.cos(gabors.angle(across) + phase)
    patterns = (values + offset).reshape(-1, *shape)
    if CHANNELS[0] in table:
        return patterns[..., None] * table[CHANNELS].to_numpy()[:, None, None]
    return patterns
