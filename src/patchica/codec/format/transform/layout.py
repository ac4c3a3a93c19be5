"""The format's fixed sizes and limits, and the layout of a model's tables in memory.

Released files depend on all of them. Whether any was tuned, and on what data, is not recorded.
"""

import math
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array

# A block's side is CELL << level, and the largest block is a whole unit.
LEVELS = 4
CELL_BITS = 2
CELL = 1 << CELL_BITS
UNIT = CELL << (LEVELS - 1)
CELLS_ACROSS_UNIT = UNIT // CELL
CELLS_PER_UNIT = CELLS_ACROSS_UNIT**2

# What each cell records about its block.
CELL_FIELDS = 3
MODE, DENSITY, SLOPE = range(CELL_FIELDS)

# The largest model.
MAX_MODES = 128  # of all levels together
MAX_LEVEL_MODES = 64
MAX_BORDER = 256  # samples
MAX_ROTATED = 128  # A basis rotates the lowest frequencies of the DCT, and leaves the others.
MAX_STATES = 16  # of the trellis-coded quantiser

SLOPE_SYMBOL_BITS = 4
SLOPES = 1 << SLOPE_SYMBOL_BITS
NO_MODE, NO_SLOPE = MAX_MODES, SLOPES  # those of a neighbour outside the tile

# A block's surroundings are six numbers that tell how large its coefficients may be.
SURROUNDINGS = 6
ONE, LEFT_DENSITY, TOP_DENSITY, LEFT_ACTIVITY, TOP_ACTIVITY, GUIDE_DENSITY = range(SURROUNDINGS)

# A coefficient's expected magnitude is a weighted sum of these inputs: its partners' magnitudes,
# the running mean of the block's magnitudes, the size of its prediction, and the surroundings.
PARTNERS = 12
RECENT, PREDICTED, FIRST_SURROUNDING = range(PARTNERS, PARTNERS + 3)
INPUTS = FIRST_SURROUNDING + SURROUNDINGS
RECENT_DECAY_BITS = 3  # The running mean moves an eighth of the way to each new magnitude.

# The fractional bits of fixed-point numbers.
SAMPLE_BITS = 4
STEP_BITS = 8  # beyond those of a sample
BASIS_BITS = 14  # also of the DCT and the colour axes
PREDICTOR_BITS = 10
SLOPE_BITS = 6
DEPENDENCY_BITS = 10  # of the weights of an expected magnitude
MAGNITUDE_BITS = 8  # of its inputs

# Values are clipped to these, so that no stream can make a sum overflow.
MAX_SAMPLE = 1 << 22
MAX_COEFFICIENT = 1 << 28
MAX_INPUT = 1 << 24
MAX_EXPONENT = 24  # of a magnitude's Exp-Golomb code

STEP_OF_ONE_GREY_LEVEL = 1 << (SAMPLE_BITS + STEP_BITS)
MIN_STEP, MAX_STEP = 1 << 8, 1 << 28

# `predict` sums over a whole number of vector registers, so predictors end in zeros.
PREDICTOR_ALIGNMENT = 16


def _alternate_bits(number: int) -> int:
    """Bits 0, 2, 4 and so on, packed together."""
    return sum(((number >> (2 * bit)) & 1) << bit for bit in range(LEVELS - 1))


# A unit's cells are coded in Z (Morton) order. These give the row and column of each in turn,
# and the turn of the cell at each row and column.
Z_ORDER = np.array([(_alternate_bits(z >> 1), _alternate_bits(z)) for z in range(CELLS_PER_UNIT)])
Z_INDEX = np.argsort(Z_ORDER @ [CELLS_ACROSS_UNIT, 1]).reshape(CELLS_ACROSS_UNIT, -1)

# The columns of `Tables.levels`. A border is DEPTH samples thick, and its top part goes on for
# REACH samples past the block's right edge.
FIRST_MODE, MODE_BITS, ROTATED, DEPTH, REACH = range(5)

# The columns of `Tables.states` are the next state after an even index, that after an odd one, and
QUANTIZER = 2


class Tables(NamedTuple):
    """A model's arrays, padded to one shape for all levels, and with the modes numbered through."""

    levels: Array  # (LEVELS, 5)
    mode_levels: Array  # (MAX_MODES,): the level of each mode
    dct: Array  # (LEVELS, 32, 32), a cosine in each row
    frequencies: Array  # (LEVELS, 1024): the place of each in the DCT, as row · side + column
    bases: Array  # (modes, rotated, rotated): from components to frequencies
    predictors: Array  # (modes, rotated, border): from the border to components
    order: Array  # (modes, 1024): the component at each position of the coding order
    partners: Array  # (modes, 1024, PARTNERS), as positions
    weights: Array  # (modes, 1024, INPUTS)
    states: Array  # (states, 3)
    slopes: Array  # (SLOPES,)


def empty_cells(planes: int, height: int, width: int) -> Array:
    shape = (planes, math.ceil(height / CELL), math.ceil(width / CELL), CELL_FIELDS)
    return np.zeros(shape, np.int32)
