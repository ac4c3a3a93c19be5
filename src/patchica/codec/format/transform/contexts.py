"""What is known before each decision, and which rows of logits that selects."""

from patchica.codec.format.transform import layout, logits
from patchica.codec.format.transform.layout import (
    CELL,
    CELL_BITS,
    DENSITY,
    DEPENDENCY_BITS,
    MAGNITUDE_BITS,
    MAX_INPUT,
    MODE,
    NO_MODE,
    NO_SLOPE,
    SLOPE,
    STEP_BITS,
)
from patchica.codec.format.transform.logits import BUCKETS, Rows, Strides
from patchica.codec.format.transform.reconstruction import border_size, read_border
from patchica.codec.format.transform.workspace import Block, BorderMeans, TilePlane, Workspace
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, unsigned

# From an expected magnitude of 6 on, low bits bypass the model, so that the unary code stays short.
# The format fixes both numbers; the data behind them is not recorded.
_LARGEST_SCALE = 6 << MAGNITUDE_BITS
_MAX_PLAIN_BITS = 16


@inner
def bucket(value: int) -> int:
    """The value's quarter octave."""
    return BUCKETS[unsigned(min(value, len(BUCKETS) - 1))]


@inlined
def _half_octave(value: int) -> int:
    return bucket(value) // 2


@inlined
def _octave(value: int) -> int:
    return bucket(value) // 4


@inlined
def _row(table: Strides, a: int, b: int, c: int, d: int) -> int:
    """The offset of `table[a, b, c, d]`. Give 0 for the axes that a table lacks."""
    return table.start + a * table.first + b * table.second + c * table.third + d * table.fourth


@inner
def _in_steps(size: int, step: int) -> int:
    return min((size << (MAGNITUDE_BITS + STEP_BITS)) // step, MAX_INPUT)


@inner
def read_surroundings(work: Workspace, block: Block, top_right_known: bool) -> BorderMeans:
    """Fill the buffers `border`, `guide_border` and `surroundings`."""
    tables, plane, buffers = work
    y, x, level = block
    side = CELL << level
    levels, border, cells = tables.levels, buffers.border, plane.cells
    mean = read_border(plane.samples, levels, block, top_right_known, border)
    guide_mean = 0
    if plane.chroma:
        guide_mean = read_border(plane.guide, levels, block, top_right_known, buffers.guide_border)

    # The border ends with the column next to the block, and `above` starts the row next to it.
    end = border_size(levels, level)
    above = end - levels[level, layout.DEPTH] * side - side - levels[level, layout.REACH]
    top_change, left_change = 0, 0
    for index in range(1, side):
        top_change += abs(border[above + index] - border[above + index - 1])
        left_change += abs(border[end - index] - border[end - index - 1])

    left, top, guide = 0, 0, 0
    for index in range(side // CELL):
        row = min(y // CELL + index, cells.shape[0] - 1)
        column = min(x // CELL + index, cells.shape[1] - 1)
        left += cells[row, x // CELL - 1, DENSITY] if x else 0
        top += cells[y // CELL - 1, column, DENSITY] if y else 0
        guide += plane.guide_cells[row, column, DENSITY] * plane.chroma

    # The shifts turn sums into means: a side has 2^level cells.
    surroundings, side_bits = buffers.surroundings, level + CELL_BITS
    surroundings[layout.ONE] = 1 << MAGNITUDE_BITS
    surroundings[layout.LEFT_DENSITY] = left >> level
    surroundings[layout.TOP_DENSITY] = top >> level
    surroundings[layout.LEFT_ACTIVITY] = _in_steps(left_change, plane.step) >> side_bits
    surroundings[layout.TOP_ACTIVITY] = _in_steps(top_change, plane.step) >> side_bits
    surroundings[layout.GUIDE_DENSITY] = guide >> level
    return BorderMeans(mean, guide_mean)


@inner
def block_rows(plane: TilePlane, surroundings: Array, block: Block) -> Rows:
    """For a block's split flag and its mode."""
    y, x, level = block
    row, column = y // CELL, x // CELL
    left_mode = plane.cells[row, column - 1, MODE] if x else NO_MODE
    top_mode = plane.cells[row - 1, column, MODE] if y else NO_MODE
    guide_mode = plane.guide_cells[row, column, MODE] if plane.chroma else NO_MODE
    left_activity = _octave(surroundings[layout.LEFT_ACTIVITY])
    top_activity = _octave(surroundings[layout.TOP_ACTIVITY])
    left_density = _octave(surroundings[layout.LEFT_DENSITY])
    top_density = _octave(surroundings[layout.TOP_DENSITY])
    return (
        _row(logits.BY_LEFT, level, left_mode, 0, 0),
        _row(logits.BY_TOP, level, top_mode, 0, 0),
        _row(logits.BY_ACTIVITY, level, left_activity, top_activity, 0),
        _row(logits.BY_DENSITY, level, plane.chroma, left_density, top_density),
        _row(logits.BY_GUIDE, level, guide_mode, 0, 0),
    )


@inner
def coded_rows(rows: Rows, level: int, mode: int) -> Rows:
    """For the flag that a block has coefficients: `block_rows`, with its own mode for the left."""
    return _row(logits.BY_OWN, level, mode, 0, 0), rows[1], rows[2], rows[3], rows[4]


@inner
def slope_rows(plane: TilePlane, surroundings: Array, block: Block) -> Rows:
    y, x, level = block
    row, column = y // CELL, x // CELL
    left = plane.cells[row, column - 1, SLOPE] if x else NO_SLOPE
    top = plane.cells[row - 1, column, SLOPE] if y else NO_SLOPE
    corner = plane.cells[row - 1, column - 1, SLOPE] if x and y else NO_SLOPE
    return (
        _row(logits.BY_SLOPE, 0, left, 0, 0),
        _row(logits.BY_SLOPE, 1, top, 0, 0),
        _row(logits.BY_SLOPE, 2, corner, 0, 0),
        _row(logits.BY_SLOPE, 3, level, 0, 0),
        _row(logits.BY_SLOPE, 4, _octave(surroundings[layout.GUIDE_DENSITY]), 0, 0),
    )


@inlined
def coefficient_rows(
    work: Workspace, mode: int, position: int, recent: int, nonzero: int
) -> tuple[Rows, int]:
    """The rows under the first quantiser, and how many low bits of the magnitude are plain.

    The magnitudes of a coefficient's partners predict its own, as Inki's active features predict
    the variance of others. `recent` is the running mean of the block's magnitudes so far, and
    `nonzero` counts those above 0.
    """
    tables, plane, buffers = work
    level = tables.mode_levels[mode]
    weights, partners = tables.weights[mode, position], tables.partners[mode, position]

    # The expected magnitude has a part from inside the block, and one from outside it.
    inside = weights[layout.RECENT] * recent
    for index in range(layout.PARTNERS):
        inside += weights[index] * buffers.magnitudes[partners[index]]
    inside >>= DEPENDENCY_BITS
    outside = 0
    component = tables.order[mode, position]
    if component < tables.levels[level, layout.ROTATED]:
        predicted = _in_steps(abs(buffers.predicted[component]), plane.step)
        outside = weights[layout.PREDICTED] * predicted
    for index in range(layout.SURROUNDINGS):
        outside += weights[layout.FIRST_SURROUNDING + index] * buffers.surroundings[index]
    outside >>= DEPENDENCY_BITS

    expected = inside + outside
    shift = 0
    while (expected >> shift) >= _LARGEST_SCALE and shift < _MAX_PLAIN_BITS:
        shift += 1
    place = _half_octave(2 * position)
    return (
        _row(logits.BY_SCALE, 0, plane.chroma, min(shift, 1), bucket(expected >> shift)),
        _row(
            logits.BY_PARTS, level, _half_octave(inside >> shift), _half_octave(outside >> shift), 0
        ),
        _row(logits.BY_PLACE, mode, place, 0, 0),
        _row(logits.BY_RECENT, level, plane.chroma, _half_octave(recent >> shift), place),
        _row(logits.BY_COUNT, level, min(bucket(nonzero), logits.COUNTS - 1), place, 0),
    ), shift


@inner
def under_quantizer(rows: Rows, quantizer: int) -> Rows:
    """`coefficient_rows` for quantiser 0 or 1, which is the first axis of the table `scale`."""
    return rows[0] + quantizer * logits.BY_SCALE.first, rows[1], rows[2], rows[3], rows[4]


@inlined
def record_magnitude(magnitudes: Array, position: int, magnitude: int, recent: int) -> int:
    """Keep a magnitude for later coefficients, and return the new running mean."""
    magnitudes[position] = min(magnitude << MAGNITUDE_BITS, MAX_INPUT)
    return recent + ((magnitudes[position] - recent) >> layout.RECENT_DECAY_BITS)
