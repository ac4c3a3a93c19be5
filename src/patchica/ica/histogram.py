"""A histogram on a log scale, which finds gaps between most rows and a few far larger ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.arithmetic import as_float64, namespace_of
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array

# No measurement behind these is on record.
_BINS_PER_OCTAVE = 4  # so a bin is 19% wide, which is fine beside gaps of six times or more
_OCTAVES = 256  # on each side of 1: twice what float32 reaches
_BINS = 2 * _OCTAVES * _BINS_PER_OCTAVE + 1
_MIN_SHARE_BELOW_GAP = 0.75  # Above a lower gap lies the data itself, and not a few odd rows.


@dataclass(frozen=True)
class LogHistogram:
    """Of one size for each row, such as its contrast or its distance from the mean."""

    counts: Array

    @classmethod
    def of(cls, data: Blocks, sizes_of_rows: Callable[[Array], Array]) -> "LogHistogram":
        (counts,) = data.sum(partial(_counts, sizes_of_rows))
        return cls(counts)

    def count_above(self, size: float) -> int:
        return int(self.counts[_bin_centers(np.arange(_BINS)) > size].sum())

    def gaps(self, factor: float) -> list[float]:
        """A size within each gap wider than this factor that has most rows beneath it, rising."""
        filled = np.flatnonzero(self.counts)
        share_below = np.cumsum(self.counts[filled])[:-1] / self.counts.sum()
        is_wide = np.diff(filled) > np.log2(factor) * _BINS_PER_OCTAVE
        below_gaps = filled[:-1][is_wide & (share_below >= _MIN_SHARE_BELOW_GAP)]
        return (_bin_centers(below_gaps) * np.sqrt(factor)).tolist()


def _bin_centers(bins: Array) -> Array:
    return 2.0 ** (bins / _BINS_PER_OCTAVE - _OCTAVES)


@np.errstate(over="ignore")
def _counts(sizes_of_rows: Callable[[Array], Array], block: Array) -> tuple[Array]:
    xp = namespace_of(block)
    sizes = as_float64(sizes_of_rows(block)).clip(2.0**-_OCTAVES, 2.0**_OCTAVES)
    bins = ((xp.log2(sizes) + _OCTAVES) * _BINS_PER_OCTAVE).round()
    return (xp.bincount(xp.astype(bins, xp.int64), minlength=_BINS),)
