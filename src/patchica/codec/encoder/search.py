"""The encoder's choice of block sizes: each block whole, against the best of its quarters."""

from typing import NamedTuple

import numpy as np

from patchica.codec.encoder.choosing import Chooser, choose
from patchica.codec.encoder.trellis import Prices, price
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.contexts import block_rows, survey
from patchica.codec.format.transform.layout import CELL, LEVELS, UNIT, Block, Plane, Rows, Tables
from patchica.codec.format.transform.reconstruction import (
    border_size,
    has_top_right,
    predict,
    reconstruct,
)
from patchica.codec.format.transform.syntax import locate
from patchica.common.arrays import Array
from patchica.common.jit import inner, kernel

_CHEAPEST_QUARTERS = 12.0  # bits: four blocks never get by on less


class Open(NamedTuple):
    """For each level, the block whose quarters are being tried."""

    whole: Array  # its cost in one piece
    parts: Array  # the cost of its quarters so far
    choices: Array  # (LEVELS, 3): its mode, slope and number of indices
    indices: Array

    @classmethod
    def empty(cls) -> "Open":
        choices, indices = np.zeros((LEVELS, 3), np.int64), np.zeros((LEVELS, UNIT**2), np.int32)
        return cls(np.zeros(LEVELS + 1), np.zeros(LEVELS + 1), choices, indices)


@kernel
def search_plane(
    chooser: Chooser, tables: Tables, plane: Plane, block: Block, pending: Open, indices: Array
) -> None:
    """Leave the choices in the plane's cells and in `indices`, as `code_plane` takes them."""
    cell = 0
    while cell < len(indices) // CELL**2:
        y, x, level = locate(plane.samples, cell)
        cost = 0.0
        if y < plane.samples.shape[0] and x < plane.samples.shape[1]:
            while True:
                whole = has_top_right(y, x, CELL << level)
                means = survey(tables.levels, plane, block, y, x, level, whole)
                rows, choice = (
                    block_rows(plane, block.surroundings, y, x, level),
                    pending.choices[level],
                )
                cost, choice[0], choice[1], choice[2] = choose(
                    chooser, tables, plane, block, y, x, level, means, rows, pending.indices[level]
                )
                if not _open(chooser.prices, chooser.tries, pending, rows, level, cost):
                    break
                level -= 1
            cost = pending.whole[level]
            _commit(tables, plane, block, pending, cell, level, indices)
        cell += 4**level

        # Close each larger block that is complete, or whose quarters have already lost.
        while level < LEVELS - 1:
            level += 1
            pending.parts[level] += cost
            start = (cell - 1) // 4**level * 4**level
            cost = min(pending.parts[level], pending.whole[level])
            if pending.parts[level] >= pending.whole[level]:
                _commit(tables, plane, block, pending, start, level, indices)
                cell = start + 4**level
            elif cell < start + 4**level:
                break


@inner
def _open(prices: Prices, tries: Array, pending: Open, rows: Rows, level: int, cost: float) -> bool:
    """Note a block's cost in one piece. Returns whether its quarters deserve a try."""
    whole, split = price(prices, rows, fixed.SPLIT) if level else (0.0, 0.0)
    pending.whole[level], pending.parts[level] = cost + whole, split
    smaller = 0
    for lower in range(level):
        smaller += tries[lower]
    return smaller > 0 and cost + whole > split + _CHEAPEST_QUARTERS


@inner
def _commit(
    tables: Tables, plane: Plane, block: Block, pending: Open, cell: int, level: int, indices: Array
) -> None:
    y, x, _ = locate(plane.samples, cell)
    mode, slope, count = (
        pending.choices[level, 0],
        pending.choices[level, 1],
        pending.choices[level, 2],
    )
    own = indices[cell * CELL**2 :]
    for position in range((CELL << level) ** 2):
        own[position] = pending.indices[level, position] if position < count else 0
    means = survey(tables.levels, plane, block, y, x, level, has_top_right(y, x, CELL << level))
    rotated, size = tables.levels[level, fixed.ROTATED], border_size(tables.levels, level)
    predict(tables.predictors[mode], rotated, size, tables.slopes[slope] * plane.chroma, block)
    reconstruct(tables, plane, block, y, x, mode, slope, means, own, count)
