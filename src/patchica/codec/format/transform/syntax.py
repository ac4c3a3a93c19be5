"""The order of a plane's decisions. The same code reads and writes, so the two cannot disagree.

Each function is given what a writer wants to say, and goes on with what the stream holds.
"""

from patchica.codec.format.rangecoder import DIRECTION, READ
from patchica.codec.format.transform import layout
from patchica.codec.format.transform.contexts import (
    block_rows,
    coded_rows,
    coefficient_rows,
    read_surroundings,
    record_magnitude,
    slope_rows,
    under_quantizer,
)
from patchica.codec.format.transform.decisions import (
    DecisionCoder,
    code_bit,
    code_plain,
    code_symbol,
)
from patchica.codec.format.transform.layout import CELL, CELLS_PER_UNIT, UNIT, Z_ORDER
from patchica.codec.format.transform.logits import CODED, END, SPLIT, UNARY, Rows
from patchica.codec.format.transform.reconstruction import has_top_right, predict, reconstruct
from patchica.codec.format.transform.workspace import Block, BlockCode, Workspace
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, kernel


@inner
def largest_block_at(cell: int, width: int) -> Block:
    """The largest block that can start at a cell, given by its number in coding order."""
    unit, z = divmod(cell, CELLS_PER_UNIT)
    row, column = divmod(unit, (width + UNIT - 1) // UNIT)
    # A block has 4^level cells, and starts at a multiple of that.
    level = (z % 4 == 0) + (z % 16 == 0) + (z == 0)
    return Block(row * UNIT + CELL * Z_ORDER[z, 0], column * UNIT + CELL * Z_ORDER[z, 1], level)


@kernel
def code_plane(coder: DecisionCoder, work: Workspace, indices: Array) -> None:
    """Code all blocks, and reconstruct them.

    A writer has its choices in the plane's cells and in `indices`, 16 for each cell in coding
    order. A reader has zeros in both, and finds the choices there afterwards.
    """
    height, width = work.plane.samples.shape
    cell = 0
    while cell < len(indices) // CELL**2:
        block = largest_block_at(cell, width)
        level = block.level
        if block.y < height and block.x < width:
            level = _code_block(coder, work, block, indices[cell * CELL**2 :])
        cell += 4**level


@inner
def _code_block(coder: DecisionCoder, work: Workspace, largest: Block, indices: Array) -> int:
    """Split `largest` down to the block in its top left corner, code that, and return its level."""
    tables, plane, buffers = work
    y, x, level = largest
    cell = plane.cells[y // CELL, x // CELL]
    mode, slope = cell[layout.MODE], cell[layout.SLOPE]
    while True:
        block = Block(y, x, level)
        means = read_surroundings(work, block, has_top_right(block))
        rows = block_rows(plane, buffers.surroundings, block)
        if level == 0 or not code_bit(coder, rows, SPLIT, int(tables.mode_levels[mode] < level)):
            break
        level -= 1

    first = tables.levels[level, layout.FIRST_MODE]
    mode = first + code_symbol(coder, rows, tables.levels[level, layout.MODE_BITS], mode - first)
    if plane.chroma:
        rows_of_slope = slope_rows(plane, buffers.surroundings, block)
        slope = code_symbol(coder, rows_of_slope, layout.SLOPE_SYMBOL_BITS, slope)
    predict(work, mode, slope)

    length = (CELL << level) ** 2
    count = 0 if coder.registers[DIRECTION] == READ else length
    while count and not indices[count - 1]:
        count -= 1
    if code_bit(coder, coded_rows(rows, level, mode), CODED, int(count > 0)):
        count = _code_coefficients(coder, work, mode, indices[:length], count)
    reconstruct(work, block, means, BlockCode(mode, slope, indices[:count]))
    return level


@inner
def _code_coefficients(
    coder: DecisionCoder, work: Workspace, mode: int, indices: Array, count: int
) -> int:
    """Code a block's first `count` indices, of which the last is not 0. Returns their number."""
    states, magnitudes = work.tables.states, work.buffers.magnitudes
    for position in range(len(indices)):
        magnitudes[position] = 0
    state, recent, nonzero = 0, 0, 0
    for position in range(len(indices)):
        rows, shift = coefficient_rows(work, mode, position, recent, nonzero)
        rows = under_quantizer(rows, states[state, layout.QUANTIZER])
        magnitude = _code_magnitude(coder, rows, abs(indices[position]) >> shift) << shift
        magnitude += code_plain(coder, shift, abs(indices[position]))
        if magnitude:
            sign = 1 - 2 * code_plain(coder, 1, int(indices[position] < 0))
            indices[position] = sign * min(magnitude, layout.MAX_COEFFICIENT)
            nonzero += 1
            if code_bit(coder, rows, END + (magnitude > 1), int(position == count - 1)):
                return position + 1
        recent = record_magnitude(magnitudes, position, magnitude, recent)
        state = states[state, indices[position] & 1]
    return len(indices)


@inlined
def _code_magnitude(coder: DecisionCoder, rows: Rows, magnitude: int) -> int:
    """In unary below UNARY, and from there on in an Exp-Golomb code of plain bits."""
    for column in range(UNARY):
        if not code_bit(coder, rows, column, int(magnitude > column)):
            return column
    rest = max(magnitude - UNARY + 1, 0)
    exponent = 0
    while exponent < layout.MAX_EXPONENT and code_plain(coder, 1, int((rest >> exponent) > 1)):
        exponent += 1
    return UNARY - 1 + (1 << exponent) + code_plain(coder, exponent, rest)
