"""How far out each row lies, by a measure that the far rows have no say in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from patchica.blocks.base import Blocks, Sums
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array, centered_responses, library
from patchica.ica.whitening import Whitening

_QUANTILE_ROWS = 500
_UPPER = 0.8  # With the median, this quantile of the distances tells how long their tail is.
_ALONG = 0.97  # the share of a row's energy that makes it one source's own


@dataclass(frozen=True)
class Screen:
    """Stops the rows beyond a Mahalanobis distance from the core, but not a source's own tail."""

    core: Whitening
    limit: float = np.inf
    sources: Array | None = None  # their filters

    @np.errstate(over="ignore")
    def distances(self, block: Array) -> Array:
        white = self.core.apply(block, "float64")
        return library(white).einsum("ij,ij->i", white, white) ** 0.5

    def marks(self, block: Array) -> Array:
        """(rows, 1), true for those that it stops."""
        stopped = self.distances(block) > self.limit
        if self.sources is not None:
            stopped &= ~self._along(self.sources, _ALONG, block).any(1)
        return stopped[:, None]

    def passing(self, block: Array) -> Array:
        return block[~self.marks(block)[:, 0]]

    def tally(self, data: Blocks, filters: Array, share: float = _ALONG) -> tuple[int, Array]:
        """How many rows it stops, and how many of them lie along each of these sources."""
        stopped, along = data.sum(partial(self._tally, filters, share))
        return int(stopped), along

    def _tally(self, filters: Array, share: float, block: Array) -> Sums:
        marks = self.marks(block)[:, 0]
        return marks.sum(), self._along(filters, share, block[marks]).sum(0)

    @np.errstate(over="ignore")
    def _along(self, filters: Array, share: float, block: Array) -> Array:
        """(rows, k), whether each row lies along each source of unit variance."""
        squares = centered_responses(self.core.mean, filters, block) ** 2
        energy = squares.sum(1)[:, None]
        # Each of the other sources adds about 1, and up to twice that by chance.
        return (squares > share * (energy - 2 * len(filters))) & (squares > energy / 2)


def screen_from_core(rows: Array, share: float, whiten: Callable[[Blocks], Whitening]) -> Screen:
    """Measures by this share of the rows, those nearest to the middle. It stops none yet."""

    def nearest(distances: Array) -> Screen:
        return Screen(whiten(LocalBlocks.of(rows[distances <= np.quantile(distances, share)])))

    # Far rows pull the mean and widen the spread, but move no quantile.
    some = rows[:: max(1, len(rows) // _QUANTILE_ROWS)].astype(np.float64)
    middle = np.median(some, axis=0)
    typical = np.quantile(np.abs(some - middle), share, axis=0)
    by_columns = np.abs(rows - middle) @ (1 / np.where(typical > 0, typical, np.inf))
    # A row may also be far only along the data's weakest directions.
    return nearest(nearest(by_columns).distances(rows))


@np.errstate(over="ignore")
def end_of_tail(distances: Array, rows: int) -> float:
    """How far out one in ten times so many rows would lie, were the distances log-normal."""
    median, upper = np.maximum(np.quantile(distances, [0.5, _UPPER]), np.finfo(float).tiny)
    return float(median * (upper / median) ** (ndtri(1 - 0.1 / rows) / ndtri(_UPPER)))
