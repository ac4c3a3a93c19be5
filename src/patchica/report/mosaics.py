"""Figures of many small patches."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from patchica.common.arrays import Array
from patchica.gabor.function import draw_gabors
from patchica.report.colors import VERMILION

_MOST_SHOWN = 1024  # More would be too small to see.
_WHITE = 1.1  # The value that is drawn white. It lies past 1, so that no tile merges with the page.
_MOST_COLUMN_LABELS, _MOST_ROW_LABELS = 17, 25
_TITLE_INCHES, _LABEL_INCHES = 0.6, 0.5


def gabor_fits(bank: Array, table: pd.DataFrame, name: str, underlined: str) -> Figure:
    """Each tile with its fit to its right, on one scale.

    `underlined` names a column of flags. The line is dotted under a fit that is not reliable.
    """
    if len(bank) > _MOST_SHOWN:
        name = f"The first {_MOST_SHOWN:,} {name.lower()}"
    bank, table = bank[:_MOST_SHOWN], table[:_MOST_SHOWN]
    height, width = bank.shape[1:3]
    seam = np.full_like(bank[:, :, :1], np.nan, float)
    tiles = np.concatenate([bank, seam, draw_gabors(table, (height, width))], axis=2) / peaks(bank)
    # A tile and its fit are twice as wide as high, so this makes the figure about 4:3.
    columns = math.ceil(math.sqrt(len(tiles) * 2 / 3))
    gap = max(2, width // 3)
    figure, axes = _mosaic(tiles, columns, gap, inches=10)

    row, column = np.divmod(np.flatnonzero(table[underlined]), columns)
    left = column * (tiles.shape[2] + gap) - 0.5  # A pixel's edge lies half a pixel off its centre.
    below = row * (height + gap) + height + gap / 4 - 0.5
    marks = [[(x, y), (x + tiles.shape[2], y)] for x, y in zip(left, below, strict=True)]
    styles = ["solid" if sound else "dotted" for sound in table["reliable"][table[underlined]]]
    lines = LineCollection(marks, colors=VERMILION, linewidths=2, linestyles=styles or "solid")
    axes.add_collection(lines, autolim=False)
    axes.set_title(f"{name} (left) and their Gabor fits (right); {underlined} ones are underlined")
    return figure


def square_mosaic(patches: Array, title: str) -> Figure:
    columns = math.ceil(math.sqrt(len(patches)))
    figure, axes = _mosaic(peak_scaled(patches), columns, gap=1, inches=6)
    axes.set_title(title)
    return figure


def peak_scaled(patches: Array) -> Array:
    return patches / peaks(patches)


def peaks(patches: Array) -> Array:
    """The largest magnitude of each patch, or NaN if there is none to scale by."""
    largest = np.abs(patches, dtype=float).max(tuple(range(1, patches.ndim)), keepdims=True)
    return np.where((largest > 0) & (largest < np.inf), largest, np.nan)


def draw_tiles(axes: Axes, tiles: Array, columns: int, gap: int) -> None:
    """Tiles with values from −1 to 1, row by row."""
    rows = math.ceil(len(tiles) / columns)
    padding = ((0, rows * columns - len(tiles)), (0, gap), (0, gap), (0, 0))
    padded = np.pad(tiles.reshape(*tiles.shape[:3], -1), padding, constant_values=np.nan)
    grid = padded.reshape(rows, columns, *padded.shape[1:]).swapaxes(1, 2)
    picture = grid.reshape(rows * padded.shape[1], columns * padded.shape[2], -1) * np.ones(3)
    brightness = np.nan_to_num(np.clip((picture / _WHITE + 1) / 2, 0, 1), nan=1)
    axes.imshow(np.round(255 * brightness).astype(np.uint8), interpolation="none")
    axes.set_frame_on(False)


def _mosaic(tiles: Array, columns: int, gap: int, inches: float) -> tuple[Figure, Axes]:
    """A row's label plus a column's is the tile's index."""
    rows, height, width = (
        math.ceil(len(tiles) / columns),
        tiles.shape[1] + gap,
        tiles.shape[2] + gap,
    )
    aspect = rows * height / (columns * width)
    figure = Figure((inches, _TITLE_INCHES + (inches - _LABEL_INCHES) * aspect), layout="tight")
    axes = figure.subplots()
    draw_tiles(axes, tiles, columns, gap)
    across = np.arange(0, columns, 1 + columns // _MOST_COLUMN_LABELS)
    down = np.arange(0, rows, 1 + rows // _MOST_ROW_LABELS)
    axes.set_xticks(across * width + (width - gap - 1) / 2, [f"+{index}" for index in across])
    axes.set_yticks(down * height + (height - gap - 1) / 2, [str(i * columns) for i in down])
    axes.tick_params(length=0, labelsize=10, labelcolor="0.35")
    return figure, axes
