"""Products of int16 matrices, which the regression and the network share."""

from patchica.common.arrays import Array
from patchica.common.jit import inlined
from patchica.common.lanes import (
    LANES,
    filled,
    load,
    pair_products,
    store,
    store_pairs,
)


@inlined
def multiply(
    vector: tuple[Array, int, int],
    matrix: tuple[Array, int, int],
    result: tuple[Array, int],
    length: int,
) -> None:
    """result = vector @ matrix, for a `length` that is a multiple of 4.

    The vector is (array, start, stride from pair to pair). The matrix is (array, start, columns),
    with its rows in pairs and a multiple of 32 columns. The result is (array, start).
    """
    factors, first, stride = vector
    pairs, start, columns = matrix
    sums, place = result
    for column in range(0, columns, 2 * LANES):
        # Four sums keep the processor busy while each waits for its last product.
        a = b = c = d = filled(0)
        for pair in range(0, length // 2, 2):
            factor = first + pair * stride
            upper = start + 2 * (pair * columns + column)
            lower = upper + 2 * columns
            a = a + pair_products(factors, factor, pairs, upper)
            b = b + pair_products(factors, factor, pairs, upper + 2 * LANES)
            c = c + pair_products(factors, factor + stride, pairs, lower)
            d = d + pair_products(factors, factor + stride, pairs, lower + 2 * LANES)
        store(sums, place + column, a + c)
        store(sums, place + column + LANES, b + d)


@inlined
def pair_rows(source: tuple[Array, int, int], rows: int, columns: int, target: Array) -> None:
    """Interleave each two rows of `source`, which is (array, start, stride from row to row)."""
    array, start, stride = source
    for row in range(0, rows, 2):
        for column in range(0, columns, LANES):
            upper = start + row * stride + column
            pairs = row * columns + 2 * column
            store_pairs(target, pairs, load(array, upper), load(array, upper + stride))
