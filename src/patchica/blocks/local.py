"""Blocks on this machine, worked on by threads. Sums are added in a fixed order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from patchica.blocks.adding import Total
from patchica.blocks.base import Backend, Recipe, Sums
from patchica.blocks.groups import (
    BLOCK_VALUES,
    Group,
    GroupedBlocks,
    Regroup,
    split_group,
    split_matrix,
)
from patchica.blocks.storage import Kept, ScratchFile, Shelf, in_memory, in_place, mapped_file
from patchica.common.arrays import Array
from patchica.common.threads import feed_in_order, map_in_order


class LocalBlocks(GroupedBlocks):
    """Blocks that are made from these go onto a new `shelf` of the same kind."""

    def __init__(self, groups: list[list[Kept]], shelf: Shelf) -> None:
        sizes = [[block.shape[0] for block in group] for group in groups]
        super().__init__(sizes, groups[0][0].shape[1])
        self._groups, self._shelf = groups, shelf
        numbered = [(number, kept) for number, group in enumerate(groups) for kept in group]
        # One empty block stays if all are empty, so that sums keep their shapes.
        self._filled = [each for each in numbered if each[1].shape[0]] or numbered[:1]

    @classmethod
    def keeping(cls, groups: Iterable[Group], shelf: Shelf = in_memory) -> Self:
        keep = shelf()
        return cls([list(map(keep, group)) for group in groups], shelf)

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """Views of a matrix. If it is memory-mapped, what is made from it goes to disk too."""
        groups, file = split_matrix(matrix), mapped_file(matrix)
        if file is None:
            return cls.keeping(groups)
        return cls([list(map(partial(in_place, file), group)) for group in groups], ScratchFile)

    def __iter__(self) -> Iterator[Array]:
        return (kept.load() for _, kept in self._filled)

    def to_array(self, function: Callable[[Array], Array] = np.asarray) -> Array:
        """All the rows, or what a function that drops none makes of them."""
        whole, start = None, 0
        for part in map_in_order(lambda each: function(each[1].load()), self._filled):
            if whole is None:
                whole = np.empty((self.rows, part.shape[1]), part.dtype)
            whole[start : start + len(part)] = part
            start += len(part)
        assert whole is not None
        return whole

    def sum(self, function: Callable[[Array], Sums]) -> Sums:
        if len(self._filled) == 1:
            return tuple(np.array(part, np.float64) for part in function(self._filled[0][1].load()))
        total = Total()
        feed_in_order(
            lambda each: (each[0], function(each[1].load())),
            self._filled,
            lambda result: total.add_block(*result),
            alone=self.rows * self.columns <= BLOCK_VALUES,
        )
        return total.sums()

    def _regrouped(self, function: Regroup) -> Self:
        loaded = ([kept.load() for kept in group] for group in self._groups)
        return self.keeping((function(*job) for job in enumerate(loaded)), self._shelf)

    def _only(self, chosen: dict[int, list[int]]) -> Self:
        groups = [[self._groups[group][i] for i in blocks] for group, blocks in chosen.items()]
        return type(self)(groups, self._shelf)


@dataclass(frozen=True)
class LocalBackend(Backend):
    """Runs one recipe at a time, which uses threads of its own."""

    shelf: Shelf = in_memory

    def build(
        self, recipes: Sequence[Recipe], advance: Callable[[float], None]
    ) -> tuple[LocalBlocks, list[Any]]:
        remarks: list[Any] = []

        def groups() -> Iterable[Group]:
            for recipe in recipes:
                matrices, remark = recipe()
                remarks.append(remark)
                advance(len(remarks) / len(recipes))
                while matrices:
                    yield split_group(matrices.pop(0))

        return LocalBlocks.keeping(groups(), self.shelf), remarks
