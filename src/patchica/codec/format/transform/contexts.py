"""What is known before each decision, and which rows of logits that selects."""

from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.layout import (
    BUCKETS,
    CELL,
    DENSITY,
    DEPENDENCY_BITS,
    MAGNITUDE_BITS,
    MAX_INPUT,
    MODE,
    NO_MODE,
    SLOPE,
    SLOPES,
    STEP_BITS,
    Block,
    Plane,
    Rows,
    Strides,
    Tables,
)
from patchica.codec.format.transform.reconstruction import border_size, read_border
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, unsigned

_LARGEST_SCALE = 6 << MAGNITUDE_BITS  # Above it, a magnitude's low bits are sent plainly.


@inner
def bucket(value: int) -> int:
    return BUCKETS[unsigned(min(value, len(BUCKETS) - 1))]


@inlined
def _half_octave(value: int) -> int:
    return bucket(value) // 2


@inlined
def _octave(value: int) -> int:
    return bucket(value) // 4


@inlined
def _row(table: Strides, a: int, b: int, c: int, d: int) -> int:
    return table.start + a * table.first + b * table.second + c * table.third + d * table.fourth


@inner
def in_steps(size: int, step: int) -> int:
    return min((size << (MAGNITUDE_BITS + STEP_BITS)) // step, MAX_INPUT)


@inner
def survey(
    levels: Array, plane: Plane, block: Block, y: int, x: int, level: int, whole: bool
) -> tuple[int, int]:
    """Read the borders and the surroundings. Returns the means of the plane's and the guide's."""
    side, around = CELL << level, block.surroundings
    mean = read_border(plane.samples, y, x, side, levels, level, whole, block.border)
    guide_mean = 0
    if plane.chroma:
        guide_mean = read_border(plane.guide, y, x, side, levels, level, whole, block.guide_border)

    end, depth = border_size(levels, level), levels[level, fixed.DEPTH]
    above = end - depth * side - side - levels[level, fixed.REACH]
    top_change, left_change = 0, 0
    for index in range(1, side):
        top_change += abs(block.border[above + index] - block.border[above + index - 1])
        left_change += abs(block.border[end - index] - block.border[end - index - 1])
    left, top, guide, cells = 0, 0, 0, plane.cells
    for index in range(side // CELL):
        row, column = (
            min(y // CELL + index, len(cells) - 1),
            min(x // CELL + index, cells.shape[1] - 1),
        )
        left += cells[row, x // CELL - 1, DENSITY] if x else 0
        top += cells[y // CELL - 1, column, DENSITY] if y else 0
        guide += plane.guide_cells[row, column, DENSITY] * plane.chroma
    around[fixed.ONE] = 1 << MAGNITUDE_BITS
    around[fixed.LEFT_DENSITY], around[fixed.TOP_DENSITY] = left >> level, top >> level
    around[fixed.LEFT_ACTIVITY] = in_steps(left_change, plane.step) >> (level + 2)
    around[fixed.TOP_ACTIVITY] = in_steps(top_change, plane.step) >> (level + 2)
    around[fixed.GUIDE_DENSITY] = guide >> level
    return mean, guide_mean


@inner
def block_rows(plane: Plane, around: Array, y: int, x: int, level: int) -> Rows:
    """For a block's split flag and its mode."""
    row, column = y // CELL, x // CELL
    left = plane.cells[row, column - 1, MODE] if x else NO_MODE
    top = plane.cells[row - 1, column, MODE] if y else NO_MODE
    guide = plane.guide_cells[row, column, MODE] if plane.chroma else NO_MODE
    activities = _octave(around[fixed.LEFT_ACTIVITY]), _octave(around[fixed.TOP_ACTIVITY])
    densities = _octave(around[fixed.LEFT_DENSITY]), _octave(around[fixed.TOP_DENSITY])
    return (
        _row(fixed.BY_LEFT, level, left, 0, 0),
        _row(fixed.BY_TOP, level, top, 0, 0),
        _row(fixed.BY_ACTIVITY, level, activities[0], activities[1], 0),
        _row(fixed.BY_DENSITY, level, plane.chroma, densities[0], densities[1]),
        _row(fixed.BY_GUIDE, level, guide, 0, 0),
    )


@inner
def coded_rows(rows: Rows, level: int, mode: int) -> Rows:
    """For the flag that a block has coefficients."""
    return _row(fixed.BY_OWN, level, mode, 0, 0), rows[1], rows[2], rows[3], rows[4]


@inner
def slope_rows(plane: Plane, around: Array, y: int, x: int, level: int) -> Rows:
    row, column = y // CELL, x // CELL
    left = plane.cells[row, column - 1, SLOPE] if x else SLOPES
    top = plane.cells[row - 1, column, SLOPE] if y else SLOPES
    corner = plane.cells[row - 1, column - 1, SLOPE] if x and y else SLOPES
    return (
        _row(fixed.BY_SLOPE, 0, left, 0, 0),
        _row(fixed.BY_SLOPE, 1, top, 0, 0),
        _row(fixed.BY_SLOPE, 2, corner, 0, 0),
        _row(fixed.BY_SLOPE, 3, level, 0, 0),
        _row(fixed.BY_SLOPE, 4, _octave(around[fixed.GUIDE_DENSITY]), 0, 0),
    )


@inlined
def coefficient_rows(
    tables: Tables, plane: Plane, block: Block, mode: int, position: int, recent: int, count: int
) -> tuple[Rows, int]:
    """The rows under the first quantiser, and how many low bits are sent plainly.

    The magnitudes of a coefficient's partners predict its own, as Inki's active features predict
    the variance of others. `count` is that of the block's non-zero coefficients so far.
    """
    level, weights = tables.mode_levels[mode], tables.weights[mode, position]
    within, partners = weights[fixed.RECENT] * recent, tables.partners[mode, position]
    for index in range(fixed.PARTNERS):
        within += weights[index] * block.magnitudes[partners[index]]
    outside, component = 0, tables.order[mode, position]
    if component < tables.levels[level, fixed.ROTATED]:
        outside = weights[fixed.PREDICTED] * in_steps(abs(block.predicted[component]), plane.step)
    for index in range(fixed.INPUTS - fixed.SURROUNDINGS):
        outside += weights[fixed.SURROUNDINGS + index] * block.surroundings[index]
    within, outside, shift = within >> DEPENDENCY_BITS, outside >> DEPENDENCY_BITS, 0
    while (within + outside) >> shift >= _LARGEST_SCALE and shift < 16:
        shift += 1

    place, scale = _half_octave(2 * position), bucket((within + outside) >> shift)
    parts = _half_octave(within >> shift), _half_octave(outside >> shift)
    return (
        _row(fixed.BY_SCALE, 0, plane.chroma, min(shift, 1), scale),
        _row(fixed.BY_PARTS, level, parts[0], parts[1], 0),
        _row(fixed.BY_PLACE, mode, place, 0, 0),
        _row(fixed.BY_RECENT, level, plane.chroma, _half_octave(recent >> shift), place),
        _row(fixed.BY_COUNT, level, min(bucket(count), fixed.COUNTS - 1), place, 0),
    ), shift


@inner
def under_quantizer(rows: Rows, quantizer: int) -> Rows:
    return rows[0] + quantizer * fixed.BY_SCALE.first, rows[1], rows[2], rows[3], rows[4]


@inlined
def remember(magnitudes: Array, position: int, magnitude: int, recent: int) -> int:
    """Note a magnitude for later coefficients, and return the new running mean."""
    magnitudes[position] = min(magnitude << MAGNITUDE_BITS, MAX_INPUT)
    return recent + ((magnitudes[position] - recent) >> 3)
