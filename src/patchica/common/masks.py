"""Masked arrays, whose masks NumPy and scikit-learn drop without a word."""

from collections.abc import Callable
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError


def without_masked_rows(matrix: Any) -> tuple[Any, Array | None]:
    """The rows that hold no masked value, and their indices. Those are None if all rows stay."""
    if not np.ma.is_masked(matrix) or matrix.ndim != 2:
        return matrix, None
    unmasked = np.flatnonzero(~matrix.mask.any(1))
    if len(unmasked) < 2:
        raise InputError(
            f"{len(matrix) - len(unmasked):,} of the {len(matrix):,} rows hold a masked value, "
            "which leaves too few. Leave out the columns that are mostly masked."
        )
    return matrix.data[unmasked], unmasked


def keeping_mask(function: Callable[[Any], Array], matrix: Any) -> Array:
    """`function(matrix)`, masked in each row that holds a masked value."""
    if not np.ma.is_masked(matrix):
        return function(matrix)
    result = np.ma.masked_array(function(matrix.filled(0)))
    result[matrix.mask.reshape(len(matrix), -1).any(1)] = np.ma.masked
    return result
