"""Filters or features beside the Gabor functions that were fitted to them."""

import math

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from patchica.common.arrays import Array
from patchica.drawing.canvas import Canvas
from patchica.drawing.colors import VERMILION
from patchica.drawing.mosaics import labelled_mosaic, peaks, side_by_side
from patchica.gabor.function import draw_gabors

_MOST_SHOWN = 1024  # More would be too small to see.


def gabor_fits(
    canvas: Canvas, bank: Array, table: pd.DataFrame, name: str, underlined: str
) -> None:
    """Each tile with its fit to its right, on one scale.

    `underlined` names a column of flags. The line is dotted under a fit that is not reliable.
    """
    if len(bank) > _MOST_SHOWN:
        name = f"The first {_MOST_SHOWN:,} {name.lower()}"
    bank, table = bank[:_MOST_SHOWN], table[:_MOST_SHOWN]
    height, width = bank.shape[1:3]
    tiles = side_by_side([bank, draw_gabors(table, (height, width))]) / peaks(bank)
    # A tile and its fit are twice as wide as high, so this makes the figure about 4:3.
    columns = math.ceil(math.sqrt(len(tiles) * 2 / 3))
    gap = max(2, width // 3)
    axes = labelled_mosaic(canvas, tiles, columns, gap, inches=10)

    row, column = np.divmod(np.flatnonzero(table[underlined]), columns)
    left = column * (tiles.shape[2] + gap) - 0.5  # A pixel's edge lies half a pixel off its centre.
    below = row * (height + gap) + height + gap / 4 - 0.5
    marks = [[(x, y), (x + tiles.shape[2], y)] for x, y in zip(left, below, strict=True)]
    styles = ["solid" if sound else "dotted" for sound in table["reliable"][table[underlined]]]
    lines = LineCollection(marks, colors=VERMILION, linewidths=2, linestyles=styles or "solid")
    axes.add_collection(lines, autolim=False)
    axes.set_title(f"{name} (left) and their Gabor fits (right); {underlined} ones are underlined")
