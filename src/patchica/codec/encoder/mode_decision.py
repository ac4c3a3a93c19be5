"""The encoder's choice of one block's slope, mode and indices.

Every mode gets a rough cost from the residual that it leaves. Only the most promising ones go
through the trellis, which gives their true cost.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.encoder.trellis import INFINITE_COST, Prices, Residual, Trellis, price, quantize
from patchica.codec.format.transform import layout
from patchica.codec.format.transform.contexts import (
    block_rows,
    coded_rows,
    read_surroundings,
    slope_rows,
)
from patchica.codec.format.transform.layout import CELL, CELL_BITS, SLOPES, UNIT, Tables
from patchica.codec.format.transform.logits import Rows
from patchica.codec.format.transform.reconstruction import border_size, has_top_right
from patchica.codec.format.transform.workspace import Block, Workspace
from patchica.common.arrays import Array
from patchica.common.jit import inner

# The data on which these four were tuned is not recorded.
# A coefficient of t steps costs about ROUGH_BITS · log2(1 + ROUGH_CURVATURE · t²), error included.
ROUGH_BITS, ROUGH_CURVATURE = 1.6, 2.5
# A mode is not tried if its rough cost exceeds the best by this factor and these bits.
_CUTOFF_FACTOR, _CUTOFF_BITS = 1.25, 2

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127  # of a float32


class ForwardTransforms(NamedTuple):
    """The floating-point inverses of the decoder's integer transforms."""

    dct: Array  # (LEVELS, 32, 32)
    filters: Array  # (modes, border + rotated, rotated): from a border and spectrum to residuals


class SearchBuffers(NamedTuple):
    """Scratch space for the encoder's work on a block. Samples and coefficients are in steps."""

    square: Array  # (32, 32): the block's samples, and then their DCT
    halfway: Array  # (32, 32): between the two passes of the DCT
    spectra: Array  # (2, border + 1024): the border, then the spectrum, of the plane and the guide
    residuals: Array  # (modes, rotated): the components that each mode's prediction leaves
    spare: Array  # for use within a few lines
    coefficients: Array  # the whole residual under one mode or slope
    energies: Array  # for `_rough_cost`
    energy_bits: Array  # the same memory, as integers
    symbol_costs: Array  # as `_price_symbols` leaves them
    rough_costs: Array  # of each mode
    indices: Array  # under the mode that is being tried

    @classmethod
    def empty(cls) -> "SearchBuffers":
        spare, coefficients, energies = np.zeros((3, UNIT**2), np.float32)
        return cls(
            square=np.zeros((UNIT, UNIT), np.float32),
            halfway=np.zeros((UNIT, UNIT), np.float32),
            spectra=np.zeros((2, layout.MAX_BORDER + UNIT**2), np.float32),
            residuals=np.zeros((layout.MAX_LEVEL_MODES, layout.MAX_ROTATED), np.float32),
            spare=spare,
            coefficients=coefficients,
            energies=energies,
            energy_bits=energies.view(np.int32),
            symbol_costs=np.zeros(2 * layout.MAX_LEVEL_MODES),
            rough_costs=np.zeros(layout.MAX_LEVEL_MODES),
            indices=np.zeros(UNIT**2, np.int32),
        )


class PlaneSearch(NamedTuple):
    """What the encoder needs for a plane, beside the decoder's `Workspace`."""

    source: Array  # the samples to be coded
    prices: Prices
    forward: ForwardTransforms
    trellis: Trellis
    buffers: SearchBuffers
    modes_tried: Array  # (LEVELS,), as in `Effort`


class BlockChoice(NamedTuple):
    """The best way to code a block in one piece."""

    cost: float  # without that of the split flag
    mode: int
    slope: int
    length: int  # the number of indices
    rows: Rows  # its `block_rows`, which price the split flag


class _Input(NamedTuple):
    """A plane that a block is cut from, and the block's border in it."""

    samples: Array
    border: Array  # less its mean
    mean: int
    scale: np.float32  # from samples to steps


@inner
def choose_code(search: PlaneSearch, work: Workspace, block: Block, indices: Array) -> BlockChoice:
    """The chosen indices go to the start of `indices`."""
    source, prices, (dct, filters), trellis, buffers, modes_tried = search
    tables, plane, block_buffers = work
    level = block.level
    means = read_surroundings(work, block, has_top_right(block))
    rows = block_rows(plane, block_buffers.surroundings, block)
    if not modes_tried[level]:
        return BlockChoice(INFINITE_COST, 0, 0, 0, rows)
    length = (CELL << level) ** 2
    border = border_size(tables.levels, level)
    rotated = tables.levels[level, layout.ROTATED]
    first_mode = tables.levels[level, layout.FIRST_MODE]
    mode_bits = tables.levels[level, layout.MODE_BITS]
    modes = 1 << mode_bits
    symbol_costs, rough_costs = buffers.symbol_costs, buffers.rough_costs

    spectrum, guide_spectrum = buffers.spectra[0], buffers.spectra[1]
    scale = np.float32((1 << layout.STEP_BITS) / plane.step)
    own = _Input(source, block_buffers.border[:border], means.own, scale)
    _take_spectrum(own, block, dct[level], tables.frequencies[level], buffers, spectrum)
    slope, slope_cost = 0, 0.0
    if plane.chroma:
        guide = _Input(plane.guide, block_buffers.guide_border[:border], means.guide, scale)
        _take_spectrum(guide, block, dct[level], tables.frequencies[level], buffers, guide_spectrum)
        rows_of_slope = slope_rows(plane, block_buffers.surroundings, block)
        _price_symbols(prices, rows_of_slope, layout.SLOPE_SYMBOL_BITS, symbol_costs)
        slope = _choose_slope(buffers, tables, filters[first_mode], level)
        slope_cost = symbol_costs[SLOPES + slope]
        factor = np.float32(tables.slopes[slope] / (1 << layout.SLOPE_BITS))
        for index in range(border + length):
            spectrum[index] -= factor * guide_spectrum[index]

    # An option is a mode's number within its level.
    _price_symbols(prices, rows, mode_bits, symbol_costs)
    for option in range(modes):
        components = buffers.residuals[option, :rotated]
        _project(filters[first_mode + option], spectrum[: border + rotated], components)
        rough_costs[option] = _rough_cost(buffers, components) + symbol_costs[modes + option]

    best_cost, best_mode, best_count = INFINITE_COST, first_mode, 0
    cutoff = INFINITE_COST
    step_in_samples = plane.step / (1 << layout.STEP_BITS)
    for _ in range(min(modes_tried[level], modes)):
        option = 0
        for other in range(modes):
            if rough_costs[other] < rough_costs[option]:
                option = other
        if rough_costs[option] > cutoff:
            break
        cutoff = min(cutoff, _CUTOFF_FACTOR * rough_costs[option] + _CUTOFF_BITS)
        rough_costs[option] = INFINITE_COST  # so that the next turn takes the next best

        # Put the residual in coding order. Its prices depend on the size of the prediction.
        mode = first_mode + option
        prediction, coefficients = buffers.spare[:rotated], buffers.coefficients[:length]
        _project(filters[mode], spectrum[:border], prediction)
        for position in range(length):
            component = tables.order[mode, position]
            coefficients[position] = spectrum[border + component]
            if component < rotated:
                coefficients[position] = buffers.residuals[option, component]
                predicted = abs(step_in_samples * prediction[component])
                block_buffers.predicted[component] = min(predicted, layout.MAX_COEFFICIENT)

        residual = Residual(mode, coefficients, coded_rows(rows, level, mode))
        side_cost = slope_cost + symbol_costs[modes + option]
        limit = best_cost - side_cost
        cost, count = quantize(prices, trellis, work, residual, limit, buffers.indices)
        if cost + side_cost < best_cost:
            best_cost, best_mode, best_count = cost + side_cost, mode, count
            for position in range(count):
                indices[position] = buffers.indices[position]
    return BlockChoice(best_cost, best_mode, slope, best_count, rows)


@inner
def _take_spectrum(
    given: _Input,
    block: Block,
    dct: Array,
    frequencies: Array,
    buffers: SearchBuffers,
    spectrum: Array,
) -> None:
    """The border and then the block's DCT. Past the plane's edge, its last samples repeat."""
    samples, border, mean, scale = given
    y, x, level = block
    side = CELL << level
    square, halfway, cosine = buffers.square, buffers.halfway, buffers.spare[:side]
    for index in range(len(border)):
        spectrum[index] = scale * border[index]
    for down in range(side):
        row = samples[min(y + down, len(samples) - 1)]
        for across in range(side):
            square[down, across] = scale * (row[min(x + across, len(row) - 1)] - mean)
        _project(dct, square[down, :side], halfway[down, :side])
    for frequency in range(side):
        for down in range(side):
            cosine[down] = dct[down, frequency]
        _project(halfway, cosine, square[frequency, :side])
    for index in range(side * side):
        place = frequencies[index]
        spectrum[len(border) + index] = square[place >> (level + CELL_BITS), place & (side - 1)]


@inner
def _project(matrix: Array, vector: Array, result: Array) -> None:
    """result = vector @ matrix. Four rows at a time spare most of the passes over `result`."""
    for column in range(len(result)):
        result[column] = 0
    for group in range(len(vector) // 4):
        row = 4 * group
        v0, v1, v2, v3 = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        m0, m1, m2, m3 = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
        for column in range(len(result)):
            result[column] += v0 * m0[column] + v1 * m1[column] + v2 * m2[column] + v3 * m3[column]
    for row in range(len(vector) // 4 * 4, len(vector)):
        for column in range(len(result)):
            result[column] += vector[row] * matrix[row, column]


@inner
def _rough_cost(buffers: SearchBuffers, residual: Array) -> float:
    # The bits of a float32, read as an integer, give its logarithm to within 0.09.
    energies, energy_bits = buffers.energies, buffers.energy_bits
    for index in range(len(residual)):
        energies[index] = np.float32(1) + np.float32(ROUGH_CURVATURE) * residual[index] ** 2
    total = 0
    for index in range(len(residual)):
        total += energy_bits[index]
    return ROUGH_BITS * (total / (1 << _MANTISSA_BITS) - _EXPONENT_BIAS * len(residual))


@inner
def _price_symbols(prices: Prices, rows: Rows, bits: int, costs: Array) -> None:
    """Walk the tree of `code_symbol`. Each symbol's cost goes to `costs[(1 << bits) + symbol]`."""
    costs[1] = 0
    for node in range(1, 1 << bits):
        zero, one = price(prices, rows, node)
        costs[2 * node], costs[2 * node + 1] = costs[node] + zero, costs[node] + one


@inner
def _choose_slope(buffers: SearchBuffers, tables: Tables, filters: Array, level: int) -> int:
    """The slope with the lowest rough cost under the mode of these `filters`.

    The buffers hold the two spectra, and the cost of each slope's symbol.
    """
    length = (CELL << level) ** 2
    border = border_size(tables.levels, level)
    rotated = tables.levels[level, layout.ROTATED]
    spectra, residual = buffers.spectra, buffers.coefficients[:length]
    own, guide = buffers.residuals[0, :rotated], buffers.residuals[1, :rotated]
    _project(filters, spectra[0, : border + rotated], own)
    _project(filters, spectra[1, : border + rotated], guide)
    best_cost, best_slope = INFINITE_COST, 0
    for slope in range(SLOPES):
        factor = np.float32(tables.slopes[slope] / (1 << layout.SLOPE_BITS))
        for index in range(rotated):
            residual[index] = own[index] - factor * guide[index]
        for index in range(rotated, length):
            residual[index] = spectra[0, border + index] - factor * spectra[1, border + index]
        cost = _rough_cost(buffers, residual) + buffers.symbol_costs[SLOPES + slope]
        if cost < best_cost:
            best_cost, best_slope = cost, slope
    return best_slope
