"""The encoder's choice of one block's slope, mode and indices."""

from typing import NamedTuple

import numpy as np

from patchica.codec.encoder.trellis import NEVER, Prices, Trellis, price, quantize
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.contexts import coded_rows, slope_rows
from patchica.codec.format.transform.layout import CELL, SLOPES, UNIT, Block, Plane, Rows, Tables
from patchica.codec.format.transform.reconstruction import border_size
from patchica.common.arrays import Array
from patchica.common.jit import inner

# A coefficient of t steps costs about BITS · log2(1 + CURVATURE · t²), error included.
ROUGH_BITS, ROUGH_CURVATURE = 1.6, 2.5
_HOPELESS = 1.25  # times the best rough cost


class Analysis(NamedTuple):
    """The floating-point inverses of the model's integer transforms."""

    dct: Array  # (LEVELS, 32, 32)
    filters: Array  # (modes, border + rotated, rotated): from a border and spectrum to residuals


class Draft(NamedTuple):
    """Room for the encoder's work on a block. Samples and coefficients are in steps."""

    pixels: Array  # (32, 32)
    halfway: Array  # (32, 32)
    spectra: Array  # (2, 1024 + border): the border, then the spectrum, of the plane and the guide
    residuals: Array  # (modes, rotated)
    expected: Array
    targets: Array
    squares: Array
    exponents: Array  # the same memory as integers
    symbol_bits: Array
    rough: Array
    indices: Array

    @classmethod
    def empty(cls) -> "Draft":
        expected, targets, squares = np.zeros((3, UNIT**2), np.float32)
        return cls(
            np.zeros((UNIT, UNIT), np.float32),
            np.zeros((UNIT, UNIT), np.float32),
            np.zeros((2, fixed.MAX_BORDER + UNIT**2), np.float32),
            np.zeros((fixed.MAX_LEVEL_MODES, fixed.MAX_ROTATED), np.float32),
            expected,
            targets,
            squares,
            squares.view(np.int32),
            np.zeros(2 * fixed.MAX_LEVEL_MODES),
            np.zeros(fixed.MAX_LEVEL_MODES),
            np.zeros(UNIT**2, np.int32),
        )


class Chooser(NamedTuple):
    source: Array  # the plane to be coded
    prices: Prices
    analysis: Analysis
    trellis: Trellis
    draft: Draft
    tries: Array  # (LEVELS,): how many modes are quantised in earnest; 0 rules a level out


@inner
def choose(
    chooser: Chooser,
    tables: Tables,
    plane: Plane,
    block: Block,
    y: int,
    x: int,
    level: int,
    means: tuple[int, int],
    rows: Rows,
    indices: Array,
) -> tuple[float, int, int, int]:
    """For a surveyed block, fill `indices`. Returns the cost, mode, slope and number of indices."""
    if not chooser.tries[level]:
        return NEVER, 0, 0, 0
    draft, prices = chooser.draft, chooser.prices
    length, size = (CELL << level) ** 2, border_size(tables.levels, level)
    first, bits = tables.levels[level, fixed.FIRST_MODE], tables.levels[level, fixed.MODE_BITS]
    rotated, spectrum = tables.levels[level, fixed.ROTATED], draft.spectra[0]
    _analyze(chooser, tables, plane, chooser.source, block.border, y, x, level, means[0], spectrum)
    slope, slope_bits = 0, 0.0
    if plane.chroma:
        guide = draft.spectra[1]
        _analyze(
            chooser, tables, plane, plane.guide, block.guide_border, y, x, level, means[1], guide
        )
        _price_symbols(
            prices,
            slope_rows(plane, block.surroundings, y, x, level),
            fixed.SLOPE_SYMBOL_BITS,
            draft.symbol_bits,
        )
        slope = _choose_slope(chooser, tables, first, size, rotated, length)
        slope_bits = draft.symbol_bits[SLOPES + slope]
        factor = np.float32(tables.slopes[slope] / (1 << fixed.SLOPE_BITS))
        for index in range(size + length):
            spectrum[index] -= factor * guide[index]

    _price_symbols(prices, rows, bits, draft.symbol_bits)
    for option in range(1 << bits):
        residual = draft.residuals[option, :rotated]
        _project(chooser.analysis.filters[first + option], spectrum[: size + rotated], residual)
        draft.rough[option] = _rough_bits(draft, residual) + draft.symbol_bits[(1 << bits) + option]

    best, mode, count, hope = NEVER, first, 0, NEVER
    unit = plane.step / (1 << fixed.STEP_BITS)
    for _ in range(min(chooser.tries[level], 1 << bits)):
        option = 0
        for other in range(1 << bits):
            option = other if draft.rough[other] < draft.rough[option] else option
        if draft.rough[option] > hope:
            break
        hope, draft.rough[option] = min(hope, _HOPELESS * draft.rough[option] + 2), NEVER
        _project(
            chooser.analysis.filters[first + option], spectrum[:size], draft.expected[:rotated]
        )
        for position in range(length):
            component = tables.order[first + option, position]
            draft.targets[position] = spectrum[size + component]
            if component < rotated:
                draft.targets[position] = draft.residuals[option, component]
                block.predicted[component] = min(
                    abs(unit * draft.expected[component]), fixed.MAX_COEFFICIENT
                )
        side_bits = slope_bits + draft.symbol_bits[(1 << bits) + option]
        cost, used = quantize(
            prices,
            tables,
            plane,
            block,
            chooser.trellis,
            first + option,
            draft.targets[:length],
            coded_rows(rows, level, first + option),
            best - side_bits,
            draft.indices,
        )
        if cost + side_bits < best:
            best, mode, count = cost + side_bits, first + option, used
            for position in range(count):
                indices[position] = draft.indices[position]
    return best, mode, slope, count


@inner
def _analyze(
    chooser: Chooser,
    tables: Tables,
    plane: Plane,
    samples: Array,
    border: Array,
    y: int,
    x: int,
    level: int,
    mean: int,
    spectrum: Array,
) -> None:
    """The border and then the block's DCT. Past the plane's edge, its last samples repeat."""
    side, size = CELL << level, border_size(tables.levels, level)
    pixels, halfway, dct = chooser.draft.pixels, chooser.draft.halfway, chooser.analysis.dct[level]
    scale = np.float32((1 << fixed.STEP_BITS) / plane.step)
    for index in range(size):
        spectrum[index] = scale * border[index]
    for down in range(side):
        row = samples[min(y + down, len(samples) - 1)]
        for across in range(side):
            pixels[down, across] = scale * (row[min(x + across, len(row) - 1)] - mean)
        _project(dct, pixels[down, :side], halfway[down, :side])
    for frequency in range(side):
        for down in range(side):
            chooser.draft.expected[down] = dct[down, frequency]
        _project(halfway, chooser.draft.expected[:side], pixels[frequency, :side])
    for index in range(side * side):
        place = tables.frequencies[level, index]
        spectrum[size + index] = pixels[place >> (level + 2), place & (side - 1)]


@inner
def _project(matrix: Array, vector: Array, result: Array) -> None:
    """vector @ matrix, four rows at a time."""
    for column in range(len(result)):
        result[column] = 0
    for row in range(len(vector) // 4):
        a, b, c, d = vector[4 * row], vector[4 * row + 1], vector[4 * row + 2], vector[4 * row + 3]
        p, q, r, s = matrix[4 * row], matrix[4 * row + 1], matrix[4 * row + 2], matrix[4 * row + 3]
        for column in range(len(result)):
            result[column] += a * p[column] + b * q[column] + c * r[column] + d * s[column]
    for row in range(len(vector) // 4 * 4, len(vector)):
        for column in range(len(result)):
            result[column] += vector[row] * matrix[row, column]


@inner
def _rough_bits(draft: Draft, residual: Array) -> float:
    # The bits of a float32, read as an integer, are its logarithm to within 0.09.
    for index in range(len(residual)):
        draft.squares[index] = np.float32(1) + np.float32(ROUGH_CURVATURE) * residual[index] ** 2
    total = 0
    for index in range(len(residual)):
        total += draft.exponents[index]
    return ROUGH_BITS * (total / (1 << 23) - 127 * len(residual))


@inner
def _price_symbols(prices: Prices, rows: Rows, bits: int, costs: Array) -> None:
    """The cost of each symbol goes to `costs[(1 << bits) + symbol]`."""
    costs[1] = 0
    for node in range(1, 1 << bits):
        zero, one = price(prices, rows, node)
        costs[2 * node], costs[2 * node + 1] = costs[node] + zero, costs[node] + one


@inner
def _choose_slope(
    chooser: Chooser, tables: Tables, mode: int, size: int, rotated: int, length: int
) -> int:
    """The slope with the lowest rough cost under one mode. Their prices are in `symbol_bits`."""
    draft = chooser.draft
    own, guide = draft.residuals[0, :rotated], draft.residuals[1, :rotated]
    _project(chooser.analysis.filters[mode], draft.spectra[0, : size + rotated], own)
    _project(chooser.analysis.filters[mode], draft.spectra[1, : size + rotated], guide)
    best, choice = NEVER, 0
    for slope in range(SLOPES):
        factor = np.float32(tables.slopes[slope] / (1 << fixed.SLOPE_BITS))
        for index in range(rotated):
            draft.targets[index] = own[index] - factor * guide[index]
        for index in range(rotated, length):
            draft.targets[index] = (
                draft.spectra[0, size + index] - factor * draft.spectra[1, size + index]
            )
        cost = _rough_bits(draft, draft.targets[:length]) + draft.symbol_bits[SLOPES + slope]
        if cost < best:
            best, choice = cost, slope
    return choice
