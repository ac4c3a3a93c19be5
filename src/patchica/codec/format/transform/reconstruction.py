"""From a block's border and its quantised coefficients to its samples."""

from patchica.codec.format.integers import clipped, rounded
from patchica.codec.format.transform.layout import (
    BASIS_BITS,
    CELL,
    DENSITY,
    DEPTH,
    MAGNITUDE_BITS,
    MAX_COEFFICIENT,
    MAX_INPUT,
    MAX_SAMPLE,
    MODE,
    PREDICTOR_BITS,
    REACH,
    ROTATED,
    SLOPE,
    SLOPE_BITS,
    STEP_BITS,
    UNIT,
    Z_INDEX,
    Block,
    Plane,
    Tables,
)
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner


@inner
def border_size(levels: Array, level: int) -> int:
    depth = levels[level, DEPTH]
    return depth * (depth + 2 * (CELL << level) + levels[level, REACH])


@inner
def has_top_right(y: int, x: int, side: int) -> bool:
    """Whether the block above and to the right comes before this one."""
    row, column = y % UNIT // CELL, x % UNIT // CELL
    beside = column + side // CELL
    return row == 0 or (beside < UNIT // CELL and Z_INDEX[row - 1, beside] < Z_INDEX[row, column])


@inner
def read_border(
    samples: Array, y: int, x: int, side: int, levels: Array, level: int, whole: bool, border: Array
) -> int:
    """Fill `border` with the rows above, then the columns to the left, less their mean.

    Returns the mean. Where a sample is not known, the nearest known one stands in.
    """
    depth, reach = levels[level, DEPTH], levels[level, REACH]
    bottom = samples.shape[0] - 1
    right = min(samples.shape[1] - 1, x + side - 1 + (reach if whole else 0))
    count = 0
    for row in range(y - depth, y):
        for column in range(x - depth, x + side + reach):
            if y:
                border[count] = samples[row, min(max(column, 0), right)]
            else:
                border[count] = samples[0, x - 1] if x else 0
            count += 1
    corner = border[count - side - reach]
    for column in range(x - depth, x):
        for row in range(y, y + side):
            border[count] = samples[min(row, bottom), column] if x else corner
            count += 1

    total, above = side, (depth - 1) * (depth + side + reach) + depth
    for index in range(side):
        total += border[above + index] + border[count - 1 - index]
    mean = total >> (level + 3)
    for index in range(count):
        border[index] -= mean
    return mean


@inner
def predict(predictor: Array, rotated: int, size: int, slope: int, block: Block) -> None:
    """The prediction of the rotated coefficients, from the border less the guide's share."""
    border, padded = block.mixed, (size + 15) // 16 * 16  # The predictor has zeros there.
    for index in range(size):
        border[index] = block.border[index] - rounded(slope * block.guide_border[index], SLOPE_BITS)
    for component in range(rotated):
        total, weights = 0, predictor[component]
        for index in range(padded):
            total += weights[index] * border[index]
        block.predicted[component] = _coefficient(total, PREDICTOR_BITS)


@inner
def _coefficient(total: int, bits: int) -> int:
    return clipped(rounded(total, bits), MAX_COEFFICIENT)


@inner
def reconstruct(
    tables: Tables,
    plane: Plane,
    block: Block,
    y: int,
    x: int,
    mode: int,
    slope_index: int,
    means: tuple[int, int],
    indices: Array,
    count: int,
) -> None:
    """Write the samples and cells of a block, from `predict`'s result and `count` indices."""
    level = tables.mode_levels[mode]
    side, rotated = CELL << level, tables.levels[level, ROTATED]
    values = block.values
    for component in range(rotated):
        values[component] = block.predicted[component]
    for component in range(rotated, side * side):
        values[component] = 0
    state, total, end = 0, 0, rotated
    for position in range(count):
        index = indices[position]
        if index:
            component = tables.order[mode, position]
            size = _coefficient((2 * abs(index) - tables.states[state, 2]) * plane.step, STEP_BITS)
            values[component] += size if index > 0 else -size
            total, end = total + abs(index), max(end, component + 1)
        state = tables.states[state, index & 1]
    for frequency in range(rotated):
        mixed, weights = 0, tables.bases[mode, frequency]
        for component in range(rotated):
            mixed += weights[component] * values[component]
        block.mixed[frequency] = _coefficient(mixed, BASIS_BITS)
    for frequency in range(rotated):
        values[frequency] = block.mixed[frequency]
    _inverse_dct(tables.dct[level], tables.frequencies[level, :end], level, block)

    height, width = min(side, plane.samples.shape[0] - y), min(side, plane.samples.shape[1] - x)
    slope, (mean, guide_mean) = tables.slopes[slope_index] * plane.chroma, means
    for down in range(height):
        target, guide, sums = (
            plane.samples[y + down, x:],
            plane.guide[y + down, x:],
            block.sums[down * side :],
        )
        for across in range(width):
            guided = rounded(slope * (guide[across] - guide_mean), SLOPE_BITS) if slope else 0
            target[across] = clipped(mean + guided + rounded(sums[across], BASIS_BITS), MAX_SAMPLE)

    density = min((total << MAGNITUDE_BITS) >> (2 * level + 4), MAX_INPUT)
    for row in range(y // CELL, (y + height - 1) // CELL + 1):
        for column in range(x // CELL, (x + width - 1) // CELL + 1):
            cell = plane.cells[row, column]
            cell[MODE], cell[DENSITY], cell[SLOPE] = mode, density, slope_index


@inner
def _inverse_dct(dct: Array, frequencies: Array, level: int, block: Block) -> None:
    """From `values` to `sums`, still to be rounded: along the rows, and then down the columns."""
    side, sums, rows_used = CELL << level, block.sums, 0
    for index in range(side * side):
        sums[index] = 0
    for frequency in range(len(frequencies)):
        if block.values[frequency]:
            row, column = frequencies[frequency] >> (level + 2), frequencies[frequency] & (side - 1)
            _add_multiple(sums[row * side :], block.values[frequency], dct[column], side)
            rows_used = max(rows_used, row + 1)
    for index in range(rows_used * side):
        block.halfway[index], sums[index] = _coefficient(sums[index], BASIS_BITS), 0
    for down in range(side):
        for row in range(rows_used):
            _add_multiple(sums[down * side :], dct[row, down], block.halfway[row * side :], side)


@inlined
def _add_multiple(sums: Array, factor: int, terms: Array, count: int) -> None:
    for index in range(count):
        sums[index] += factor * terms[index]
