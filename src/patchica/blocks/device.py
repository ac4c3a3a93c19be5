"""Blocks on a PyTorch device, such as a GPU. Only small matrices go to and fro."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from patchica.blocks.base import Backend, Blocks, Sums, Task, unchanged
from patchica.blocks.groups import draw_rows, split_group
from patchica.blocks.local import LocalBackend, LocalBlocks
from patchica.blocks.storage import BlockStore, InMemory
from patchica.common.arrays import Array
from patchica.common.errors import InputError

_BLOCK_VALUES = 1 << 25  # meant to let a kernel outlast its launch; not measured on a GPU


class DeviceBlocks(Blocks):
    """One tensor, whose slices are the blocks. `on_host` puts them in a store of `store_type`."""

    def __init__(self, matrix: Any, store_type: type[BlockStore] = InMemory) -> None:
        self._matrix = matrix
        self._store_type = store_type
        self.rows, self.columns = matrix.shape
        self._block_rows = max(1, _BLOCK_VALUES // self.columns)

    @classmethod
    def of(
        cls, local: LocalBlocks, device: torch.device, store_type: type[BlockStore] = InMemory
    ) -> Self:
        """A copy in floating point, and in float32 at least."""
        parts = (
            torch.asarray(block.astype(np.result_type(block.dtype, np.float32)), device=device)
            for block in local
        )
        return cls(_stacked(parts, local.rows), store_type)

    def _blocks(self) -> Sequence[Any]:
        return self._matrix.split(self._block_rows)

    def sum(self, function: Callable[[Any], Sums]) -> Sums:
        terms: Any = zip(*map(function, self._blocks()), strict=True)
        return tuple(torch.stack(parts).double().sum(0).cpu().numpy() for parts in terms)

    def map(self, function: Callable[[Any], Array]) -> Self:
        return type(self)(_stacked(map(function, self._blocks()), self.rows), self._store_type)

    def map_random(
        self, function: Callable[[Any, np.random.Generator], Array], rng: np.random.Generator
    ) -> Self:
        return self.map(lambda block: function(block, rng))

    def shuffled(self, rng: np.random.Generator, then: Callable[[Any], Array] = unchanged) -> Self:
        order = torch.asarray(rng.permutation(self.rows), device=self._matrix.device)
        parts = (then(self._matrix[rows]) for rows in order.split(self._block_rows))
        return type(self)(_stacked(parts, self.rows), self._store_type)

    def pick(self, rows: int, rng: np.random.Generator) -> Self:
        start = int(rng.integers(max(self.rows - rows, 0) + 1))
        return type(self)(self._matrix[start : start + rows], self._store_type)

    def sample(self, rows: int, rng: np.random.Generator) -> Self:
        if rows >= self.rows:
            return self
        chosen = torch.asarray(draw_rows(self.rows, rows, rng), device=self._matrix.device)
        return type(self)(self._matrix[chosen], self._store_type)

    def to_array(self) -> Array:
        return self._matrix.cpu().numpy()

    def on_host(self) -> Blocks:
        groups = (split_group(block.cpu().numpy()) for block in self._blocks())
        return LocalBlocks.of_groups(groups, self._store_type)


def _stacked(parts: Iterable[Any], most_rows: int) -> Any:
    """Like `torch.cat`, without holding all the parts at once."""
    whole = None
    rows = 0
    for part in parts:
        if whole is None:
            whole = part.new_empty((most_rows, part.shape[1]))
        whole[rows : rows + len(part)] = part
        rows += len(part)
    assert whole is not None
    return whole[:rows]


@dataclass(frozen=True)
class DeviceBackend(Backend):
    device: torch.device
    host: LocalBackend

    def build(
        self, tasks: Sequence[Task], on_progress: Callable[[float], None]
    ) -> tuple[Blocks, list[Any]]:
        local, metadata = self.host.build(tasks, on_progress)
        # A pick takes consecutive rows here, so the groups must be mixed with each other.
        blocks = DeviceBlocks.of(local, self.device, self.host.store_type)
        return blocks.shuffled(np.random.default_rng(0)), metadata


@contextmanager
def opened(name: str) -> Iterator[torch.device]:
    """The device, if it works in float64. Running out of its memory becomes an `InputError`."""
    try:
        device = torch.device(name)
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except Exception as error:  # Each kind of device fails with an error of its own.
        first_line = str(error).partition("\n")[0]
        first_sentence = first_line.partition(". ")[0].rstrip(".")
        raise InputError(
            f"PyTorch cannot use the device {name} ({first_sentence}). Choose another, or none."
        ) from error
    try:
        yield device
    except torch.OutOfMemoryError as error:
        raise InputError(f"The data does not fit on {name}. Use less, or no device.") from error
