"""Products of float32 matrices in 16-bit integers. `rough` says when they are used.

Each vector that enters an inner product is scaled to one length, and rounded. So no sum can
overflow, and a product is off by about 10⁻⁵ of the two lengths, whatever else the matrices hold.
"""

from typing import Any, NamedTuple

import numpy as np

from patchica.common.arrays import Array, aligned_zeros, ceil_div
from patchica.common.jit import cpu_has, inlined, inner, kernel
from patchica.common.lanes import (
    LANES,
    as_floats,
    filled_floats,
    float_total,
    load,
    load_floats,
    nearest_integers,
    pair_products,
    registers,
    roots,
    store,
    store_floats,
    store_pairs,
)

LENGTH = 32_700  # of a rounded vector. It leaves room for the rounding, within int16.
STRETCH = 192  # A sum over rows rounds so many at a time, which stay in cache.
_LEAST_SQUARE = 1e-30  # gives a vector of zeros a length

# A tile is so many rows of a result, and LANES of its columns. Its sums fill eight registers.
TILE_ROWS = 8 if cpu_has("avx512bw") else 4
_PAIR = 2 * LANES  # the integers of two rows of a panel


class Rounded(NamedTuple):
    """Vectors as integers, and for each vector what a 1 stands for."""

    integers: Array
    steps: Array

    @classmethod
    def room_for_rows(cls, columns: int) -> "Rounded":
        """Those of one tile."""
        return cls._zeros(TILE_ROWS, ceil_div(columns, LANES) * LANES, vectors=LANES)

    @classmethod
    def room_for_columns(cls, rows: int, columns: int) -> "Rounded":
        """Each row of the integers is a panel: LANES columns, with their rows in pairs."""
        panels = ceil_div(columns, LANES)
        return cls._zeros(panels, ceil_div(rows, 2) * _PAIR, vectors=panels * LANES)

    @classmethod
    def columns_of(cls, matrix: Array) -> "Rounded":
        room = cls.room_for_columns(*matrix.shape)
        _round_columns(as_kernels_take(matrix), room)
        return room

    @classmethod
    def _zeros(cls, rows: int, length: int, vectors: int) -> "Rounded":
        integers = aligned_zeros(rows * length, np.int16).reshape(rows, length)
        return cls(integers, np.zeros(vectors, np.float32))


def as_kernels_take(matrix: Array) -> Array:
    """Numba would compile again for each layout, and for an array that is read-only."""
    return np.require(matrix, np.float32, ["C", "W"])


def project(filters: Array, block: Array) -> Array:
    """block @ filters.T"""
    result = np.empty((len(block), len(filters)), np.float32)
    tile, columns = Rounded.room_for_rows(block.shape[1]), Rounded.columns_of(filters.T)
    _project(as_kernels_take(block), tile, columns, result)
    return result


def cross(first: Array, second: Array) -> Array:
    """first.T @ second"""
    lefts, rights = (Rounded.room_for_columns(STRETCH, each.shape[1]) for each in (first, second))
    result = np.zeros((first.shape[1], second.shape[1]), np.float32)
    _cross(as_kernels_take(first), as_kernels_take(second), lefts, rights, result)
    return result


@kernel
def _project(block: Array, tile: Rounded, columns: Rounded, result: Array) -> None:
    rows, width = result.shape
    for top in range(0, rows, TILE_ROWS):
        round_rows(block, top, tile)
        for left in range(0, width, LANES):
            sums = registers(TILE_ROWS)
            multiply_rows(tile, columns, left, sums)
            for row in range(TILE_ROWS):
                count = (width - left) * (top + row < rows)
                values = scaled(sums, row, tile.steps[row], columns, left)
                store_floats(result, (top + row) * width + left, count, values)


@kernel
def _cross(first: Array, second: Array, lefts: Rounded, rights: Rounded, result: Array) -> None:
    for start in range(0, len(first), STRETCH):
        stop = min(start + STRETCH, len(first))
        _round_columns(first[start:stop], lefts)
        _round_columns(second[start:stop], rights)
        add_cross(lefts, rights, stop - start, result)


@inner
def add_cross(lefts: Rounded, rights: Rounded, rows: int, result: Array) -> None:
    """result += lefts.T @ rights, over so many of their rows."""
    height, width = result.shape
    for left in range(0, width, LANES):
        for top in range(0, height, TILE_ROWS):
            corner = top // LANES * lefts.integers.shape[1] + 2 * (top % LANES)
            sums = registers(TILE_ROWS)
            _multiply((lefts.integers, corner, 2, _PAIR), rights, left, (rows + 1) // 2, sums)
            for row in range(TILE_ROWS):
                place, count = (top + row) * width + left, (width - left) * (top + row < height)
                values = scaled(sums, row, lefts.steps[top + row], rights, left)
                store_floats(result, place, count, values + load_floats(result, place, count))


@inlined
def multiply_rows(tile: Rounded, columns: Rounded, left: int, sums: Array) -> None:
    """The tile's rows, times the columns from `left` on."""
    factors = tile.integers, 0, tile.integers.shape[1], 2
    _multiply(factors, columns, left, columns.integers.shape[1] // _PAIR, sums)


@inlined
def _multiply(
    factors: tuple[Array, int, int, int], columns: Rounded, left: int, pairs: int, sums: Array
) -> None:
    """`factors` is (array, start, stride from row to row, stride from pair to pair)."""
    array, start, row_stride, pair_stride = factors
    for pair in range(pairs):
        place = place_in_panel(columns, 2 * pair, left)
        for row in range(TILE_ROWS):
            factor = start + row * row_stride + pair * pair_stride
            products = pair_products(array, factor, columns.integers, place)
            store(sums, row * LANES, load(sums, row * LANES) + products)


@inlined
def scaled(sums: Array, row: int, step: float, columns: Rounded, left: int) -> Any:
    """A row of a tile's sums, in the units of the matrices."""
    return as_floats(load(sums, row * LANES)) * load_floats(columns.steps, left, LANES) * step


@inlined
def place_in_panel(columns: Rounded, even_row: int, left: int) -> int:
    return left // LANES * columns.integers.shape[1] + even_row * LANES


@inner
def round_rows(matrix: Array, top: int, tile: Rounded) -> None:
    """Those from `top` on. Rows past the matrix's end count as zeros."""
    width = matrix.shape[1]
    for row in range(TILE_ROWS):
        squares = filled_floats(0)
        for left in range(0, width, LANES):
            values = _entries(matrix, top + row, left)
            squares = squares + values * values
        tile.steps[row] = float_total(squares)
    store_floats(tile.steps, 0, LANES, _step_for(load_floats(tile.steps, 0, TILE_ROWS)))
    for row in range(TILE_ROWS):
        scale = 1 / tile.steps[row]
        for left in range(0, width, LANES):
            integers = nearest_integers(_entries(matrix, top + row, left) * scale)
            store(tile.integers, row * tile.integers.shape[1] + left, integers)


@kernel
def _round_columns(matrix: Array, columns: Rounded) -> None:
    rows, width = matrix.shape
    for left in range(0, width, LANES):
        even = odd = filled_floats(0)
        for row in range(0, rows, 2):
            upper, lower = _entries(matrix, row, left), _entries(matrix, row + 1, left)
            even, odd = even + upper * upper, odd + lower * lower
        steps = _step_for(even + odd)
        store_floats(columns.steps, left, LANES, steps)
        scales = filled_floats(1) / steps
        for row in range(0, rows, 2):
            upper = nearest_integers(_entries(matrix, row, left) * scales)
            lower = nearest_integers(_entries(matrix, row + 1, left) * scales)
            store_pairs(columns.integers, place_in_panel(columns, row, left), upper, lower)


@inlined
def _entries(matrix: Array, row: int, left: int) -> Any:
    """LANES of them, with zeros beyond the matrix."""
    rows, width = matrix.shape
    return load_floats(matrix, row * width + left, (width - left) * (row < rows))


@inlined
def _step_for(squared_lengths: Any) -> Any:
    return roots(squared_lengths + _LEAST_SQUARE) / LENGTH
