"""Arithmetic on one block, which is a NumPy array or a PyTorch tensor.

A function of a block gets the block's library from `array_namespace`. The small matrices that it
also needs are NumPy arrays in float64, and `asarray_like` brings them to the block.
"""

from functools import lru_cache
from typing import Any

from array_api_compat import array_namespace

from patchica.common.arrays import Array

_CACHED_VECTORS = 16  # The blocks of one data set have only a few lengths and dtypes.


def asarray_like(values: Array, block: Array) -> Array:
    """The values in the block's library and dtype, and on its device."""
    return array_namespace(block).asarray(values, dtype=block.dtype, device=block.device)


def as_float64(block: Array) -> Array:
    """The block itself, if it is float64 already."""
    xp = array_namespace(block)
    return xp.astype(block, xp.float64, copy=False)


def project(filters: Array, block: Array) -> Array:
    """The inner product of each row with each filter, in the block's dtype."""
    return block @ asarray_like(filters, block).T


def centered(mean: Array, block: Array) -> Array:
    """The rows less `mean`. They are float64, so that a large offset costs no digits."""
    xp = array_namespace(block)
    return block - xp.asarray(mean, dtype=xp.float64, device=block.device)


def centered_responses(mean: Array, filters: Array, block: Array) -> Array:
    """The filters' responses to the rows less `mean`, in float64."""
    return project(filters, centered(mean, block))


def column_sums(block: Array) -> Array:
    """As a product with a vector of ones, which is several times quicker than `sum(0)`."""
    return _ones(array_namespace(block), len(block), block.dtype, block.device) @ block


@lru_cache(maxsize=_CACHED_VECTORS)
def _ones(xp: Any, length: int, dtype: Any, device: Any) -> Array:
    return xp.ones(length, dtype=dtype, device=device)
