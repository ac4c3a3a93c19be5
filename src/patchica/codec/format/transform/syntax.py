"""The order of a plane's decisions. One walk reads and writes, so the two cannot disagree."""

from patchica.codec.format.rangecoder import DIRECTION, READ
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.contexts import (
    block_rows,
    coded_rows,
    coefficient_rows,
    remember,
    slope_rows,
    survey,
    under_quantizer,
)
from patchica.codec.format.transform.decisions import (
    Coder,
    code_bit,
    code_plain,
    code_symbol,
)
from patchica.codec.format.transform.layout import (
    CELL,
    CELLS_PER_UNIT,
    UNIT,
    Block,
    Plane,
    Rows,
    Tables,
)
from patchica.codec.format.transform.reconstruction import (
    border_size,
    has_top_right,
    predict,
    reconstruct,
)
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, kernel


@inner
def locate(samples: Array, cell: int) -> tuple[int, int, int]:
    """The y and x of a cell in coding order, and the highest level that starts there."""
    unit, z = divmod(cell, CELLS_PER_UNIT)
    row, column = divmod(unit, (samples.shape[1] + UNIT - 1) // UNIT)
    level = (z % 4 == 0) + (z % 16 == 0) + (z == 0)
    return (
        row * UNIT + CELL * fixed.Z_ORDER[z, 0],
        column * UNIT + CELL * fixed.Z_ORDER[z, 1],
        level,
    )


@kernel
def code_plane(coder: Coder, tables: Tables, plane: Plane, block: Block, indices: Array) -> None:
    """Code all blocks, and reconstruct them.

    A writer has its choices in the plane's cells and in `indices`, 16 for each cell in coding
    order. A reader has zeros in both, and finds the choices there afterwards.
    """
    cell = 0
    while cell < len(indices) // CELL**2:
        y, x, level = locate(plane.samples, cell)
        if y < plane.samples.shape[0] and x < plane.samples.shape[1]:
            level = _code_block(coder, tables, plane, block, y, x, level, indices[cell * CELL**2 :])
        cell += 4**level


@inner
def _code_block(
    coder: Coder,
    tables: Tables,
    plane: Plane,
    block: Block,
    y: int,
    x: int,
    level: int,
    indices: Array,
) -> int:
    """Split down from `level` to the block that starts here, code it, and return its level."""
    cell = plane.cells[y // CELL, x // CELL]
    mode, slope = cell[fixed.MODE], cell[fixed.SLOPE]
    while True:
        means = survey(tables.levels, plane, block, y, x, level, has_top_right(y, x, CELL << level))
        rows = block_rows(plane, block.surroundings, y, x, level)
        if not level or not code_bit(
            coder, rows, fixed.SPLIT, int(tables.mode_levels[mode] < level)
        ):
            break
        level -= 1
    first = tables.levels[level, fixed.FIRST_MODE]
    mode = first + code_symbol(coder, rows, tables.levels[level, fixed.MODE_BITS], mode - first)
    if plane.chroma:
        choices = slope_rows(plane, block.surroundings, y, x, level)
        slope = code_symbol(coder, choices, fixed.SLOPE_SYMBOL_BITS, slope)
    rotated, size = tables.levels[level, fixed.ROTATED], border_size(tables.levels, level)
    predict(tables.predictors[mode], rotated, size, tables.slopes[slope] * plane.chroma, block)

    length = (CELL << level) ** 2
    count = 0 if coder.registers[DIRECTION] == READ else length
    while count and not indices[count - 1]:
        count -= 1
    if code_bit(coder, coded_rows(rows, level, mode), fixed.CODED, int(count > 0)):
        count = _code_coefficients(coder, tables, plane, block, mode, indices[:length], count)
    reconstruct(tables, plane, block, y, x, mode, slope, means, indices, count)
    return level


@inner
def _code_coefficients(
    coder: Coder, tables: Tables, plane: Plane, block: Block, mode: int, indices: Array, count: int
) -> int:
    for position in range(len(indices)):
        block.magnitudes[position] = 0
    state, recent, nonzero = 0, 0, 0
    for position in range(len(indices)):
        rows, shift = coefficient_rows(tables, plane, block, mode, position, recent, nonzero)
        rows = under_quantizer(rows, tables.states[state, 2])
        magnitude = _code_magnitude(coder, rows, abs(indices[position]) >> shift) << shift
        magnitude += code_plain(coder, shift, abs(indices[position]))
        if magnitude:
            negative = code_plain(coder, 1, int(indices[position] < 0))
            indices[position] = min(magnitude, fixed.MAX_COEFFICIENT) * (1 - 2 * negative)
            nonzero += 1
            if code_bit(coder, rows, fixed.END + (magnitude > 1), int(position == count - 1)):
                return position + 1
        recent = remember(block.magnitudes, position, magnitude, recent)
        state = tables.states[state, indices[position] & 1]
    return len(indices)


@inlined
def _code_magnitude(coder: Coder, rows: Rows, magnitude: int) -> int:
    """Unary, and from 14 on an Exp-Golomb code."""
    for column in range(fixed.UNARY):
        if not code_bit(coder, rows, column, int(magnitude > column)):
            return column
    rest, exponent = max(magnitude - fixed.UNARY + 1, 0), 0
    while exponent < fixed.MAX_EXPONENT and code_plain(coder, 1, int(rest >> exponent > 1)):
        exponent += 1
    return fixed.UNARY - 1 + (1 << exponent) + code_plain(coder, exponent, rest)
