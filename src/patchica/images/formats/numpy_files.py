"""Plain arrays: read from .npy and .mat files, and written as .npy."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from patchica.common.arrays import Array
from patchica.common.errors import InputError, some_names
from patchica.images.arrays import (
    array_shapes,
    image_like_arrays,
    map_array,
    read_array,
    variable_kinds,
)
from patchica.images.formats.axes import array_image
from patchica.images.formats.losses import names_of_metadata
from patchica.images.formats.stored import Metadata, StoredImage, page_view

SUFFIX = ".npy"

_BATCH_BYTES = 2**26  # how much of a file is in memory at a time


def read(path: Path, axes: str | None) -> StoredImage:
    image = array_image(read_array_file(path), axes, str(path), Metadata(SUFFIX))

    def pages() -> Iterator[Array]:
        # Mapped anew for each page, as whatever a map has touched stays resident.
        for index in np.ndindex(image.stack_shape):
            yield page_view(map_array(path), image.axes)[index].astype(image.dtype)

    if path.suffix.lower() != SUFFIX:
        others = [name for name in variable_kinds(path) if name != _image_name(path)]
        return replace(image, not_kept=tuple(f"the variable {name}" for name in others))
    return replace(image, pages=pages) if path.stat().st_size > _BATCH_BYTES else image


def read_array_file(path: Path) -> Array:
    """A .npy file's array as a memory map, or a .mat file's only array that could be an image."""
    name = _image_name(path)
    return map_array(path) if path.suffix.lower() == SUFFIX else read_array(path, name)


def _image_name(path: Path) -> str:
    shapes = array_shapes(path)
    if not shapes:
        raise InputError(f"{path} holds no plain array of numbers. Save the image as one.")
    names = image_like_arrays(shapes) or list(shapes)
    if len(names) > 1:
        raise InputError(
            f"{path} holds several arrays ({some_names(names)}). Save each in a file of its own."
        )
    return names[0]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Returns what the file could not hold."""
    if len(images) != 1:
        raise InputError(
            f"There are {len(images)} images, and a .npy file holds one. Write them as .tif."
        )
    (image,) = images
    header = {"descr": npy.dtype_to_descr(image.dtype), "fortran_order": False}
    pages = (page for _, page in zip(range(image.page_count), image.pages(), strict=True))
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header | {"shape": tuple(map(int, image.shape))})
        if re.fullmatch("k*[hwc]+", image.axes):
            order = ["hwc".index(axis) for axis in image.axes.lstrip("k")]
            for page in pages:
                file.write((page if len(order) == 3 else page[..., 0]).transpose(order).tobytes())
            return names_of_metadata(image.metadata)
        # On a full disk, writing to a memory map would end the process without an error.
        size = math.prod(image.shape) * image.dtype.itemsize
        for start in range(0, size, _BATCH_BYTES):
            file.write(bytes(min(_BATCH_BYTES, size - start)))
    _scatter(path, image, pages)
    return names_of_metadata(image.metadata)


def _scatter(path: Path, image: StoredImage, pages: Iterable[Array]) -> None:
    """For a layout such as hwk, which spreads each page over the whole file.

    A batch of pages is written a few rows at a time, so that only a part of the file is touched.
    """
    page_bytes = math.prod(image.page_shape) * image.dtype.itemsize
    height = image.page_shape[0]
    rows = max(1, height * _BATCH_BYTES // (page_bytes * image.page_count))
    batch_size = max(1, _BATCH_BYTES // page_bytes)
    pages = iter(pages)
    done = 0
    while batch := list(islice(pages, batch_size)):
        indices = np.unravel_index(range(done, done + len(batch)), image.stack_shape)
        for top in range(0, height, rows):
            # Mapped anew each time, as whatever a map has touched stays resident.
            mapped = page_view(npy.open_memmap(path, "r+"), image.axes)
            own_rows = slice(top, top + rows)
            where: tuple[Any, ...] = (*indices, own_rows)
            mapped[where] = np.stack([page[own_rows] for page in batch])
        done += len(batch)
