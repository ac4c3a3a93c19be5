"""Blocks in groups, laid out alike here and on a cluster, so that both take the same steps.

A block is as many rows as fit in a core's cache. A group is a run of blocks whose rows are shuffled
together, and which one worker of a cluster stores as a whole.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from patchica.blocks.base import Blocks, unchanged
from patchica.common.arrays import Array, ceil_div, even_sizes, group_sizes
from patchica.common.threads import map_all

Group = Sequence[Array]
GroupFunction = Callable[[int, Group], Group]
"""From a group's number and its blocks to new blocks."""

# A block and two arrays of its size fit a core's cache, and calls are long enough to hide Python.
# Work on fewer values than this is done sooner than a thread starts.
BLOCK_VALUES = 1 << 17
_MIN_BLOCK_ROWS = 1024  # On fewer, a sum's own matrices weigh too much beside the rows.
_MAX_STRETCH_ROWS = 4096  # so that a `pick` from narrow data has several stretches too

_SEED_LIMIT = 2**63  # the bound of int64, in which NumPy draws whole numbers


class Stretch(NamedTuple):
    """Consecutive rows within a block."""

    block: int  # its index in its group
    start: int
    stop: int

    def within(self, stretches: Sequence["Stretch"]) -> "Stretch":
        """The same rows, if this one's blocks are themselves these stretches of others."""
        block, first, _ = stretches[self.block]
        return Stretch(block, first + self.start, first + self.stop)


def split_group(matrix: Array) -> list[Array]:
    """The blocks of one group, as views of consecutive rows."""
    rows, columns = matrix.shape
    return _split(matrix, even_sizes(rows, max(BLOCK_VALUES // columns, _MIN_BLOCK_ROWS)))


def split_matrix(matrix: Array) -> list[list[Array]]:
    """The groups of a matrix of any size, each as its blocks."""
    return [split_group(group) for group in _split(matrix, group_sizes(*matrix.shape))]


def _split(matrix: Array, sizes: Sequence[int]) -> list[Array]:
    return [matrix[start:end] for start, end in _bounds(sizes)]


def _bounds(sizes: Iterable[int]) -> Iterable[tuple[int, int]]:
    return pairwise(accumulate(sizes, initial=0))


def draw_rows(total: int, count: int, rng: np.random.Generator) -> Array:
    """Distinct indices, in rising order."""
    return np.sort(rng.choice(total, count, replace=False, shuffle=False))


class GroupedBlocks(Blocks):
    """What local blocks and those on a cluster share."""

    def __init__(self, sizes: list[list[int]], columns: int) -> None:
        self._sizes = sizes  # the rows of each block of each group
        self.rows = sum(map(sum, sizes))
        self.columns = columns
        self._stretches: list[tuple[int, Stretch]] = []  # with their groups, once `pick` needs them

    @abstractmethod
    def _map_groups(self, function: GroupFunction) -> Self:
        """The blocks that the function makes of each group."""

    @abstractmethod
    def _select(self, chosen: dict[int, list[Stretch]]) -> Self:
        """Each stretch as a block. `chosen` has those of each group that has any."""

    def map(self, function: Callable[[Array], Array]) -> Self:
        return self._map_groups(partial(_map, function))

    def map_random(
        self, function: Callable[[Array, np.random.Generator], Array], rng: np.random.Generator
    ) -> Self:
        return self._map_groups(partial(_map_random, function, _draw_seed(rng)))

    def shuffled(
        self, rng: np.random.Generator, then: Callable[[Array], Array] = unchanged
    ) -> Self:
        return self._map_groups(partial(_shuffle, then, _draw_seed(rng)))

    def map_and_shuffle(
        self, function: Callable[[Array, np.random.Generator], Array], rng: np.random.Generator
    ) -> Self:
        """`map_random`, and then a shuffle of each group, with no copy of all the rows between."""
        mapped = partial(_map_random, function, _draw_seed(rng))
        shuffle = partial(_shuffle, unchanged, _draw_seed(rng))
        return self._map_groups(lambda number, group: shuffle(number, mapped(number, group)))

    def pick(self, rows: int, rng: np.random.Generator) -> Self:
        """Evenly from all the groups, as these may come from sorted data."""
        if rows >= self.rows:
            return self
        stretches = self._stretches = self._stretches or [
            (group, Stretch(block, *bounds))
            for group, sizes in enumerate(self._sizes)
            for block, size in enumerate(sizes)
            for bounds in _bounds(even_sizes(size, _MAX_STRETCH_ROWS))
            if size
        ]
        # One is drawn from each of so many equal parts.
        count = ceil_div(rows * len(stretches), self.rows)
        parts = np.arange(count + 1) * len(stretches) // count
        chosen: dict[int, list[Stretch]] = {}
        for index in rng.integers(parts[:-1], parts[1:]):
            group, stretch = stretches[index]
            chosen.setdefault(group, []).append(stretch)
        return self._select(chosen)

    def sample(self, rows: int, rng: np.random.Generator) -> Self:
        if rows >= self.rows:
            return self
        return self._map_groups(partial(_sample, rows / self.rows, _draw_seed(rng)))


def _draw_seed(rng: np.random.Generator) -> int:
    """A seed, unlike a generator, gives the same numbers when a lost group is computed again."""
    return int(rng.integers(_SEED_LIMIT))


def _map(function: Callable[[Array], Array], number: int, group: Group) -> Group:
    if sum(block.size for block in group) <= BLOCK_VALUES:
        return list(map(function, group))
    return map_all(function, group)


def _map_random(
    function: Callable[[Array, np.random.Generator], Array], seed: int, number: int, group: Group
) -> Group:
    generators = np.random.default_rng([seed, number]).spawn(len(group))
    calls = list(zip(group, generators, strict=True))
    return map_all(lambda arguments: function(*arguments), calls)


def _shuffle(then: Callable[[Array], Array], seed: int, number: int, group: Group) -> Group:
    matrix = np.concatenate(group)
    order = np.random.default_rng([seed, number]).permutation(len(matrix))
    rows_of_blocks = _split(order, [len(block) for block in split_group(matrix)])
    return map_all(lambda rows: then(matrix.take(rows, axis=0)), rows_of_blocks)


def _sample(share: float, seed: int, number: int, group: Group) -> Group:
    *starts, total = accumulate(map(len, group), initial=0)
    rows = draw_rows(total, math.ceil(share * total), np.random.default_rng([seed, number]))
    of_blocks = zip(group, np.split(rows, np.searchsorted(rows, starts[1:])), starts, strict=True)
    return split_group(np.concatenate([block[own - start] for block, own, start in of_blocks]))
