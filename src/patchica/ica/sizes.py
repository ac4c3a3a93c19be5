"""How the sizes of a data set's rows are spread, on a log scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, library

_BINS_PER_OCTAVE, _OCTAVES = 4, 256  # on each side of 1
_BINS = 2 * _OCTAVES * _BINS_PER_OCTAVE + 1
_BULK = 0.75  # the least share of the rows that lies beneath a gap


@dataclass(frozen=True)
class Sizes:
    counts: Array

    @classmethod
    def of(cls, data: Blocks, size: Callable[[Array], Array]) -> "Sizes":
        return cls(data.sum(partial(_counts, size))[0])

    def count_above(self, size: float) -> int:
        return int(self.counts[_size_of(np.arange(_BINS)) > size].sum())

    def gaps(self, width: float) -> list[float]:
        """A size within each gap of this factor that parts the bulk from larger rows, rising."""
        bins = np.flatnonzero(self.counts)
        share_below = np.cumsum(self.counts[bins])[:-1] / self.counts.sum()
        wide = (np.diff(bins) > np.log2(width) * _BINS_PER_OCTAVE) & (share_below >= _BULK)
        return (_size_of(bins[:-1][wide]) * np.sqrt(width)).tolist()


def _size_of(bins: Array) -> Array:
    return 2.0 ** (bins / _BINS_PER_OCTAVE - _OCTAVES)


@np.errstate(over="ignore")
def _counts(size: Callable[[Array], Array], block: Array) -> tuple[Array]:
    xp = library(block)
    sizes = xp.clip(beside(block, size(block), xp.float64), 2.0**-_OCTAVES, 2.0**_OCTAVES)
    bins = ((xp.log2(sizes) + _OCTAVES) * _BINS_PER_OCTAVE).round()
    return (xp.bincount(beside(block, bins, xp.int64), minlength=_BINS),)
