"""ICA's usual pass as one loop of rounded products. The responses never leave the registers."""

from typing import Any, NamedTuple

import numpy as np

from patchica.blocks.base import Sums
from patchica.blocks.rounded import (
    LENGTH,
    STRETCH,
    TILE_ROWS,
    Rounded,
    add_cross,
    as_kernels_take,
    multiply_rows,
    place_in_panel,
    round_rows,
    scaled,
)
from patchica.common.arrays import Array, ceil_div
from patchica.common.jit import inlined, kernel
from patchica.common.lanes import (
    LANES,
    at_least,
    at_most,
    filled_floats,
    float_total,
    load_floats,
    nearest_integers,
    registers,
    store_floats,
    store_pairs,
)

# tanh x = x P(x²) / Q(x²) within 2e-8 up to ±9, where it is 1 in float32: a minimax fit.
_SATURATION = 9.0
_P1, _P2, _P3, _P4 = 0.133803078, 0.00349474665, 2.05958877e-05, 1.33377788e-08
_Q1, _Q2, _Q3, _Q4 = 0.467136252, 0.0258737476, 0.000328428526, 7.76934561e-07

_LARGEST_SUM = 2.1e9  # within int32
_TANH_UNIT = 1024  # what a tanh of 1 is rounded to
_CENTER = 0.5**0.5  # Times this, a stretch's product of numbers from 1 to 2 stays within float32.


class _Totals(NamedTuple):
    products: Array  # (k, k), of g and y
    squares: Array  # of g, for each column; these three are padded to whole panels
    sizes: Array  # of y
    factors: Array  # for each stretch, the product of (1 + |g|) · _CENTER


def tanh_sums(filters: Array, block: Array) -> Sums:
    """For filters of unit length, their responses y and g = tanh y.

    Returns g.T @ y, and the column sums of g' and of log cosh y.
    """
    (rows, depth), k = block.shape, len(filters)
    g, y = Rounded.room_for_columns(STRETCH, k), Rounded.room_for_columns(STRETCH, k)
    g.steps[:] = 1 / _TANH_UNIT
    factors = np.ones((ceil_div(rows, STRETCH), len(g.steps)), np.float32)
    squares, sizes = np.zeros((2, len(g.steps)), np.float32)
    totals = _Totals(np.zeros((k, k), np.float32), squares, sizes, factors)
    tile, columns = Rounded.room_for_rows(depth), Rounded.columns_of(filters.T)
    _add_sums(as_kernels_take(block), tile, columns, g, y, totals)
    # log cosh y = |y| − log(1 + |g|). Rows of zeros have filled the last tile.
    centering = ceil_div(rows, TILE_ROWS) * TILE_ROWS * np.log(_CENTER)
    log_cosh = sizes - np.log(factors, dtype=np.float64).sum(0) + centering
    return totals.products, rows - squares[:k], log_cosh[:k]


@kernel
def _add_sums(
    block: Array, tile: Rounded, columns: Rounded, g: Rounded, y: Rounded, totals: _Totals
) -> None:
    width = len(columns.steps)
    for start in range(0, len(block), STRETCH):
        rows = block[start : start + STRETCH]
        y_unit = _unit_of_responses(rows)
        for left in range(0, width, LANES):
            store_floats(y.steps, left, LANES, filled_floats(1 / y_unit))
        for top in range(0, len(rows), TILE_ROWS):
            round_rows(rows, top, tile)
            for left in range(0, width, LANES):
                sums = registers(TILE_ROWS)
                multiply_rows(tile, columns, left, sums)
                of_stretch = start // STRETCH * width + left
                squares = load_floats(totals.squares, left, LANES)
                sizes = load_floats(totals.sizes, left, LANES)
                factors = load_floats(totals.factors, of_stretch, LANES)
                for row in range(0, TILE_ROWS, 2):
                    y1 = scaled(sums, row, tile.steps[row], columns, left)
                    y2 = scaled(sums, row + 1, tile.steps[row + 1], columns, left)
                    g1, g2 = _tanh(y1), _tanh(y2)
                    place = place_in_panel(g, top + row, left)
                    _store_rounded(g, place, g1, g2, _TANH_UNIT)
                    _store_rounded(y, place, y1, y2, y_unit)
                    squares = squares + (g1 * g1 + g2 * g2)
                    sizes = sizes + (_absolute(y1) + _absolute(y2))
                    factors = factors * ((_absolute(g1) + 1) * (_absolute(g2) + 1) * _CENTER**2)
                store_floats(totals.squares, left, LANES, squares)
                store_floats(totals.sizes, left, LANES, sizes)
                store_floats(totals.factors, of_stretch, LANES, factors)
        add_cross(g, y, len(rows), totals.products)


@inlined
def _unit_of_responses(rows: Array) -> float:
    """The most that a response of 1 can be rounded to. None is longer than its row."""
    total = longest = 1.0
    for row in range(len(rows)):
        squares = filled_floats(0)
        for left in range(0, rows.shape[1], LANES):
            values = load_floats(rows, row * rows.shape[1] + left, rows.shape[1] - left)
            squares = squares + values * values
        length = np.sqrt(float_total(squares))
        total, longest = total + length, max(longest, length)
    return min(_LARGEST_SUM / (_TANH_UNIT * total), LENGTH / longest)


@inlined
def _store_rounded(columns: Rounded, place: int, upper: Any, lower: Any, unit: float) -> None:
    store_pairs(
        columns.integers, place, nearest_integers(upper * unit), nearest_integers(lower * unit)
    )


@inlined
def _absolute(x: Any) -> Any:
    return at_least(x, x * -1)


@inlined
def _tanh(x: Any) -> Any:
    x = at_most(at_least(x, -_SATURATION), _SATURATION)
    u = x * x
    numerator = (((u * _P4 + _P3) * u + _P2) * u + _P1) * u + 1
    denominator = (((u * _Q4 + _Q3) * u + _Q2) * u + _Q1) * u + 1
    return x * numerator / denominator
