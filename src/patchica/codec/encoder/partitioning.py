"""The encoder's choice of block sizes: each block whole, against the best of its quarters.

The search goes depth first through each unit's quadtree, with `PendingBlocks` as its stack.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.encoder.mode_decision import BlockChoice, PlaneSearch, choose_code
from patchica.codec.encoder.trellis import Prices, price
from patchica.codec.format.transform.contexts import read_surroundings
from patchica.codec.format.transform.layout import CELL, LEVELS, UNIT
from patchica.codec.format.transform.logits import SPLIT
from patchica.codec.format.transform.reconstruction import has_top_right, predict, reconstruct
from patchica.codec.format.transform.syntax import largest_block_at
from patchica.codec.format.transform.workspace import Block, BlockCode, Workspace
from patchica.common.arrays import Array
from patchica.common.jit import inner, kernel

# Four blocks are taken to cost at least this many bits, so a cheaper block is not split. The data
# on which this was tuned is not recorded.
_CHEAPEST_QUARTERS = 12.0

_MODE, _SLOPE, _LENGTH = range(3)


class PendingBlocks(NamedTuple):
    """For each level, the block whose quarters are being tried."""

    whole_costs: Array  # its cost in one piece
    split_costs: Array  # that of the split flag and of its quarters so far
    choices: Array  # (LEVELS, 3): the mode, slope and length of its `BlockChoice`
    indices: Array  # (LEVELS, 1024)

    @classmethod
    def empty(cls) -> "PendingBlocks":
        return cls(
            whole_costs=np.zeros(LEVELS),
            split_costs=np.zeros(LEVELS),
            choices=np.zeros((LEVELS, 3), np.int64),
            indices=np.zeros((LEVELS, UNIT**2), np.int32),
        )


@kernel
def search_plane(
    search: PlaneSearch, work: Workspace, pending: PendingBlocks, indices: Array
) -> None:
    """Leave the choices in the plane's cells and in `indices`, as `code_plane` takes them."""
    height, width = work.plane.samples.shape
    cell = 0
    while cell < len(indices) // CELL**2:
        # Go down from the largest block that starts here, for as long as a split may pay.
        y, x, level = largest_block_at(cell, width)
        cost = 0.0
        if y < height and x < width:
            while True:
                choice = choose_code(search, work, Block(y, x, level), pending.indices[level])
                if not _push(search.prices, search.modes_tried, pending, level, choice):
                    break
                level -= 1
            cost = pending.whole_costs[level]
            _commit(work, pending, cell, level, indices)
        cell += 4**level

        # Go up through each larger block that is complete, or whose quarters have already lost.
        while level < LEVELS - 1:
            level += 1
            cells = 4**level
            start = (cell - 1) // cells * cells
            pending.split_costs[level] += cost
            cost = min(pending.split_costs[level], pending.whole_costs[level])
            if pending.split_costs[level] >= pending.whole_costs[level]:
                _commit(work, pending, start, level, indices)
                cell = start + cells
            elif cell < start + cells:
                break


@inner
def _push(
    prices: Prices, modes_tried: Array, pending: PendingBlocks, level: int, choice: BlockChoice
) -> bool:
    """Keep a block's best code in one piece. Returns whether its quarters deserve a try."""
    whole_flag, split_flag = price(prices, choice.rows, SPLIT) if level else (0.0, 0.0)
    whole_cost = choice.cost + whole_flag
    pending.whole_costs[level] = whole_cost
    pending.split_costs[level] = split_flag
    kept = pending.choices[level]
    kept[_MODE], kept[_SLOPE], kept[_LENGTH] = choice.mode, choice.slope, choice.length
    smaller_modes = 0
    for lower in range(level):
        smaller_modes += modes_tried[lower]
    return smaller_modes > 0 and whole_cost > split_flag + _CHEAPEST_QUARTERS


@inner
def _commit(work: Workspace, pending: PendingBlocks, cell: int, level: int, indices: Array) -> None:
    """Decode a level's pending block in one piece, over whatever its quarters left there."""
    y, x, _ = largest_block_at(cell, work.plane.samples.shape[1])
    block = Block(y, x, level)
    kept = pending.choices[level]
    mode, slope, count = kept[_MODE], kept[_SLOPE], kept[_LENGTH]
    own = indices[cell * CELL**2 :]
    for position in range((CELL << level) ** 2):
        own[position] = pending.indices[level, position] if position < count else 0
    means = read_surroundings(work, block, has_top_right(block))
    predict(work, mode, slope)
    reconstruct(work, block, means, BlockCode(mode, slope, own[:count]))
