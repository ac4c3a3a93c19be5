"""Which levels and which differences occur, for data that uses few of them.

One histogram counts a plane's values. Each band of columns has three more, for its latest samples:
their values, and their differences from the left and from above. They are kept cumulative, in a
tree with sixteen branches, so that any range is counted in a few reads.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.predictive.lanes import LANES, load, numbered, store
from patchica.codec.format.predictive.layout import (
    BY_VALUE,
    FROM_ABOVE,
    FROM_LEFT,
    HISTOGRAMS,
    Record,
    aligned_zeros,
)
from patchica.codec.format.predictive.neighbors import ABOVE, LEFT
from patchica.common.arrays import Array
from patchica.common.jit import inlined, unsigned

_BAND, _MEMORY = 64, 2048
_LOCAL = HISTOGRAMS - 1
_DIGIT_BITS = 4


class Histograms(NamedTuple):
    counts: Array  # all trees, one after another
    tiers: Array  # where each tier of a tree starts, from the leaves up, and where the tree ends
    latest: Array  # (bands, _MEMORY, _LOCAL): the bins that were counted
    counted: Array  # (bands,)

    @classmethod
    def empty(cls, width: int, top: int) -> "Histograms":
        bands, last = -(-width // _BAND), 2 * top + 1
        shifts = range(0, last.bit_length(), _DIGIT_BITS)
        tiers = np.cumsum([0, *(((last >> shift) | (LANES - 1)) + 1 for shift in shifts)])
        counts = aligned_zeros((1 + _LOCAL * bands) * int(tiers[-1]), np.int32)
        latest = np.empty((bands, _MEMORY, _LOCAL), np.int32)
        return cls(counts, tiers, latest, np.zeros(bands, np.int64))


@inlined
def choose_histograms(state: Record, histograms: Histograms, x: int, top: int) -> None:
    """A value's bin in each is the value plus its shift."""
    size = histograms.tiers[len(histograms.tiers) - 1]
    for which in range(1, HISTOGRAMS):
        state.trees[which] = (_LOCAL * (x // _BAND) + which) * size
        state.totals[which] = min(histograms.counted[x // _BAND], _MEMORY)
    state.totals[BY_VALUE] = count_below(histograms, 0, top + 1)
    state.shifts[FROM_LEFT] = top - state.near[LEFT]
    state.shifts[FROM_ABOVE] = top - state.near[ABOVE]


@inlined
def count_below(histograms: Histograms, tree: int, end: int) -> int:
    count = 0
    for tier in range(len(histograms.tiers) - 1):
        count += histograms.counts[unsigned(tree + histograms.tiers[tier] + end)]
        end >>= _DIGIT_BITS
    return count


@inlined
def _add(histograms: Histograms, tree: int, place: int, change: int) -> None:
    for tier in range(len(histograms.tiers) - 1):
        start = tree + histograms.tiers[tier] + (place & -LANES)
        later = numbered() > (place & (LANES - 1))
        store(histograms.counts, start, load(histograms.counts, start) + later * change)
        place >>= _DIGIT_BITS


@inlined
def count_sample(state: Record, histograms: Histograms, x: int, sample: int) -> None:
    counted = histograms.counted[x // _BAND]
    latest = histograms.latest[x // _BAND, counted % _MEMORY]
    histograms.counted[x // _BAND] += 1
    for which in range(HISTOGRAMS):
        place = sample + state.shifts[which]
        _add(histograms, state.trees[which], place, 1)
        if which != BY_VALUE:
            if counted >= _MEMORY:
                _add(histograms, state.trees[which], latest[which - 1], -1)
            latest[which - 1] = place
