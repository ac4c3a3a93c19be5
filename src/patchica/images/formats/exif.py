"""EXIF data, and the orientation that it records."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from patchica.common.arrays import Array
from patchica.images.formats.stored import StoredImage

if TYPE_CHECKING:
    from PIL.Image import Image

EXIF_PREFIX = b"Exif\0\0"
_ORIENTATION, _SHORT, _LONG = 0x0112, 3, 4
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))[2-8]""")

# In a TIFF file, EXIF data shares its directory with the tags that lay out the pixels. These are
# the others: description, make, model, resolution, software, date, artist and copyright.
_DESCRIPTIVE_TAGS = {270, 271, 272, 282, 283, 296, 305, 306, 315, 33432}
_DIRECTORIES = {34665, 34853}  # Exif and GPS
_EXIF_DIRECTORY, _INTEROPERABILITY = 34665, 40965

# For each orientation: transpose first, then the step along rows, the step along columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def exif_of(image: "Image") -> bytes | None:
    """The EXIF data of a Pillow image."""
    from PIL.Image import Exif

    tags = image.getexif()  # This also finds the data that follows a PNG file's pixels.
    if "exif" in image.info:
        return image.info["exif"]
    kept = Exif()
    for tag in _DESCRIPTIVE_TAGS & set(tags):
        kept[tag] = tags[tag]
    for tag in _DIRECTORIES & set(tags):
        kept[tag] = deepcopy(tags.get_ifd(tag))
    if _INTEROPERABILITY in kept.get(_EXIF_DIRECTORY, ()):
        kept[_EXIF_DIRECTORY][_INTEROPERABILITY] = tags.get_ifd(_INTEROPERABILITY)
    return kept.tobytes() if len(kept) else None


def upright_exif(exif: bytes | None) -> bytes | None:
    """With its orientation reset in place. Writing it anew would break the maker's own notes."""
    if not exif:
        return None
    data = bytearray(exif.removeprefix(EXIF_PREFIX))
    for order, entry in _entries(bytes(data), _ORIENTATION):
        struct.pack_into(order + "HIHH", data, entry + 2, _SHORT, 1, 1, 0)
    return bytes(data)


def whole_number(tiff: bytes, tag: int) -> int | None:
    """The value of a tag in the first directory, if it is there."""
    for order, entry in _entries(tiff, tag):
        (kind,) = struct.unpack_from(order + "H", tiff, entry + 2)
        return struct.unpack_from(order + ("I" if kind == _LONG else "H"), tiff, entry + 8)[0]
    return None


def upright_xmp(xmp: bytes | None) -> bytes | None:
    """Some viewers would turn the picture again by this copy of the orientation."""
    return xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", xmp)


def turned(pixels: Array, orientation: int) -> Array:
    transpose, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
    view = (pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across]
    return view if view.flags.c_contiguous else view.copy()


def orientation_of(exif: bytes | None) -> int:
    return whole_number((exif or b"").removeprefix(EXIF_PREFIX), _ORIENTATION) or 1


def upright(image: StoredImage) -> StoredImage:
    """Turned as its EXIF data says, which then says that it is upright."""
    metadata = replace(image.metadata, exif=upright_exif(image.metadata.exif))
    orientation = orientation_of(image.metadata.exif)
    if orientation not in _UPRIGHT:
        return replace(image, metadata=metadata)
    transpose, _, _ = _UPRIGHT[orientation]

    def pages() -> Iterator[Array]:
        return (turned(page, orientation) for page in image.pages())

    shape, resolution = list(image.shape), metadata.resolution
    if transpose:
        rows, columns = image.axes.index("h"), image.axes.index("w")
        shape[rows], shape[columns] = shape[columns], shape[rows]
        if resolution:
            resolution = replace(resolution, across=resolution.down, down=resolution.across)
    metadata = replace(metadata, resolution=resolution, xmp=upright_xmp(metadata.xmp))
    return replace(image, shape=tuple(shape), pages=pages, metadata=metadata)


def _entries(tiff: bytes, tag: int) -> Iterator[tuple[str, int]]:
    """The byte order, and where the first directory has this tag."""
    order = "<" if tiff[:2] == b"II" else ">"
    with suppress(struct.error):  # Damaged data is kept as it is.
        (start,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            if struct.unpack_from(order + "H10x", tiff, entry) == (tag,):
                yield order, entry
