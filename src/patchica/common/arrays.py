"""The array type of all signatures, and how arrays are cut up. Shapes stand in docstrings."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Area = tuple[slice, slice]  # the rows and the columns of a part of an image

TINY = 1e-300  # keeps a divisor above zero, and is too small to change any other

# The most values in one group of rows: 16 MB of float32. No measurement behind it is on record.
GROUP_VALUES = 1 << 22

_CACHE_LINE = 64  # bytes


def as_rows(stack: Array) -> Array:
    """A stack of patches as a matrix, with one in each row."""
    return stack.reshape(len(stack), -1)


def has_detail(patches: Array) -> Array:
    """Whether each row has two values that differ."""
    return (patches != patches[:, :1]).any(1)


def unit_rows(matrix: Array) -> Array:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def aligned_zeros(count: int, dtype: Any) -> Array:
    """Vector instructions load much quicker from within one cache line."""
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype)


def ceil_div(dividend: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return (dividend + divisor - 1) // divisor


def even_sizes(total: int, most: int) -> list[int]:
    """The fewest parts of at most this size, as equal as they can be. There is at least one."""
    count = max(1, ceil_div(total, most))
    size, larger = divmod(total, count)
    return [size + 1] * larger + [size] * (count - larger)


def tile_areas(height: int, width: int, tile_height: int, tile_width: int) -> list[Area]:
    """The tiles that cover an image, row by row. Those at its far edges may be smaller."""
    corners = product(range(0, height, tile_height), range(0, width, tile_width))
    return [
        (slice(y, min(y + tile_height, height)), slice(x, min(x + tile_width, width)))
        for y, x in corners
    ]


def with_margin(area: Area, margin: int) -> tuple[Area, Area]:
    """A window around the area, which may run past the far edges, and the area's place in it."""

    def widened(side: slice) -> tuple[slice, slice]:
        start = max(side.start - margin, 0)
        return slice(start, side.stop + margin), slice(side.start - start, side.stop - start)

    (rows, inner_rows), (columns, inner_columns) = map(widened, area)
    return (rows, columns), (inner_rows, inner_columns)


def group_sizes(rows: int, columns: int) -> list[int]:
    """The rows in each group of a matrix: few enough to shuffle, and enough to be worth a task."""
    return even_sizes(rows, max(GROUP_VALUES // columns, 1))
