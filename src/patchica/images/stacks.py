"""Images, and stacks of them, in NumPy and MATLAB files."""

import math
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.layouts import (
    RGB_CHANNELS,
    Candidate,
    LayoutPolicy,
    Shape,
    axis_lengths,
    in_standard_order,
    likely_layouts,
    only_layout,
)
from patchica.common.settings import ArrayReading, Stacking
from patchica.images import matlab
from patchica.images.arrays import (
    MAX_VALUES,
    MIN_IMAGE_SIDE,
    array_shapes,
    choose_array,
    image_like_arrays,
    map_array,
    read_array,
    read_matlab_part,
)
from patchica.images.formats.refusals import check_pages, check_pixels
from patchica.images.formats.stored import MAX_PICTURE_CHANNELS
from patchica.images.matrices import refuse_patch_matrix

# Two long axes of about one length are an image's, and the odd one counts images. No data is
# recorded behind this ratio.
_USUAL_ASPECT = 3
_RGB_OR_RGBA = (RGB_CHANNELS, MAX_PICTURE_CHANNELS)
_POLICY = LayoutPolicy(
    counted="images",
    candidates=(
        Candidate("hw"),
        Candidate("hwc", _RGB_OR_RGBA),
        Candidate("chw"),
        Candidate("khw"),
        Candidate("hwk", unlikely_counts=(RGB_CHANNELS,)),
        Candidate("khwc", _RGB_OR_RGBA),
        Candidate("kchw"),
        Candidate("hwck", _RGB_OR_RGBA),
    ),
    sides=range(MIN_IMAGE_SIDE, sys.maxsize),
    aspect_limits=(_USUAL_ASPECT, math.inf),
    examples="khw or khwc",
)
MANY_CHANNELS = range(1, 33)  # A longer axis is taken for channels only if the user says so.
_SINGLETON = "1"  # in a layout, an axis of length 1 that means nothing


class ArrayCache:
    """Keeps the last MATLAB array that had to be read whole, for its other images."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[Path, str], Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayCache, ()  # A cluster's worker gets an empty one.

    def read(self, path: Path, key: str) -> Array:
        with self._lock:
            if (path, key) not in self._kept:
                self._kept.clear()
                self._kept[path, key] = read_array(path, key)
            return self._kept[path, key]


@dataclass(frozen=True)
class Stack:
    """An array in a file, and what its axes are."""

    key: str
    axes: str  # a letter for each entry of `shape`: k, h, w, c or `_SINGLETON`
    shape: Shape  # as stored
    is_guessed: bool  # whether the axes were told from the shape
    reads_by_image: bool  # for a MATLAB file: whether each image is read on its own
    cache: ArrayCache = field(repr=False, compare=False)

    @classmethod
    def open(cls, path: Path, reading: ArrayReading, cache: ArrayCache, stacking: Stacking) -> Self:
        """Reads only the file's headers."""
        shapes = array_shapes(path)
        is_npy = path.suffix.lower() == ".npy"
        key = choose_array(path, shapes, None if is_npy else reading.key, image_like_arrays(shapes))
        axes = _checked_axes(path, shapes[key], reading.axes, stacking)
        by_image = not is_npy and _reads_by_image(path, key, axes, shapes[key])
        return cls(key, axes, shapes[key], reading.axes is None, by_image, cache)

    def __len__(self) -> int:
        return self.shape[self.axes.index("k")] if "k" in self.axes else 1

    def image(self, path: Path, index: int) -> Array:
        fixed = {"k": index, _SINGLETON: 0}
        part = tuple(fixed.get(axis, slice(None)) for axis in self.axes)
        if path.suffix.lower() == ".npy":
            page = map_array(path)[part]
        elif self.reads_by_image:
            page = read_matlab_part(path, self.key, part)
        else:
            page = self.cache.read(path, self.key)[part]
        page = in_standard_order(page, "".join(axis for axis in self.axes if axis not in fixed))
        if self.is_guessed and page.ndim == 2 and len(self) == 1:
            refuse_patch_matrix(page, str(path), "say so with `axes='hw'`")
        return np.array(page, page.dtype.newbyteorder("="), order="C")


@dataclass(frozen=True)
class StackPage:
    """One image of a stack."""

    stack: Stack
    index: int

    def pixels(self, path: Path) -> Array:
        return self.stack.image(path, self.index)


def _policy(stacking: Stacking) -> LayoutPolicy:
    """With `channels`, a third axis holds them, unless it is needed for `frames`."""
    if not stacking.channels:
        return _POLICY
    three_axes = ("khw", "hwk") if stacking.frames > 1 else ("hwc", "chw")
    layouts = ("hw", *three_axes, "khwc", "kchw", "hwck")
    candidates = tuple(Candidate(layout, MANY_CHANNELS) for layout in layouts)
    return _POLICY._replace(candidates=candidates, examples="hwc or kchw")


def _checked_axes(path: Path, stored_shape: Shape, given: str | None, stacking: Stacking) -> str:
    """The user's layout or the only likely one. Either may pass over the axes of length 1."""
    shape, policy = stored_shape, _policy(stacking)
    if given is None or len(given) != len(shape):
        shape = tuple(length for length in shape if length != 1)
    axes = given or only_layout(policy, likely_layouts(policy, shape), str(path), shape)
    lengths = axis_lengths(axes, shape)
    if lengths is None or (lengths.get("c", 1) > MAX_PICTURE_CHANNELS and not stacking.channels):
        raise InputError(f"`axes={axes!r}` does not fit {path}, which has shape {stored_shape}.")
    check_pixels(path, lengths["w"], lengths["h"])
    check_pages(path, lengths.get("k", 1))
    if shape == stored_shape:
        return axes
    letters = iter(axes)
    return "".join(_SINGLETON if length == 1 else next(letters) for length in stored_shape)


def _reads_by_image(path: Path, key: str, axes: str, shape: Shape) -> bool:
    """That is slow if an HDF5 chunk holds several images, and then only done where it must be."""
    if math.prod(shape) > MAX_VALUES:
        return matlab.is_hdf5(path)
    return "k" in axes and matlab.is_stored_in_pages(path, key, axes.index("k"))
