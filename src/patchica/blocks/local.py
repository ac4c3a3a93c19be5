"""Blocks on this machine, worked on by threads. Sums are added in a fixed order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from patchica.blocks.base import Backend, Sums, Task
from patchica.blocks.groups import (
    BLOCK_VALUES,
    Group,
    GroupedBlocks,
    GroupFunction,
    Stretch,
    split_group,
    split_matrix,
)
from patchica.blocks.storage import (
    BlockStore,
    InMemory,
    ScratchFile,
    StoredBlock,
    mapped_block,
    memory_map_of,
)
from patchica.blocks.summation import Total
from patchica.common.arrays import Array
from patchica.common.threads import feed_in_order, run_all, serial_blas


class _NumberedBlock(NamedTuple):
    group: int
    block: StoredBlock


class LocalBlocks(GroupedBlocks):
    """Blocks that are derived from these, as by `map`, go into a new store of `store_type`."""

    def __init__(self, groups: list[list[StoredBlock]], store_type: type[BlockStore]) -> None:
        sizes = [[block.shape[0] for block in group] for group in groups]
        super().__init__(sizes, columns=groups[0][0].shape[1])
        self._groups = groups
        self._store_type = store_type
        numbered = [
            _NumberedBlock(number, block) for number, group in enumerate(groups) for block in group
        ]
        # One empty block stays if all are empty, so that sums keep their shapes.
        self._filled = [each for each in numbered if each.block.shape[0]] or numbered[:1]

    @classmethod
    def of_groups(cls, groups: Iterable[Group], store_type: type[BlockStore] = InMemory) -> Self:
        """Each group is stored before the next is asked for, so they need not fit in memory."""
        store = store_type()
        return cls([list(map(store.put, group)) for group in groups], store_type)

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """Views of a matrix. If it is memory-mapped, what is derived from it goes to disk too."""
        groups = split_matrix(matrix)
        file = memory_map_of(matrix)
        if file is None:
            return cls.of_groups(groups)
        mapped = [[mapped_block(file, block) for block in group] for group in groups]
        return cls(mapped, ScratchFile)

    def __iter__(self) -> Iterator[Array]:
        return (each.block.load() for each in self._filled)

    @serial_blas
    def to_array(self, function: Callable[[Array], Array] = np.asarray) -> Array:
        """All the rows, after `function`, which must keep their number."""
        starts = list(accumulate((each.block.shape[0] for each in self._filled), initial=0))
        first = function(self._filled[0].block.load())
        whole = np.empty((self.rows, first.shape[1]), first.dtype)
        whole[: len(first)] = first

        def fill(index: int) -> None:
            whole[starts[index] : starts[index + 1]] = function(self._filled[index].block.load())

        run_all(fill, range(1, len(self._filled)))
        return whole

    def sum(self, function: Callable[[Array], Sums]) -> Sums:
        if len(self._filled) == 1:
            sums = function(self._filled[0].block.load())
            return tuple(np.array(part, np.float64) for part in sums)
        total = Total()
        feed_in_order(
            lambda each: (each.group, function(each.block.load())),
            self._filled,
            lambda result: total.add_block(*result),
            serial=self.rows * self.columns <= BLOCK_VALUES,
        )
        return total.sums()

    def _map_groups(self, function: GroupFunction) -> Self:
        results = (
            function(number, [block.load() for block in group])
            for number, group in enumerate(self._groups)
        )
        return self.of_groups(results, self._store_type)

    def _select(self, chosen: dict[int, list[Stretch]]) -> Self:
        groups = [
            [self._groups[group][block].rows(start, stop) for block, start, stop in stretches]
            for group, stretches in chosen.items()
        ]
        return type(self)(groups, self._store_type)


@dataclass(frozen=True)
class LocalBackend(Backend):
    """Runs one task at a time, as a task has threads of its own."""

    store_type: type[BlockStore] = InMemory

    def build(
        self, tasks: Sequence[Task], on_progress: Callable[[float], None]
    ) -> tuple[LocalBlocks, list[Any]]:
        all_metadata: list[Any] = []

        def groups() -> Iterable[Group]:
            for done, task in enumerate(tasks, 1):
                matrices, metadata = task()
                all_metadata.append(metadata)
                on_progress(done / len(tasks))
                while matrices:  # Emptying the list frees each matrix once it is on disk.
                    yield split_group(matrices.pop(0))

        return LocalBlocks.of_groups(groups(), self.store_type), all_metadata
