"""Sums that don't depend on which thread or worker added which group of blocks.

ICA of image patches has many nearly equal optima, and a difference in the last bit can lead to
another. So the blocks of a group are added in their order, and the groups by compensated
summation, whose result is too exact for their order to show.
"""

from typing import Any

import numpy as np

from patchica.blocks.base import Sums
from patchica.common.arrays import Array


class Total:
    """A running total of tuples of arrays."""

    def __init__(self) -> None:
        self._parts: list[_ArrayTotal] = []

    def add_block(self, group: int, term: Sums) -> None:
        """The blocks of a group must come one after another."""
        self._parts = self._parts or [_ArrayTotal() for _ in term]
        for total, part in zip(self._parts, term, strict=True):
            total.add(group, np.asarray(part))

    def sums_and_errors(self) -> tuple[Sums, Sums]:
        """The rounded sums and their errors, for another `Total` to add as two groups."""
        sums, errors = zip(*(part.sum_and_error() for part in self._parts), strict=True)
        return sums, errors

    def sums(self) -> Sums:
        return tuple(np.add(*part.sum_and_error()) for part in self._parts)


class _ArrayTotal:
    def __init__(self) -> None:
        self._group: int | None = None
        self._of_group: Any = None  # of the group that is being added
        self._rounded: Any = None  # of the earlier groups
        self._error: Any = 0.0  # what rounding took from `_rounded`

    def add(self, group: int, term: Array) -> None:
        # With 29 bits to spare, float64 adds float32 terms exactly enough in any order.
        if self._group is not None and (group == self._group or term.dtype == np.float32):
            self._of_group += term
            return
        if self._group is not None:
            self._rounded, self._error = self.sum_and_error()
        self._group, self._of_group = group, term.astype(np.float64)

    def sum_and_error(self) -> tuple[Array, Array]:
        if self._rounded is None:
            return self._of_group, np.zeros_like(self._of_group)
        with np.errstate(invalid="ignore", over="ignore"):
            total, error = _two_sum(self._rounded, self._of_group)
            return total, self._error + error


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's TwoSum: the rounded sum, and its exact error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
