"""Which levels and which differences occur, for data that uses few of them.

One histogram counts a plane's values. Each band of columns has three more, for its latest samples:
their values, and their differences from the left and from above. They are kept cumulative, in a
tree with sixteen branches, so that any range is counted in a few reads.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.predictive.layout import (
    BY_VALUE,
    FROM_ABOVE,
    FROM_LEFT,
    HISTOGRAMS,
    Learner,
)
from patchica.codec.format.predictive.neighbors import ABOVE, LEFT
from patchica.common.arrays import Array, aligned_zeros, ceil_div
from patchica.common.jit import inlined, unsigned
from patchica.common.lanes import LANES, load, numbered, store

_BAND_WIDTH = 64  # columns
_LATEST = 2048  # the samples that a band's histograms count
_PER_BAND = HISTOGRAMS - 1
_DIGIT_BITS = 4  # of a bin's number, for each tier of a tree: one branch for each lane


class Histograms(NamedTuple):
    counts: Array  # all trees, one after another
    tiers: Array  # where each tier of a tree starts, from the leaves up, and where the tree ends
    latest: Array  # (bands, _LATEST, _PER_BAND): the bins that were counted
    counted: Array  # (bands,): how many samples each has seen

    @classmethod
    def empty(cls, width: int, top: int) -> "Histograms":
        bands = ceil_div(width, _BAND_WIDTH)
        last_bin = 2 * top + 1  # Differences run from −top to top, and a range ends one past that.
        shifts = range(0, last_bin.bit_length(), _DIGIT_BITS)
        tier_sizes = [ceil_div((last_bin >> shift) + 1, LANES) * LANES for shift in shifts]
        tiers = np.cumsum([0, *tier_sizes])
        counts = aligned_zeros((1 + _PER_BAND * bands) * int(tiers[-1]), np.int32)
        latest = np.empty((bands, _LATEST, _PER_BAND), np.int32)
        return cls(counts, tiers, latest, np.zeros(bands, np.int64))


@inlined
def choose_histograms(learner: Learner, histograms: Histograms, x: int, top: int) -> None:
    """Find the trees of this column. A value's bin in each is the value plus its shift."""
    size = histograms.tiers[len(histograms.tiers) - 1]
    for which in range(1, HISTOGRAMS):
        learner.trees[which] = (_PER_BAND * (x // _BAND_WIDTH) + which) * size
        learner.totals[which] = min(histograms.counted[x // _BAND_WIDTH], _LATEST)
    learner.totals[BY_VALUE] = count_below(histograms, 0, top + 1)
    learner.shifts[FROM_LEFT] = top - learner.near[LEFT]
    learner.shifts[FROM_ABOVE] = top - learner.near[ABOVE]


@inlined
def count_below(histograms: Histograms, tree: int, end: int) -> int:
    """The samples in the bins below `end`."""
    count = 0
    for tier in range(len(histograms.tiers) - 1):
        count += histograms.counts[unsigned(tree + histograms.tiers[tier] + end)]
        end >>= _DIGIT_BITS
    return count


@inlined
def _add(histograms: Histograms, tree: int, place: int, change: int) -> None:
    for tier in range(len(histograms.tiers) - 1):
        branch = place & (LANES - 1)
        start = tree + histograms.tiers[tier] + place - branch
        later = numbered() > branch
        store(histograms.counts, start, load(histograms.counts, start) + later * change)
        place >>= _DIGIT_BITS


@inlined
def count_sample(learner: Learner, histograms: Histograms, x: int, sample: int) -> None:
    """Add a sample to each histogram, and take the oldest out of its band's."""
    counted = histograms.counted[x // _BAND_WIDTH]
    latest = histograms.latest[x // _BAND_WIDTH, counted % _LATEST]
    histograms.counted[x // _BAND_WIDTH] += 1
    for which in range(HISTOGRAMS):
        place = sample + learner.shifts[which]
        _add(histograms, learner.trees[which], place, 1)
        if which != BY_VALUE:
            if counted >= _LATEST:
                _add(histograms, learner.trees[which], latest[which - 1], -1)
            latest[which - 1] = place
