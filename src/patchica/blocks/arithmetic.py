"""Arithmetic on one block, which is a NumPy array or a PyTorch tensor.

A function of a block gets the block's library from `namespace_of`. The small matrices that it
also needs are NumPy arrays in float64, and `asarray_like` brings them to the block.
"""

from functools import lru_cache
from typing import Any, Literal

import numpy as np
from array_api_compat import array_namespace

from patchica.common.arrays import Array

_CACHED_VECTORS = 16  # The blocks of one data set have only a few lengths and dtypes.

# NumPy's loops run along the axis that is contiguous, and take five times as long on short ones.
_MOST_NARROW_COLUMNS = 8

Order = Literal["C", "F"]

_namespaces: dict[type, Any] = {}


def namespace_of(block: Array) -> Any:
    """The block's library, with the functions of the array API standard.

    It is looked up once for each type, as a lookup for each block costs a small fit 3% of its time.
    """
    if type(block) not in _namespaces:
        _namespaces[type(block)] = array_namespace(block)
    return _namespaces[type(block)]


def order_for(columns: int) -> Order:
    """How a new block of this width lies in memory: by rows, or by columns if it is narrow."""
    return "F" if columns <= _MOST_NARROW_COLUMNS else "C"


def asarray_like(values: Array, block: Array) -> Array:
    """The values in the block's library and dtype, and on its device."""
    if isinstance(block, np.ndarray):  # The general way costs a small fit 5% of its time.
        return np.asarray(values, block.dtype)
    return namespace_of(block).asarray(values, dtype=block.dtype, device=block.device)


def as_dtype(block: Array, name: str) -> Array:
    """The block itself, if it has that dtype already."""
    xp = namespace_of(block)
    return xp.astype(block, getattr(xp, name), copy=False)


def as_float64(block: Array) -> Array:
    return as_dtype(block, "float64")


def project(filters: Array, block: Array) -> Array:
    """The inner product of each row with each filter, in the block's dtype."""
    filters = asarray_like(filters, block)
    return (filters @ block.T).T if order_for(len(filters)) == "F" else block @ filters.T


def centered(mean: Array, block: Array) -> Array:
    """The rows less `mean`. They are float64, so that a large offset costs no digits."""
    if isinstance(block, np.ndarray) and block.dtype != np.longdouble:
        deviations = block.astype(np.float64, order_for(block.shape[1]))
        deviations -= mean
        return deviations
    xp = namespace_of(block)
    return as_float64(block - xp.asarray(mean, dtype=xp.float64, device=block.device))


def centered_responses(mean: Array, filters: Array, block: Array) -> Array:
    """The filters' responses to the rows less `mean`, in float64."""
    return project(filters, centered(mean, block))


def column_sums(block: Array) -> Array:
    """As a product with a vector of ones, which is several times quicker than `sum(0)`."""
    return _ones(namespace_of(block), len(block), block.dtype, block.device) @ block


@lru_cache(maxsize=_CACHED_VECTORS)
def _ones(xp: Any, length: int, dtype: Any, device: Any) -> Array:
    return xp.ones(length, dtype=dtype, device=device)
