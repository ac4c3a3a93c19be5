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
from patchica.images.formats.tag_codes import (
    DESCRIPTIVE_CODES,
    EXIF_AND_GPS_CODES,
    RESOLUTION_CODES,
    TagCode,
)

if TYPE_CHECKING:
    from PIL.Image import Image

EXIF_PREFIX = b"Exif\0\0"
# The orientations: 1 is upright, 2 to 4 are mirrored, and 5 to 8 are those four transposed.
UPRIGHT = 1
ORIENTATIONS = range(1, 9)
TRANSPOSED_ORIENTATIONS = range(5, 9)

# EXIF data is a TIFF file without pixels. Its header says where the first directory is, which
# holds a count and that many entries.
_FIRST_DIRECTORY_AT = 4
_COUNT_BYTES, _ENTRY_BYTES = 2, 12
_TYPE_AT, _VALUE_AT = 2, 8  # within an entry, which has a tag, a type, a count and a value
_SHORT, _LONG = 3, 4  # types

_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))[2-8]""")

# For each orientation: whether to transpose first, the step along rows, the step along columns.
_TO_UPRIGHT = {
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
    for tag in tags:
        if tag in DESCRIPTIVE_CODES or tag in RESOLUTION_CODES:
            kept[tag] = tags[tag]
        elif tag in EXIF_AND_GPS_CODES:
            kept[tag] = deepcopy(tags.get_ifd(tag))
    inner = TagCode.INTEROPERABILITY_IFD
    if inner in kept.get(TagCode.EXIF_IFD, ()):
        kept[TagCode.EXIF_IFD][inner] = tags.get_ifd(inner)
    return kept.tobytes() if len(kept) else None


def upright_exif(exif: bytes | None) -> bytes | None:
    """With its orientation reset in place. Writing it anew would break the maker's own notes."""
    if not exif:
        return None
    data = bytearray(exif.removeprefix(EXIF_PREFIX))
    for order, entry in _entries(bytes(data), TagCode.ORIENTATION):
        struct.pack_into(order + "HIH2x", data, entry + _TYPE_AT, _SHORT, 1, UPRIGHT)
    return bytes(data)


def whole_number(tiff: bytes, tag: int) -> int | None:
    """The value of a tag in the first directory, if it is there."""
    for order, entry in _entries(tiff, tag):
        (kind,) = struct.unpack_from(order + "H", tiff, entry + _TYPE_AT)
        form = "I" if kind == _LONG else "H"
        return struct.unpack_from(order + form, tiff, entry + _VALUE_AT)[0]
    return None


def upright_xmp(xmp: bytes | None) -> bytes | None:
    """With its own copy of the orientation reset, by which some viewers would turn it again."""
    return xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", xmp)


def turned_upright(pixels: Array, orientation: int) -> Array:
    """Pixels that are stored in this orientation, turned upright."""
    transpose, down, across = _TO_UPRIGHT.get(orientation, (False, 1, 1))
    view = (pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across]
    return view if view.flags.c_contiguous else view.copy()


def orientation_of(exif: bytes | None) -> int:
    return whole_number((exif or b"").removeprefix(EXIF_PREFIX), TagCode.ORIENTATION) or UPRIGHT


def upright(image: StoredImage) -> StoredImage:
    """Turned as its EXIF data says, which then says that it is upright."""
    metadata = replace(image.metadata, exif=upright_exif(image.metadata.exif))
    orientation = orientation_of(image.metadata.exif)
    if orientation not in _TO_UPRIGHT:
        return replace(image, metadata=metadata)

    def pages() -> Iterator[Array]:
        return (turned_upright(page, orientation) for page in image.pages())

    shape = list(image.shape)
    resolution = metadata.resolution
    if orientation in TRANSPOSED_ORIENTATIONS:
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
        (start,) = struct.unpack_from(order + "I", tiff, _FIRST_DIRECTORY_AT)
        (count,) = struct.unpack_from(order + "H", tiff, start)
        for index in range(count):
            entry = start + _COUNT_BYTES + index * _ENTRY_BYTES
            # The padding makes an entry that is cut off fail.
            if struct.unpack_from(f"{order}H{_ENTRY_BYTES - _TYPE_AT}x", tiff, entry) == (tag,):
                yield order, entry
