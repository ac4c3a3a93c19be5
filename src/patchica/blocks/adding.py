"""Totals that don't depend on who added which group.

ICA of image patches has many nearly equal optima, and a difference in the last bit can lead to
another. So a group's blocks are added in their order, and the groups with twice the digits.
"""

import numpy as np

from patchica.blocks.base import Sums
from patchica.common.arrays import Array


class Total:
    def __init__(self) -> None:
        self._number = -1
        self._group: Sums = ()
        self._high: Sums = ()
        self._low: Sums = ()  # what rounding took from `_high`

    def add_block(self, group: int, term: Sums) -> None:
        """The blocks of a group must come one after another."""
        if group != self._number:
            self._close_group()
            self._number, self._group = group, tuple(np.array(part, np.float64) for part in term)
        else:
            for total, part in zip(self._group, term, strict=True):
                total += part

    def halves(self) -> tuple[Sums, Sums]:
        """Two terms whose sum is all but exact, for another `Total` to take as groups."""
        self._close_group()
        return self._high, self._low or tuple(map(np.zeros_like, self._high))

    def sums(self) -> Sums:
        self._close_group()
        return tuple(map(np.add, self._high, self._low)) if self._low else self._high

    def _close_group(self) -> None:
        group, self._group = self._group, ()
        if not self._high:
            self._high = group
        elif group:
            with np.errstate(invalid="ignore", over="ignore"):
                self._high, lost = zip(*map(_two_sum, self._high, group), strict=True)
            self._low = tuple(map(np.add, self._low, lost)) if self._low else lost


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's: the rounded sum, and its exact error."""
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)
