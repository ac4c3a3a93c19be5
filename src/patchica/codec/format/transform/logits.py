"""The tables of logits, from which each binary decision gets its probability.

What is known before a decision selects a row in each of five tables, and the kind of decision
selects the column. The sum of those five entries is its logit. The tables lie one after another
in one array, so a row is given as the offset at which it starts.
"""

import math
from typing import NamedTuple

import numpy as np

from patchica.codec.format.transform.layout import (
    LEVELS,
    MAX_LEVEL_MODES,
    MAX_MODES,
    NO_MODE,
    NO_SLOPE,
    SLOPES,
)

ROWS_PER_DECISION = 5
Rows = tuple[int, int, int, int, int]

# The fractional bits of a logit while coding, of one in a model, and of the rate of adaptation.
LOGIT_BITS, STORED_LOGIT_BITS, RATE_BITS = 16, 8, 12
MAX_LOGIT = 1 << 22
MAX_STORED_LOGIT = MAX_LOGIT >> (LOGIT_BITS - STORED_LOGIT_BITS)

# A model's `squash` is the logistic function, tabulated for logits from −12 to 12.
SQUASH_BITS = 7
SQUASH_SIZE = 24 << SQUASH_BITS

# A coefficient's first columns code its magnitude in unary. The next two say whether it is the
# block's last, after a magnitude of 1 and after a larger one.
UNARY = 14
END = UNARY
_COEFFICIENT_COLUMNS = END + 2

# A block's first columns code its mode. The next two say whether it is split in four, and whether
# it has any coefficients.
SPLIT, CODED = MAX_LEVEL_MODES, MAX_LEVEL_MODES + 1
_BLOCK_COLUMNS = CODED + 1


def _quarter_octave(value: int) -> int:
    """A logarithmic scale on which the three highest bits count. It is exact below 8."""
    dropped_bits = max(value.bit_length() - 3, 0)
    return 4 * dropped_bits + (value >> dropped_bits)


BUCKETS = np.array([_quarter_octave(value) for value in range(1 << 12)], np.int32)
QUARTER_OCTAVES = int(BUCKETS[-1]) + 1
HALF_OCTAVES, OCTAVES = QUARTER_OCTAVES // 2, QUARTER_OCTAVES // 4
PLACES = 20  # buckets of a coefficient's position in its block
COUNTS = 20  # buckets of the number of non-zero coefficients before it

# The last axis is the column. `contexts` shows what selects along the others.
_SHAPES = {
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
    "slope": (ROWS_PER_DECISION, NO_SLOPE + 1, SLOPES),
}
LOGITS = sum(math.prod(shape) for shape in _SHAPES.values())


class Strides(NamedTuple):
    """Where a table starts among the logits, and the stride of each axis before the column."""

    start: int
    first: int
    second: int
    third: int = 0
    fourth: int = 0


def _all_strides() -> dict[str, Strides]:
    strides, start = {}, 0
    for name, shape in _SHAPES.items():
        strides[name] = Strides(start, *(math.prod(shape[axis:]) for axis in range(1, len(shape))))
        start += math.prod(shape)
    return strides


# Compiled code can read a global tuple, but not a dict.
_STRIDES = _all_strides()
BY_SCALE = _STRIDES["scale"]
BY_PARTS = _STRIDES["parts"]
BY_PLACE = _STRIDES["place"]
BY_RECENT = _STRIDES["recent"]
BY_COUNT = _STRIDES["count"]
BY_LEFT = _STRIDES["left"]
BY_TOP = _STRIDES["top"]
BY_ACTIVITY = _STRIDES["activity"]
BY_DENSITY = _STRIDES["density"]
BY_GUIDE = _STRIDES["guide"]
BY_OWN = _STRIDES["own"]
BY_SLOPE = _STRIDES["slope"]
