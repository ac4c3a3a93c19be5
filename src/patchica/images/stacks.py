"""Images, and stacks of them, in NumPy and MATLAB files."""

import math
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.settings import Reading
from patchica.images import matlab
from patchica.images.arrays import (
    MAX_VALUES,
    array_shapes,
    choose_array,
    map_array,
    read_array,
    read_matlab_part,
)
from patchica.images.formats.refusals import check_pages, check_pixels
from patchica.images.matrices import refuse_patch_matrix

_MIN_SIDE = 5  # A shorter axis counts channels or images.
_MAX_ASPECT = 3
_LAYOUTS = ("hw", "hwc", "chw", "khw", "hwk", "khwc", "kchw", "hwck")


class LastArray:
    """A MATLAB array that is read whole is kept for its other images."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[Path, str], Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return LastArray, ()  # A worker reads for itself.

    def read(self, path: Path, key: str) -> Array:
        with self._lock:
            if (path, key) not in self._kept:
                self._kept.clear()
                self._kept[path, key] = read_array(path, key)
            return self._kept[path, key]


@dataclass(frozen=True)
class Stack:
    """An array in a file, whose `axes` are k images, h rows, w columns and c channels.

    An axis of length 1 that means nothing is marked with a 1.
    """

    key: str
    axes: str
    shape: tuple[int, ...]  # as stored
    is_guessed: bool
    in_parts: bool  # for a MATLAB file: whether each image is read on its own
    last: LastArray = field(repr=False, compare=False)

    @classmethod
    def open(cls, path: Path, reading: Reading, last: LastArray) -> Self:
        """From the header alone."""
        shapes = array_shapes(path)
        pictures = [name for name, s in shapes.items() if sum(n >= _MIN_SIDE for n in s) > 1]
        only = path.suffix.lower() == ".npy"
        key = choose_array(path, shapes, None if only else reading.key, pictures)
        shape = shapes[key]
        if reading.axes is None or len(reading.axes) != len(shape):
            shape = tuple(length for length in shape if length != 1)
        axes = reading.axes or _only_layout(path, shape)
        sizes = dict(zip(axes, shape, strict=False))
        if len(axes) != len(shape) or sizes.get("c", 1) > 4:
            raise InputError(f"--axes {axes} does not fit {path}, which has shape {shapes[key]}.")
        check_pixels(path, sizes["w"], sizes["h"])
        check_pages(path, sizes.get("k", 1))
        letters = iter(axes)
        if shape != shapes[key]:
            axes = "".join("1" if length == 1 else next(letters) for length in shapes[key])
        in_parts = not only and _reads_in_parts(path, key, axes, shapes[key])
        return cls(key, axes, shapes[key], reading.axes is None, in_parts, last)

    def __len__(self) -> int:
        return self.shape[self.axes.index("k")] if "k" in self.axes else 1

    def image(self, path: Path, index: int) -> Array:
        chosen = {"k": index, "1": 0}
        part = tuple(chosen.get(axis, slice(None)) for axis in self.axes)
        if path.suffix.lower() == ".npy":
            page = map_array(path)[part]
        elif self.in_parts:
            page = read_matlab_part(path, self.key, part)
        else:
            page = self.last.read(path, self.key)[part]
        own = [axis for axis in self.axes if axis not in chosen]
        page = page.transpose([own.index(axis) for axis in "hwc" if axis in own])
        if self.is_guessed and page.ndim == 2 and len(self) == 1:
            refuse_patch_matrix(page, str(path), "say so with --axes hw")
        return np.array(page, page.dtype.newbyteorder("="), order="C")


@dataclass(frozen=True)
class Slice:
    """One image of a stack."""

    stack: Stack
    index: int

    def pixels(self, path: Path) -> Array:
        return self.stack.image(path, self.index)


def _reads_in_parts(path: Path, key: str, axes: str, shape: tuple[int, ...]) -> bool:
    """Where chunks hold several images, that is slow, and only for what is too large otherwise."""
    if math.prod(shape) > MAX_VALUES:
        return matlab.is_hdf5(path)
    return "k" in axes and matlab.is_stored_in_pages(path, key, axes.index("k"))


def _only_layout(path: Path, shape: tuple[int, ...]) -> str:
    layouts = [axes for axes in _LAYOUTS if len(axes) == len(shape) and _is_usual(axes, shape)]
    if layouts[:1] == ["hwc"] and shape[2] == 3:
        return "hwc"
    if len(layouts) > 1:
        # Two long axes of about one length are an image's, and the odd one counts images.
        layouts = [axes for axes in layouts if _aspect(axes, shape) <= _MAX_ASPECT] or layouts
    if len(layouts) == 1:
        return layouts[0]
    choices = " or ".join(layouts) or "such as khw or khwc"
    raise InputError(
        f"{path} has shape {shape}, which doesn't settle what its axes are. Say so with --axes "
        f"{choices} (k images, h rows, w columns, c channels)."
    )


def _is_usual(axes: str, shape: tuple[int, ...]) -> bool:
    sizes = dict(zip(axes, shape, strict=True))
    channels = (3, 4) if "wc" in axes else (3,)
    return min(sizes["h"], sizes["w"]) >= _MIN_SIDE and sizes.get("c", 3) in channels


def _aspect(axes: str, shape: tuple[int, ...]) -> float:
    sides = shape[axes.index("h")], shape[axes.index("w")]
    return max(sides) / min(sides)
