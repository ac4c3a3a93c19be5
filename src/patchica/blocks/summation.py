"""Sums that don't depend on which thread or worker added which group of blocks.

ICA of image patches has many nearly equal optima, and a difference in the last bit can lead to
another. So the blocks of a group are added in their order, and the groups by compensated
summation, whose result is too exact for their order to show.
"""

import numpy as np

from patchica.blocks.base import Sums
from patchica.common.arrays import Array


class Total:
    """A running total of tuples of arrays."""

    def __init__(self) -> None:
        self._group_number: int | None = None
        self._group_sums: Sums = ()  # of the group that is being added
        self._rounded: Sums = ()  # of the earlier groups
        self._errors: Sums = ()  # what rounding took from `_rounded`

    def add_block(self, group: int, term: Sums) -> None:
        """The blocks of a group must come one after another."""
        if group != self._group_number:
            self._close_group()
            self._group_number = group
            self._group_sums = tuple(np.array(part, np.float64) for part in term)
        else:
            for total, part in zip(self._group_sums, term, strict=True):
                total += part

    def sums_and_errors(self) -> tuple[Sums, Sums]:
        """The rounded sums and their errors, for another `Total` to add as two groups."""
        self._close_group()
        return self._rounded, self._errors or tuple(map(np.zeros_like, self._rounded))

    def sums(self) -> Sums:
        self._close_group()
        return _added(self._rounded, self._errors) if self._errors else self._rounded

    def _close_group(self) -> None:
        group = self._group_sums
        self._group_sums = ()
        if not self._rounded:
            self._rounded = group
        elif group:
            with np.errstate(invalid="ignore", over="ignore"):
                self._rounded, errors = zip(*map(_two_sum, self._rounded, group), strict=True)
            self._errors = _added(self._errors, errors) if self._errors else errors


def _added(first: Sums, second: Sums) -> Sums:
    return tuple(map(np.add, first, second))


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's TwoSum: the rounded sum, and its exact error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
