"""Plain arrays: read from .npy and .mat files, and written as .npy."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from patchica.common.arrays import Array
from patchica.common.errors import InputError, some_names
from patchica.images.arrays import array_shapes, map_array, read_array
from patchica.images.formats.stored import Metadata, StoredImage, page_view

SUFFIX = ".npy"

_MIN_SIDE = 5  # A shorter axis counts channels or images.
_BATCH_BYTES = 2**26
_COLORS = {
    "inverted": "the mark that zero is white",
    "cmyk": "the mark that the channels are CMYK",
    "other": "the colour space",
}
_GEO_CODES = (33550, 33922, 34264, 34735)
_IDLE_TAGS = [(305, "tifffile.py\0"), (274, "\1\0"), (274, "\0\1"), (254, "\0" * 4)]


def read_array_file(path: Path) -> Array:
    """A .npy file's array as a memory map, or a .mat file's only array that could be an image."""
    shapes = array_shapes(path)
    if not shapes:
        raise InputError(f"{path} holds no plain array of numbers. Save the image as one.")
    if path.suffix.lower() == SUFFIX:
        return map_array(path)
    names = [name for name, shape in shapes.items() if sum(n >= _MIN_SIDE for n in shape) > 1]
    names = names or list(shapes)
    if len(names) > 1:
        raise InputError(
            f"{path} holds several arrays ({some_names(names)}). Save each in a file of its own."
        )
    return read_array(path, names[0])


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


def names_of_metadata(metadata: Metadata) -> list[str]:
    """All that a file of bare samples lacks."""
    present = {
        "the palette (the samples are its indices)": metadata.palette,
        "the mark that alpha is premultiplied": metadata.alpha == "premultiplied",
        f"white at {metadata.maximum}": metadata.maximum and not metadata.palette,
        f"the no-data value {metadata.no_data}": metadata.no_data is not None,
        "the resolution": metadata.resolution,
        "the ICC profile": metadata.icc_profile,
        "EXIF data": metadata.exif,
        "XMP data": metadata.xmp,
    }
    names = [name for name, value in present.items() if value]
    if metadata.color in _COLORS:
        names.append(_COLORS[metadata.color])
    return names + native_names(metadata)


def native_names(metadata: Metadata) -> list[str]:
    """What is lost with `native`, in another format than its own."""
    if not metadata.native:
        return []
    if metadata.suffix == ".fits":
        has_others = "before" in metadata.native or "after" in metadata.native
        names = ["FITS header cards"] if "header" in metadata.native else []
        return [*names, "FITS tables and other extensions"] if has_others else names
    if metadata.suffix != ".tif":
        return [f"the metadata that only {metadata.suffix or 'its own format'} files hold"]
    try:
        runs = metadata.native.get("tags", [])
        tag_names = [_tiff_tag_name(code, value) for _, _, code, _, value in runs]
    except (TypeError, ValueError):
        return ["TIFF tags"]
    return [name for name in dict.fromkeys(tag_names) if name]


def _tiff_tag_name(code: int, value: object) -> str | None:
    if code in _GEO_CODES:
        return "GeoTIFF tags"
    if code == 270 and str(value).startswith("ImageJ="):
        return "ImageJ's metadata"
    if code == 270 and "OME>" in str(value):
        return "the OME-XML"
    is_bare_shape = code == 270 and re.fullmatch(r'\{"shape": \[[\d, ]*\]\}\0*', str(value))
    return None if is_bare_shape or (code, value) in _IDLE_TAGS else "TIFF tags"


def _scatter(path: Path, image: StoredImage, pages: Iterable[Array]) -> None:
    """Each page is spread over the whole file, so a batch of them is put in band by band."""
    page_bytes = math.prod(image.page_shape) * image.dtype.itemsize
    height = image.page_shape[0]
    rows = max(1, height * _BATCH_BYTES // (page_bytes * image.page_count))
    pages, done = iter(pages), 0
    while batch := list(islice(pages, max(1, _BATCH_BYTES // page_bytes))):
        indices = np.unravel_index(range(done, done + len(batch)), image.stack_shape)
        for top in range(0, height, rows):
            # Mapped anew for each band, as whatever a map has touched stays resident.
            mapped = page_view(npy.open_memmap(path, "r+"), image.axes)
            band = slice(top, top + rows)
            where: tuple[Any, ...] = (*indices, band)
            mapped[where] = np.stack([page[band] for page in batch])
        done += len(batch)
