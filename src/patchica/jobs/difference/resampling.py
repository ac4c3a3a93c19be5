"""Intervals from random subsets of a collection's images.

A statistic of m of n images, drawn without replacement, varies (n − m) / m times as much as that of
all n does from one such collection to the next (Shao and Wu's delete-d jackknife, 1989). Unlike
leaving out one image at a time, that holds for medians too.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import TINY, Array
from patchica.common.intervals import student_half_width

MIN_SUBSETS = 3

_SHARE = 1 / 3  # Each subset is learned from, and halves would take too long.
_MIN_SIZE = 2  # A single image has a basis of another kind than a mixture has.


class Uncertainty(NamedTuple):
    variance: Array
    degrees_of_freedom: Array


@dataclass(frozen=True)
class Subsets:
    """Of so many independent units."""

    units: int

    @property
    def size(self) -> int:
        return max(_MIN_SIZE, round(_SHARE * self.units))

    @property
    def possible(self) -> int:
        return math.comb(self.units, self.size)

    def draw(self, count: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
        """So many different ones, or all there are."""
        drawn: dict[tuple[int, ...], None] = {}
        while len(drawn) < min(count, self.possible):
            drawn[tuple(sorted(rng.choice(self.units, self.size, replace=False)))] = None
        return list(drawn)

    def uncertainty(self, values: Array, stays: Array | bool = False) -> Uncertainty:
        """Of the whole collection's statistics, from those of subsets along the first axis.

        Where a statistic's noise `stays` as the sample grows, it is not scaled down.
        """
        known = np.ma.masked_invalid(values)
        count = known.count(0)
        count = np.where(count >= MIN_SUBSETS, count, np.nan)
        share_of_all = 1 / self.possible
        spread = known.var(0).filled(np.nan) * count / (count - 1) * (1 - share_of_all)
        # Few images leave a variance uncertain, and so does seeing few of the subsets.
        doubt = 1 / (self.units - 1) + (1 - count * share_of_all) / (count - 1)
        scale = self.size / (self.units - self.size)
        return Uncertainty(spread * np.where(stays, max(scale, 1), scale), 1 / doubt)


def half_width_of_difference(first: Uncertainty, second: Uncertainty) -> Array:
    """Of its 95% interval, with Welch's degrees of freedom."""
    variance = first.variance + second.variance
    doubts = (
        np.square(each.variance / (variance + TINY)) / each.degrees_of_freedom
        for each in (first, second)
    )
    return student_half_width(np.sqrt(variance), 1 / (sum(doubts) + TINY))
