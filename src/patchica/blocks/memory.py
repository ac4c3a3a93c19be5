"""Blocks in this process's memory, worked on by threads."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

# A block and two arrays of its size fit a core's cache, and calls are long enough to hide Python.
_BLOCK_VALUES = 1 << 17
_MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS = 512, 4096
_BLOCKS_PER_TASK = 2


class MemoryBlocks:
    """`Blocks` that are NumPy arrays."""

    def __init__(self, blocks: Sequence[Array]) -> None:
        self.columns = blocks[0].shape[1]
        # One empty block stays if all are empty, so that sums keep their shapes.
        self._blocks = [block for block in blocks if len(block)] or blocks[:1]
        self.rows = sum(map(len, blocks))

    @classmethod
    def of(cls, matrix: Array) -> "MemoryBlocks":
        """Views of consecutive rows of a matrix, as equal in size as they can be."""
        block_rows = min(max(_BLOCK_VALUES // matrix.shape[1], _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
        return cls(np.array_split(matrix, max(1, -(-len(matrix) // block_rows))))

    def to_array(self) -> Array:
        return np.concatenate(self._blocks)

    def sum(self, function: Callable[[Array], tuple[Array, ...]]) -> tuple[Array, ...]:
        def run(start: int) -> tuple[Array, ...]:
            return _add_up(map(function, self._blocks[start : start + _BLOCKS_PER_TASK]))

        return _add_up(map_in_order(run, range(0, len(self._blocks), _BLOCKS_PER_TASK)))

    def map(self, function: Callable[[Array], Array]) -> "MemoryBlocks":
        return MemoryBlocks(list(map_in_order(function, self._blocks)))

    def map_random(
        self, function: Callable[[Array, np.random.Generator], Array], rng: np.random.Generator
    ) -> "MemoryBlocks":
        jobs = list(zip(self._blocks, rng.spawn(len(self._blocks)), strict=True))
        return MemoryBlocks(list(map_in_order(lambda job: function(*job), jobs)))

    def shuffled(self, rng: np.random.Generator) -> "MemoryBlocks":
        matrix = np.empty((self.rows, self.columns), self._blocks[0].dtype)
        ends = np.cumsum([len(block) for block in self._blocks])
        places = np.split(rng.permutation(self.rows), ends[:-1])
        for rows, block in zip(places, self._blocks, strict=True):
            matrix[rows] = block
        return MemoryBlocks.of(matrix)

    def pick(self, rows: int, rng: np.random.Generator) -> "MemoryBlocks":
        count = -(-rows * len(self._blocks) // self.rows)
        return MemoryBlocks([self._blocks[i] for i in rng.permutation(len(self._blocks))[:count]])


def _add_up(terms: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    terms = iter(terms)
    totals = tuple(np.array(part, np.float64) for part in next(terms))
    for term in terms:
        for total, part in zip(totals, term, strict=True):
            total += part
    return totals
