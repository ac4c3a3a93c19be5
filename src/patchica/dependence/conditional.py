"""The statistics of all components while one is active (eq. 2 and 5), and their control (eq. 8)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array

MIN_SET_SIZE = 10  # A variance from fewer patches is mostly noise.
_ROUNDING = 1e-5  # of a mean square that was summed in float32


@dataclass(frozen=True)
class Conditionals:
    """Row i describes the patches with |y_i| above the threshold, each times the sign of y_i.

    Rows of empty sets are NaN.
    """

    set_sizes: Array  # (k,)
    mean: Array  # (k, k)
    variance: Array  # (k, k)

    @classmethod
    def from_sums(cls, sizes: Array, first: Array, second: Array) -> "Conditionals":
        count = np.where(sizes > 0, sizes, np.nan)[:, None]
        mean = first / count
        return cls(sizes.astype(np.int64), mean, np.maximum(second / count - mean**2, 0))

    @property
    def often_active(self) -> Array:
        """(k,): whether the set is large enough for its statistics to be used."""
        return self.set_sizes >= MIN_SET_SIZE

    @property
    def usable_pairs(self) -> Array:
        """(k, k): the pairs of two components of which the first is often active."""
        return ~np.eye(len(self.set_sizes), dtype=bool) & self.often_active[:, None]

    @property
    def repetitive(self) -> Array:
        """(k,): whether another component is constant in the set, as in copies of one patch."""
        constant = self.variance < _ROUNDING * np.maximum(self.mean**2, 1)
        return (constant & ~np.eye(len(constant), dtype=bool)).any(1)


def conditional_statistics(responses: Blocks, threshold: float) -> tuple[Conditionals, float]:
    """The statistics, and the share of the patches that are in at least one active set."""

    def sums(y: Array) -> tuple[Array, ...]:
        active = np.abs(y) > threshold
        weights = active.astype(y.dtype)
        first, second = np.copysign(weights, y).T @ y, weights.T @ np.square(y)
        return active.sum(0), first, second, active.any(1).sum()

    *totals, covered = responses.sum(sums)
    return Conditionals.from_sums(*totals), float(covered / responses.rows)


def control_statistics(responses: Blocks, threshold: float, fixed_norm: bool) -> Conditionals:
    """The same statistics where the active component has no effect on the others, by construction.

    Each active patch keeps y_i and takes the rest from another patch. With `fixed_norm`, the rest
    is scaled to restore the norm. The rows must have random order and random signs.
    """
    return Conditionals.from_sums(*responses.sum(partial(_control_sums, threshold, fixed_norm)))


def _control_sums(threshold: float, fixed_norm: bool, y: Array) -> tuple[Array, Array, Array]:
    rows, k = y.shape
    active = np.abs(y) > threshold
    squares = np.square(y)
    # The order is random already, so the patch 1 + i rows further on is a random one.
    shifts = 1 + np.arange(k) % max(rows - 1, 1)
    patch, component = np.nonzero(active)
    other = (patch + shifts[component]) % rows

    weights = np.zeros_like(y)  # of each row as the donor to each component
    weights[other, component] = 1
    if fixed_norm:
        needed = np.maximum(k - squares[patch, component], 0)
        given = np.maximum(k - squares[other, component], np.finfo(y.dtype).eps)
        weights[other, component] = np.sqrt(needed / given)
    first, second = weights.T @ y, np.square(weights).T @ squares
    np.fill_diagonal(first, (np.abs(y) * active).sum(0))
    np.fill_diagonal(second, (squares * active).sum(0))
    return active.sum(0), first, second
