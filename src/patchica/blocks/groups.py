"""Blocks in groups, laid out alike here and on a cluster, so that both take the same steps.

A block fits a core's cache. A group is as much as is shuffled together, or is one worker's to keep.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, even_sizes, group_sizes
from patchica.common.threads import map_in_order

Group = Sequence[Array]
Regroup = Callable[[int, Group], Group]
"""From a group's number and its blocks to new blocks."""

# A block and two arrays of its size fit a core's cache, and calls are long enough to hide Python.
# Fewer values than this are done sooner than a thread starts.
BLOCK_VALUES = 1 << 17
_MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS = 512, 4096


def split_group(matrix: Array) -> list[Array]:
    """Views of consecutive rows."""
    rows, columns = matrix.shape
    most = min(max(BLOCK_VALUES // columns, _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
    return _split(matrix, even_sizes(rows, most))


def split_matrix(matrix: Array) -> list[list[Array]]:
    return [split_group(group) for group in _split(matrix, group_sizes(*matrix.shape))]


def _split(matrix: Array, sizes: Sequence[int]) -> list[Array]:
    return [matrix[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


class GroupedBlocks(Blocks):
    """What is the same, whoever keeps the groups."""

    def __init__(self, sizes: list[list[int]], columns: int) -> None:
        self._sizes, self.rows, self.columns = sizes, sum(map(sum, sizes)), columns

    @abstractmethod
    def _regrouped(self, function: Regroup) -> Self: ...

    @abstractmethod
    def _only(self, chosen: dict[int, list[int]]) -> Self:
        """These blocks of these groups."""

    def map(self, function: Callable[[Array], Array]) -> Self:
        return self._regrouped(partial(_map, function))

    def map_random(
        self, function: Callable[[Array, np.random.Generator], Array], rng: np.random.Generator
    ) -> Self:
        # A seed, unlike a generator, gives the same again when a lost group is made anew.
        return self._regrouped(partial(_map_random, function, int(rng.integers(2**63))))

    def shuffled(self, rng: np.random.Generator) -> Self:
        if len(self._sizes) == len(self._sizes[0]) == 1:
            return self
        return self._regrouped(partial(_shuffle, int(rng.integers(2**63))))

    def pick(self, rows: int, rng: np.random.Generator) -> Self:
        """Whole blocks, evenly from all the groups, as these may come from sorted data."""
        if rows >= self.rows:
            return self
        ends = np.cumsum([sum(sizes) for sizes in self._sizes])
        count = -(-rows * sum(map(len, self._sizes)) // self.rows)
        marks = (np.arange(count) + rng.random()) * (self.rows / count)
        groups, wanted = np.unique(np.searchsorted(ends, marks, "right"), return_counts=True)
        return self._only(
            {
                group: rng.permutation(np.flatnonzero(self._sizes[group]))[:number].tolist()
                for group, number in zip(groups.tolist(), wanted, strict=True)
            }
        )


def _map(function: Callable[[Array], Array], number: int, group: Group) -> Group:
    return _each(function, group, sum(block.size for block in group))


def _map_random(
    function: Callable[[Array, np.random.Generator], Array], seed: int, number: int, group: Group
) -> Group:
    jobs = zip(group, np.random.default_rng([seed, number]).spawn(len(group)), strict=True)
    return list(map_in_order(lambda job: function(*job), list(jobs)))


def _shuffle(seed: int, number: int, group: Group) -> Group:
    matrix = np.concatenate(group)
    order = np.random.default_rng([seed, number]).permutation(len(matrix))
    parts = _split(order, [len(block) for block in split_group(matrix)])
    return _each(partial(matrix.take, axis=0), parts, matrix.size)


def _each(function: Callable[[Array], Array], items: Group, values: int) -> Group:
    """On threads, unless the work is on so few values that it is done before one starts."""
    return list(map(function, items) if values <= BLOCK_VALUES else map_in_order(function, items))
