"""The array type of all signatures, and how arrays are cut up. Shapes stand in docstrings."""

import sys
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Area = tuple[slice, slice]  # the rows and the columns of a part of an image

TINY = 1e-300  # keeps a divisor above zero, and is too small to change any other

# The most values in one group of rows: 16 MB of float32. No measurement behind it is on record.
GROUP_VALUES = 1 << 22


def library(block: Array) -> Any:
    """NumPy, or PyTorch for a block on a device. Functions of blocks use what the two share."""
    return np if isinstance(block, np.ndarray) else sys.modules["torch"]


def beside(block: Array, values: Array, dtype: Any = None) -> Array:
    """Values where the block is, by default in its dtype."""
    if isinstance(block, np.ndarray):  # Naming the device takes longer than a small product.
        return np.asarray(values, dtype or block.dtype)
    return library(block).asarray(values, dtype=dtype or block.dtype, device=block.device)


def project(filters: Array, block: Array) -> Array:
    """The inner product of each row with each filter."""
    return block @ beside(block, filters).T


def centered_responses(mean: Array, filters: Array, block: Array) -> Array:
    """In float64, so that an offset costs no digits."""
    centered = block - beside(block, mean, library(block).float64)
    return project(filters, centered)


def column_sums(block: Array) -> Array:
    """As a product, which is several times quicker than `sum(0)`."""
    return _ones(library(block), len(block), block.dtype, block.device) @ block


@lru_cache(maxsize=16)
def _ones(xp: Any, length: int, dtype: Any, device: Any) -> Array:
    return xp.ones(length, dtype=dtype, device=device)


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


def group_sizes(rows: int, columns: int) -> list[int]:
    """The rows in each group of a matrix: few enough to shuffle, and enough to be worth a task."""
    return even_sizes(rows, max(GROUP_VALUES // columns, 1))
