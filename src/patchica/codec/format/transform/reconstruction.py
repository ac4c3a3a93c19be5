"""From a block's border and its quantised coefficients to its samples."""

from patchica.codec.format.integers import clipped, rounded
from patchica.codec.format.transform.layout import (
    BASIS_BITS,
    CELL,
    CELL_BITS,
    CELLS_ACROSS_UNIT,
    DENSITY,
    DEPTH,
    MAGNITUDE_BITS,
    MAX_COEFFICIENT,
    MAX_INPUT,
    MAX_SAMPLE,
    MODE,
    PREDICTOR_ALIGNMENT,
    PREDICTOR_BITS,
    QUANTIZER,
    REACH,
    ROTATED,
    SLOPE,
    SLOPE_BITS,
    STEP_BITS,
    UNIT,
    Z_INDEX,
)
from patchica.codec.format.transform.workspace import (
    Block,
    BlockBuffers,
    BlockCode,
    BorderMeans,
    Workspace,
)
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner


@inner
def border_size(levels: Array, level: int) -> int:
    depth = levels[level, DEPTH]
    return depth * (depth + 2 * (CELL << level) + levels[level, REACH])


@inner
def has_top_right(block: Block) -> bool:
    """Whether the block above and to the right comes before this one."""
    row, column = (block.y % UNIT) // CELL, (block.x % UNIT) // CELL
    if row == 0:
        return True
    beside = column + (1 << block.level)
    return beside < CELLS_ACROSS_UNIT and Z_INDEX[row - 1, beside] < Z_INDEX[row, column]


@inner
def read_border(
    samples: Array, levels: Array, block: Block, top_right_known: bool, border: Array
) -> int:
    """Fill `border` with the rows above, then the columns to the left, less their mean.

    Returns the mean, which is that of the samples that touch the block. Where a sample is not
    known, the nearest known one stands in.
    """
    y, x, level = block
    side, depth, reach = CELL << level, levels[level, DEPTH], levels[level, REACH]
    bottom = samples.shape[0] - 1
    right = min(samples.shape[1] - 1, x + side - 1 + (reach if top_right_known else 0))
    count = 0
    for row in range(y - depth, y):
        for column in range(x - depth, x + side + reach):
            if y:
                border[count] = samples[row, min(max(column, 0), right)]
            else:
                border[count] = samples[0, x - 1] if x else 0
            count += 1
    above = count - side - reach  # where the sample above the block's first one went
    corner = border[above]
    for column in range(x - depth, x):
        for row in range(y, y + side):
            border[count] = samples[min(row, bottom), column] if x else corner
            count += 1

    total = side  # Half the divisor, to round to the nearest.
    for index in range(side):
        total += border[above + index] + border[count - 1 - index]
    mean = total >> (level + CELL_BITS + 1)
    for index in range(count):
        border[index] -= mean
    return mean


@inner
def predict(work: Workspace, mode: int, slope_number: int) -> None:
    """Fill the buffer `predicted`, from the border less the guide's share of it."""
    tables, plane, buffers = work
    level = tables.mode_levels[mode]
    slope = tables.slopes[slope_number] * plane.chroma
    size, border = border_size(tables.levels, level), buffers.spare
    for index in range(size):
        guided = rounded(slope * buffers.guide_border[index], SLOPE_BITS)
        border[index] = buffers.border[index] - guided
    padded = (size + PREDICTOR_ALIGNMENT - 1) // PREDICTOR_ALIGNMENT * PREDICTOR_ALIGNMENT
    for component in range(tables.levels[level, ROTATED]):
        weights = tables.predictors[mode, component]
        total = 0
        for index in range(padded):
            total += weights[index] * border[index]
        buffers.predicted[component] = _coefficient(total, PREDICTOR_BITS)


@inner
def _coefficient(total: int, bits: int) -> int:
    return clipped(rounded(total, bits), MAX_COEFFICIENT)


@inner
def reconstruct(work: Workspace, block: Block, means: BorderMeans, code: BlockCode) -> None:
    """Write the samples and cells of a block, once `predict` has run."""
    tables, plane, buffers = work
    y, x, level = block
    mode, slope_number, indices = code
    side, rotated = CELL << level, tables.levels[level, ROTATED]

    # Each component is its prediction plus its dequantised index.
    values = buffers.values
    for component in range(rotated):
        values[component] = buffers.predicted[component]
    for component in range(rotated, side * side):
        values[component] = 0
    state, total_magnitude = 0, 0
    used = rotated  # All later values are 0.
    for position in range(len(indices)):
        index = indices[position]
        if index:
            component = tables.order[mode, position]
            steps = 2 * abs(index) - tables.states[state, QUANTIZER]
            size = _coefficient(steps * plane.step, STEP_BITS)
            values[component] += size if index > 0 else -size
            total_magnitude += abs(index)
            used = max(used, component + 1)
        state = tables.states[state, index & 1]

    # The basis turns the first components into frequencies. The others are frequencies already.
    for frequency in range(rotated):
        weights = tables.bases[mode, frequency]
        total = 0
        for component in range(rotated):
            total += weights[component] * values[component]
        buffers.spare[frequency] = _coefficient(total, BASIS_BITS)
    for frequency in range(rotated):
        values[frequency] = buffers.spare[frequency]
    _inverse_dct(tables.dct[level], tables.frequencies[level, :used], level, buffers)

    height, width = min(side, plane.samples.shape[0] - y), min(side, plane.samples.shape[1] - x)
    slope = tables.slopes[slope_number] * plane.chroma
    for down in range(height):
        samples, guide = plane.samples[y + down, x:], plane.guide[y + down, x:]
        sums = buffers.sums[down * side :]
        for across in range(width):
            guided = rounded(slope * (guide[across] - means.guide), SLOPE_BITS) if slope else 0
            sample = means.own + guided + rounded(sums[across], BASIS_BITS)
            samples[across] = clipped(sample, MAX_SAMPLE)

    area_bits = 2 * (level + CELL_BITS)
    density = min((total_magnitude << MAGNITUDE_BITS) >> area_bits, MAX_INPUT)
    for row in range(y // CELL, (y + height - 1) // CELL + 1):
        for column in range(x // CELL, (x + width - 1) // CELL + 1):
            cell = plane.cells[row, column]
            cell[MODE], cell[DENSITY], cell[SLOPE] = mode, density, slope_number


@inner
def _inverse_dct(dct: Array, frequencies: Array, level: int, buffers: BlockBuffers) -> None:
    """From `values` to `sums`, still to be rounded: along the rows, and then down the columns."""
    side, side_bits = CELL << level, level + CELL_BITS
    values, halfway, sums = buffers.values, buffers.halfway, buffers.sums
    for index in range(side * side):
        sums[index] = 0
    rows_used = 0
    for frequency in range(len(frequencies)):
        if values[frequency]:
            row, column = frequencies[frequency] >> side_bits, frequencies[frequency] & (side - 1)
            _add_multiple(sums[row * side :], values[frequency], dct[column], side)
            rows_used = max(rows_used, row + 1)
    for index in range(rows_used * side):
        halfway[index] = _coefficient(sums[index], BASIS_BITS)
        sums[index] = 0
    for down in range(side):
        for row in range(rows_used):
            _add_multiple(sums[down * side :], dct[row, down], halfway[row * side :], side)


@inlined
def _add_multiple(sums: Array, factor: int, terms: Array, count: int) -> None:
    for index in range(count):
        sums[index] += factor * terms[index]
