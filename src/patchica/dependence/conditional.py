"""The statistics of all components while one is active (eq. 2 and 5), and their control (eq. 8)."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks, Sums
from patchica.common.arrays import Array
from patchica.common.jit import inner, kernel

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

    def sums(y: Array) -> Sums:
        totals = _no_sums(y)
        return *totals, np.array(_add_active_patches(y, threshold, *totals))

    *totals, covered = responses.sum(sums)
    return Conditionals.from_sums(*totals), float(covered / responses.rows)


def control_statistics(responses: Blocks, threshold: float, fixed_norm: bool) -> Conditionals:
    """The same statistics where the active component has no effect on the others, by construction.

    Each active patch keeps y_i and takes the rest from another patch. With `fixed_norm`, the rest
    is scaled to restore the norm. The rows must have random order and random signs.
    """

    def sums(y: Array) -> Sums:
        totals = _no_sums(y)
        _add_control_patches(y, threshold, fixed_norm, *totals)
        return totals

    return Conditionals.from_sums(*responses.sum(sums))


def _no_sums(y: Array) -> tuple[Array, Array, Array]:
    """The sets' sizes, and their sums of responses and of squares."""
    k = y.shape[1]
    return np.zeros(k), np.zeros((k, k), y.dtype), np.zeros((k, k), y.dtype)


@kernel
def _add_active_patches(
    y: Array, threshold: float, sizes: Array, first: Array, second: Array
) -> int:
    """Returns how many patches are in any set."""
    covered = 0
    for patch in range(len(y)):
        is_covered = False
        for i in range(y.shape[1]):
            if abs(y[patch, i]) > threshold:
                is_covered = True
                sizes[i] += 1
                _add(y[patch], 1.0 if y[patch, i] > 0 else -1.0, first[i], second[i])
        covered += is_covered
    return covered


@kernel
def _add_control_patches(
    y: Array, threshold: float, fixed_norm: bool, sizes: Array, first: Array, second: Array
) -> None:
    rows, k = y.shape
    for patch in range(rows):
        for i in range(k):
            own = abs(y[patch, i])
            if own > threshold:
                # The order is random already, so the patch 1 + i rows further on is a random one.
                other = y[(patch + 1 + i % max(rows - 1, 1)) % rows]
                needed, given = max(k - own * own, 0), max(k - other[i] * other[i], _ROUNDING)
                with_own = first[i, i] + own, second[i, i] + own * own
                sizes[i] += 1
                _add(other, np.sqrt(needed / given) if fixed_norm else 1.0, first[i], second[i])
                first[i, i], second[i, i] = with_own


@inner
def _add(responses: Array, factor: float, first: Array, second: Array) -> None:
    for j in range(len(responses)):
        value = factor * responses[j]
        first[j] += value
        second[j] += value * value
