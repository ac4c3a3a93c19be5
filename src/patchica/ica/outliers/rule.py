"""Which rows lie too far out, by a distance that those rows have no say in.

The distance is Mahalanobis's, with the mean and covariance of the core: the rows nearest to the
middle of the data. The data behind the thresholds is not on record; tests on planted sources check
them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from patchica.blocks.arithmetic import centered_responses, namespace_of
from patchica.blocks.base import Blocks, Sums
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.whitening import Whitening

_QUANTILE_ROWS = 500  # enough for rough quantiles, and quick to sort
_TAIL_QUANTILE = (
    0.8  # With the median, this quantile of the distances tells how long their tail is.
)
_ROWS_PAST_TAIL = 0.1  # how many rows of clean data are expected beyond the end of the tail
_ALONG_SHARE = 0.97  # A row lies along a source that has this share of its energy.


class FlagCounts(NamedTuple):
    flagged: int  # how many rows a rule flags
    along: Array  # (k,), how many of those lie along each source


@dataclass(frozen=True)
class OutlierRule:
    """Flags the rows beyond a distance from the core, unless they lie along a spared source."""

    core: Whitening
    limit: float = np.inf
    spared_sources: Array | None = None  # their filters

    @np.errstate(over="ignore")
    def distances(self, block: Array) -> Array:
        white = self.core.apply(block, "float64")
        return namespace_of(white).einsum("ij,ij->i", white, white) ** 0.5

    def flags(self, block: Array) -> Array:
        """(rows, 1), true for the outliers."""
        flagged = self.distances(block) > self.limit
        if self.spared_sources is not None:
            flagged &= ~self._lies_along(self.spared_sources, _ALONG_SHARE, block).any(1)
        return flagged[:, None]

    def inliers(self, block: Array) -> Array:
        return block[~self.flags(block)[:, 0]]

    def count(self, data: Blocks, filters: Array, share: float = _ALONG_SHARE) -> FlagCounts:
        """A flagged row lies along the one of these `filters` that has this share of its energy."""
        flagged, along = data.sum(partial(self._count_in_block, filters, share))
        return FlagCounts(int(flagged), along)

    def _count_in_block(self, filters: Array, share: float, block: Array) -> Sums:
        flagged = self.flags(block)[:, 0]
        return flagged.sum(), self._lies_along(filters, share, block[flagged]).sum(0)

    @np.errstate(over="ignore")
    def _lies_along(self, filters: Array, share: float, block: Array) -> Array:
        """(rows, k), whether each row lies along each source of unit variance."""
        squares = centered_responses(self.core.mean, filters, block) ** 2
        energy = squares.sum(1)[:, None]
        # Each of the other sources adds about 1, and up to twice that by chance.
        return (squares > share * (energy - 2 * len(filters))) & (squares > energy / 2)


def rule_around_core(
    rows: Array, core_share: float, whiten: Callable[[Blocks], Whitening]
) -> OutlierRule:
    """A rule whose core is this share of the rows. It has no limit yet, so it flags none."""

    def around_nearest(distances: Array) -> OutlierRule:
        core = rows[distances <= np.quantile(distances, core_share)]
        return OutlierRule(whiten(LocalBlocks.of(core)))

    # Far rows pull the mean and widen the spread, but move no quantile.
    some = rows_for_quantiles(rows).astype(np.float64)
    median = np.median(some, axis=0)
    spreads = np.quantile(np.abs(some - median), core_share, axis=0)
    distances_by_columns = np.abs(rows - median) @ (1 / np.where(spreads > 0, spreads, np.inf))
    rough = around_nearest(distances_by_columns)
    # A row may also be far only along the data's weakest directions, which no column shows.
    return around_nearest(rough.distances(rows))


def rows_for_quantiles(rows: Array) -> Array:
    return rows[:: max(1, len(rows) // _QUANTILE_ROWS)]


@np.errstate(over="ignore")
def end_of_tail(distances: Array, rows: int) -> float:
    """The distance that hardly any of so many rows would exceed, were the distances log-normal."""
    median, upper = np.maximum(np.quantile(distances, [0.5, _TAIL_QUANTILE]), np.finfo(float).tiny)
    exponent = ndtri(1 - _ROWS_PAST_TAIL / rows) / ndtri(_TAIL_QUANTILE)
    return float(median * (upper / median) ** exponent)
