"""Where this machine keeps blocks: in memory, or in a file whose pages don't stay resident."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError


class Kept(NamedTuple):
    shape: tuple[int, ...]
    load: Callable[[], Array]


Keep = Callable[[Array], Kept]
Shelf = Callable[[], Keep]
"""Makes room for one set of blocks, which is free again once the last of them is dropped."""


def in_memory() -> Keep:
    return lambda block: Kept(block.shape, lambda: block)


class ScratchFile:
    """A shelf on disk. The file has no name, so not even a killed process leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="patchica-", buffering=0)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def __call__(self, block: Array) -> Kept:
        if not block.size:
            return in_memory()(block)
        offset, data = self._size, np.ascontiguousarray(block).data.cast("B")
        try:
            while self._size < offset + len(data):
                self._size += self._file.write(data[self._size - offset :])
        except OSError as error:
            raise InputError(
                f"Cannot keep the data in {tempfile.gettempdir()} ({error.strerror}). Set TMPDIR "
                "to a folder with more room."
            ) from error
        return Kept(block.shape, partial(self._load, block.dtype, offset, block.shape))

    def _load(self, dtype: np.dtype[np.generic], offset: int, shape: tuple[int, ...]) -> Array:
        # A copy, as each memory map keeps a file descriptor open, and a group has many blocks.
        return np.array(np.memmap(self._file, dtype, "r", offset, shape))

    @classmethod
    def stack(cls, parts: Iterable[Array]) -> Array:
        """Matrices of one width and dtype, as one that is memory-mapped."""
        file, rows = cls(), 0
        for part in parts:
            rows += file(part).shape[0]
        return np.memmap(file._file, part.dtype, "r", 0, (rows, part.shape[1]))


def mapped_file(array: Array) -> np.memmap | None:
    """The memory-mapped array that this one is a view of, if any."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.base is not None else None


def in_place(file: np.memmap, block: Array) -> Kept:
    """For a view of the user's own mapped file."""

    def load() -> Array:
        copy = block.copy()
        # Changes to a copy-on-write map live only in its pages.
        if isinstance(file.base, mmap.mmap) and file.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
            file.base.madvise(mmap.MADV_DONTNEED)
        return copy

    return Kept(block.shape, load)
