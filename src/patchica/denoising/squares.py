"""Small squares of a picture, in which its noise is measured.

White noise is independent from one frequency to the next. So the squares that have the least
detail can be chosen by their lower frequencies, and their highest ones then show the noise
without bias.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from patchica.common.arrays import Array, as_rows, ceil_div

ROUNDING = 1e-24  # a variance that the arithmetic leaves, in values of about 1

# How many it takes of each side. The smaller ones are for pictures that are full of holes.
_ENOUGH = {8: 16, 4: 128, 2: 512}
_MOST = 1 << 14
_LEAST_QUIET, _LEAST_QUIET_SHARE = 32, 0.05
_SELECTIONS = 6
_LOWEST = 5  # frequencies: those with up to one period in a square
_HIGH_SHARE = 0.7  # of the largest sum of a DCT coefficient's two indices, from which it is high


class Squares(NamedTuple):
    """Of one channel."""

    means: Array  # (n,)
    detail: Array  # (n,): the mean square of all but the highest frequencies
    coarse: Array  # (n,): that of the lowest
    grain: Array  # (n,): that of the highest
    high: Array  # (n, k): their coefficients

    @classmethod
    def of(cls, pixels: Array) -> "Squares":
        """From (n, side²) pixels."""
        low_filters, high_filters = _frequencies(math.isqrt(pixels.shape[1]))
        means = pixels.mean(1)
        centered = pixels - means[:, None]
        energies, high = np.square(centered @ low_filters), centered @ high_filters
        coarse = energies[:, :_LOWEST].mean(1)
        return cls(means, energies.mean(1), coarse, np.square(high).mean(1), high)


class Places(NamedTuple):
    """Where squares of one size begin."""

    side: int
    rows: Array
    columns: Array

    def cut(self, channel: Array) -> Array:
        """(n, side²) float64."""
        windows = sliding_window_view(channel, (self.side, self.side))
        return as_rows(windows[self.rows, self.columns]).astype(np.float64)


def fitting_side(missing: Array) -> int | None:
    """That of the largest squares of which enough lie between the missing pixels."""
    return next((side for side in _ENOUGH if usable_places(missing, side)), None)


def usable_places(unusable: Array, side: int) -> Places | None:
    """Half a side apart, and thinned out in a large picture. None if there are too few."""
    if side > min(unusable.shape):
        return None
    step = side // 2
    rows, columns = np.nonzero(~_any_in_squares(unusable, step))
    if len(rows) < _ENOUGH[side]:
        return None
    chosen = slice(None, None, ceil_div(len(rows), _MOST))
    return Places(side, step * rows[chosen], step * columns[chosen])


def quiet_squares(detail: Array, grain: Array) -> Array:
    """The indices of those whose detail is no more than noise alone has on average."""
    order = np.argsort(detail)
    details, variances = detail[order], np.cumsum(grain[order]) / np.arange(1, len(order) + 1)
    least = min(len(order), max(_LEAST_QUIET, int(_LEAST_QUIET_SHARE * len(order))))
    count = least
    for _ in range(_SELECTIONS):
        count = max(least, int(np.searchsorted(details, variances[count - 1])))
    return order[:count]


def _any_in_squares(marked: Array, step: int) -> Array:
    """For the squares of twice the step."""
    for _ in range(2):
        end = len(marked) // step * step
        strips = np.logical_or.reduce(marked[:end].reshape(-1, step, marked.shape[1]), 1)
        marked = np.ascontiguousarray((strips[:-1] | strips[1:]).T)
    return marked


@cache
def _frequencies(side: int) -> tuple[Array, Array]:
    """The DCT's filters as columns, in rising order: the lower but for the mean, and the rest."""
    waves = fft.dct(np.eye(side), norm="ortho")
    sums = np.indices((side, side)).sum(0).ravel()
    filters = np.kron(waves, waves)[:, np.argsort(sums, kind="stable")]
    first_high = np.count_nonzero(sums < _HIGH_SHARE * sums.max())
    return filters[:, 1:first_high], filters[:, first_high:]
