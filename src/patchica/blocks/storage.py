"""Where this machine stores blocks: in memory, or in a file whose pages don't stay resident."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from patchica.blocks.arithmetic import Order
from patchica.common.arrays import Array
from patchica.common.errors import InputError


class StoredBlock(NamedTuple):
    shape: tuple[int, ...]
    load: Callable[[], Array]

    def rows(self, start: int, stop: int) -> "StoredBlock":
        return StoredBlock((stop - start, self.shape[1]), lambda: self.load()[start:stop])


class BlockStore(Protocol):
    """Room for one set of blocks, which is free again once the last of them is dropped."""

    def put(self, block: Array) -> StoredBlock: ...


class InMemory:
    """A store that leaves each block where it is."""

    def put(self, block: Array) -> StoredBlock:
        return StoredBlock(block.shape, lambda: block)


class ScratchFile:
    """A store on disk. The file has no name, so not even a killed process leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="patchica-", buffering=0)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def put(self, block: Array) -> StoredBlock:
        if not block.size:  # A memory map cannot be empty.
            return InMemory().put(block)
        order: Order = "F" if block.flags.f_contiguous else "C"
        load = partial(self._load, block.dtype, self._size, block.shape, order)
        self._append(block.ravel(order))
        return StoredBlock(block.shape, load)

    def _append(self, values: Array) -> None:
        offset, data = self._size, values.data.cast("B")
        try:
            while self._size < offset + len(data):  # An unbuffered write may take only a part.
                self._size += self._file.write(data[self._size - offset :])
        except OSError as error:
            raise InputError(
                f"Cannot keep the data in {tempfile.gettempdir()} ({error.strerror}). Set TMPDIR "
                "to a folder with more room."
            ) from error

    def _load(
        self, dtype: np.dtype[np.generic], offset: int, shape: tuple[int, ...], order: Order
    ) -> Array:
        # A copy, as each memory map keeps a file descriptor open, and a group has many blocks.
        return np.array(np.memmap(self._file, dtype, "r", offset, shape, order))

    @classmethod
    def stack(cls, parts: Iterable[Array]) -> Array:
        """Matrices of one width and dtype, as one that is memory-mapped."""
        store = cls()
        rows = 0
        for part in parts:
            store._append(part.ravel())
            rows += len(part)
        return np.memmap(store._file, part.dtype, "r", 0, (rows, part.shape[1]))


def memory_map_of(array: Array) -> np.memmap | None:
    """The memory-mapped array that this one is a view of, if any."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.base is not None else None


def mapped_block(file: np.memmap, block: Array) -> StoredBlock:
    """A view of the user's own memory map, whose pages are released after each load."""

    def load() -> Array:
        copy = block.copy()
        # Changes to a copy-on-write map live only in its pages, so those must stay.
        if isinstance(file.base, mmap.mmap) and file.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
            file.base.madvise(mmap.MADV_DONTNEED)
        return copy

    return StoredBlock(block.shape, load)
