"""The format's fixed sizes, and the arrays that the loops share."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array

# A plane is cut into units of 32×32 samples. A block of level 0 to 3 has a side of 4 << level,
# and what is known about blocks is kept for each cell of 4×4.
LEVELS, CELL, UNIT = 4, 4, 32
CELLS_PER_UNIT = (UNIT // CELL) ** 2
MODE, DENSITY, SLOPE = range(3)  # the facts about a cell

MAX_MODES, MAX_BORDER, MAX_ROTATED, MAX_STATES = 128, 256, 128, 16
NO_MODE = MAX_MODES
SLOPE_BITS = 4
SLOPES = 1 << SLOPE_BITS

# A coefficient's expected magnitude is a weighted sum of these inputs.
PARTNERS = 12
RECENT, PREDICTED, SURROUNDINGS = range(PARTNERS, PARTNERS + 3)
ONE, LEFT_DENSITY, TOP_DENSITY, LEFT_ACTIVITY, TOP_ACTIVITY, GUIDE_DENSITY = range(6)
INPUTS = SURROUNDINGS + 6

# Fractional bits.
SAMPLE_BITS = 4
STEP_BITS = 8  # beyond those of a sample
BASIS_BITS, WEIGHT_BITS, SLOPE_FRACTION, MAGNITUDE_BITS = 14, 10, 6, 8
PROBABILITY_BITS, LOGIT_BITS = 15, 16
SQUASH_SIZE, SQUASH_BITS = 3072, 7  # a table over logits from −12 to 12

MAX_SAMPLE, MAX_COEFFICIENT, MAX_INPUT, MAX_LOGIT = 1 << 22, 1 << 28, 1 << 24, 1 << 22
MAX_EXPONENT = 24

# The tables of logits. A decision adds one entry of each of five rows. The last axis is the column.
TABLES = {
    "scale": (2, 2, 2, 44, 16),
    "parts": (LEVELS, 22, 22, 16),
    "place": (MAX_MODES, 20, 16),
    "recent": (LEVELS, 2, 22, 20, 16),
    "count": (LEVELS, 20, 20, 16),
    "left": (LEVELS, MAX_MODES + 1, 66),
    "top": (LEVELS, MAX_MODES + 1, 66),
    "activity": (LEVELS, 11, 11, 66),
    "density": (LEVELS, 2, 11, 11, 66),
    "guide": (LEVELS, MAX_MODES + 1, 66),
    "own": (LEVELS, MAX_MODES + 1, 66),
    "slope": (5, SLOPES + 1, SLOPES),
}
*_STARTS, LOGITS = accumulate((math.prod(shape) for shape in TABLES.values()), initial=0)
BY_SCALE, BY_PARTS, BY_PLACE, BY_RECENT, BY_COUNT, BY_LEFT, BY_TOP, *_ = _STARTS
*_, BY_ACTIVITY, BY_DENSITY, BY_GUIDE, BY_OWN, BY_SLOPE = _STARTS
UNARY, END = 14, 14  # Columns 0 to 13 code a magnitude, and 14 and 15 whether it is the last.
SPLIT, CODED = 64, 65  # Columns 1 to 63 code a mode.

Rows = tuple[int, int, int, int, int]

# Quarter octaves, from 0 to 43.
BUCKETS = np.array(
    [v if v < 8 else 4 * (v.bit_length() - 3) + (v >> v.bit_length() - 3) for v in range(4096)],
    np.int32,
)

# The row and column of each of a unit's cells, in Z order.
Z_ORDER = np.array(
    [[sum((z >> 2 * b + axis & 1) << b for b in range(3)) for axis in (1, 0)] for z in range(64)]
)
Z_INDEX = np.argsort(Z_ORDER @ [8, 1]).reshape(8, 8)

FIRST_MODE, MODE_BITS, ROTATED, DEPTH, REACH = range(5)  # the facts about a level


class Tables(NamedTuple):
    """A model's arrays, padded to one shape for all levels, and with the modes numbered through."""

    levels: Array  # (LEVELS, 5)
    mode_levels: Array  # (MAX_MODES + 1,)
    dct: Array  # (LEVELS, 32, 32)
    frequencies: Array  # (LEVELS, 1024)
    bases: Array  # (modes, rotated, rotated)
    predictors: Array  # (modes, rotated, border)
    order: Array  # (modes, 1024)
    partners: Array  # (modes, 1024, PARTNERS)
    weights: Array  # (modes, 1024, INPUTS)
    states: Array  # (states, 3): the next one for each parity, and the quantiser
    slopes: Array  # (SLOPES,)


class Plane(NamedTuple):
    """One plane of a tile. For the first, the guide is the plane itself and is never used."""

    samples: Array  # (h, w)
    cells: Array  # (h / 4, w / 4, 3), rounded up
    guide: Array
    guide_cells: Array
    chroma: int
    step: int


class Block(NamedTuple):
    """Room for the block at hand."""

    border: Array
    guide_border: Array
    surroundings: Array
    predicted: Array
    magnitudes: Array
    values: Array
    mixed: Array
    halfway: Array
    sums: Array

    @classmethod
    def empty(cls) -> "Block":
        # Products of 32-bit numbers vectorise, and only their sums need 64 bits.
        kinds = [np.int64 if name == "sums" else np.int32 for name in cls._fields]
        return cls._make(np.zeros(UNIT * UNIT, kind) for kind in kinds)
