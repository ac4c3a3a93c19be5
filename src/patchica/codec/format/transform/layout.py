"""The format's fixed sizes, and the arrays that the loops share."""

import math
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
SLOPE_SYMBOL_BITS = 4
SLOPES = 1 << SLOPE_SYMBOL_BITS

# A coefficient's expected magnitude is a weighted sum of these inputs.
PARTNERS = 12
RECENT, PREDICTED, SURROUNDINGS = range(PARTNERS, PARTNERS + 3)
ONE, LEFT_DENSITY, TOP_DENSITY, LEFT_ACTIVITY, TOP_ACTIVITY, GUIDE_DENSITY = range(6)
INPUTS = SURROUNDINGS + 6

# Fractional bits.
SAMPLE_BITS = 4
STEP_BITS = 8  # beyond those of a sample
BASIS_BITS, PREDICTOR_BITS, SLOPE_BITS = 14, 10, 6
DEPENDENCY_BITS, MAGNITUDE_BITS = 10, 8
LOGIT_BITS, RATE_BITS = 16, 12
SQUASH_SIZE, SQUASH_BITS = 3072, 7  # a table over logits from −12 to 12

MAX_SAMPLE, MAX_COEFFICIENT, MAX_INPUT, MAX_LOGIT = 1 << 22, 1 << 28, 1 << 24, 1 << 22
MAX_EXPONENT = 24

STEP_OF_ONE_LEVEL = 1 << (SAMPLE_BITS + STEP_BITS)
MIN_STEP, MAX_STEP = 1 << 8, 1 << 28

UNARY = 14  # A coefficient's first columns code its magnitude,
END = UNARY  # and the next two whether it is the last.
MAX_LEVEL_MODES = 64  # A block's first columns code its mode,
SPLIT, CODED = MAX_LEVEL_MODES, MAX_LEVEL_MODES + 1  # and the next two are its flags.

# Quarter octaves.
BUCKETS = np.array(
    [v if v < 8 else 4 * (v.bit_length() - 3) + (v >> (v.bit_length() - 3)) for v in range(4096)],
    np.int32,
)
QUARTER_OCTAVES = int(BUCKETS[-1]) + 1
HALF_OCTAVES, OCTAVES = QUARTER_OCTAVES // 2, QUARTER_OCTAVES // 4
PLACES = COUNTS = 20  # buckets of a coefficient's position, and of the number before it

# The tables of logits. A decision adds one entry of each of five rows. The last axis is the column.
_COEFFICIENT_COLUMNS, _BLOCK_COLUMNS = END + 2, CODED + 1
TABLES = {
    "scale": (2, 2, 2, QUARTER_OCTAVES, _COEFFICIENT_COLUMNS),
    "parts": (LEVELS, HALF_OCTAVES, HALF_OCTAVES, _COEFFICIENT_COLUMNS),
    "place": (MAX_MODES, PLACES, _COEFFICIENT_COLUMNS),
    "recent": (LEVELS, 2, HALF_OCTAVES, PLACES, _COEFFICIENT_COLUMNS),
    "count": (LEVELS, COUNTS, PLACES, _COEFFICIENT_COLUMNS),
    "left": (LEVELS, NO_MODE + 1, _BLOCK_COLUMNS),
    "top": (LEVELS, NO_MODE + 1, _BLOCK_COLUMNS),
    "activity": (LEVELS, OCTAVES, OCTAVES, _BLOCK_COLUMNS),
    "density": (LEVELS, 2, OCTAVES, OCTAVES, _BLOCK_COLUMNS),
    "guide": (LEVELS, NO_MODE + 1, _BLOCK_COLUMNS),
    "own": (LEVELS, NO_MODE + 1, _BLOCK_COLUMNS),
    "slope": (5, SLOPES + 1, SLOPES),
}
LOGITS = sum(math.prod(shape) for shape in TABLES.values())


class Strides(NamedTuple):
    """Where a table starts among the logits, and the stride of each axis before the column."""

    start: int
    first: int
    second: int
    third: int = 0
    fourth: int = 0


def _strides(name: str) -> Strides:
    earlier, shape = list(TABLES.values())[: list(TABLES).index(name)], TABLES[name]
    strides = (math.prod(shape[axis:]) for axis in range(1, len(shape)))
    return Strides(sum(map(math.prod, earlier)), *strides)


BY_SCALE = _strides("scale")
BY_PARTS = _strides("parts")
BY_PLACE = _strides("place")
BY_RECENT = _strides("recent")
BY_COUNT = _strides("count")
BY_LEFT = _strides("left")
BY_TOP = _strides("top")
BY_ACTIVITY = _strides("activity")
BY_DENSITY = _strides("density")
BY_GUIDE = _strides("guide")
BY_OWN = _strides("own")
BY_SLOPE = _strides("slope")

Rows = tuple[int, int, int, int, int]

# The row and column of each of a unit's cells, in Z order.
Z_ORDER = np.array(
    [
        [sum(((z >> (2 * bit + axis)) & 1) << bit for bit in range(3)) for axis in (1, 0)]
        for z in range(CELLS_PER_UNIT)
    ]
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
