"""An image's ICC profile and EXIF data."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

_EXIF_PREFIX, _ORIENTATION = b"Exif\0\0", 0x0112

# In a TIFF file, EXIF data shares its directory with the tags that lay out the pixels. These are
# the others: description, make, model, resolution, software, date, artist, copyright, Exif and GPS.
_DESCRIPTIVE_TAGS = {270, 271, 272, 282, 283, 296, 305, 306, 315, 33432, 34665, 34853}


@dataclass(frozen=True)
class Metadata:
    icc_profile: bytes | None = None
    exif: bytes | None = None  # from its TIFF header on


def read_metadata(path: Path) -> Metadata:
    """For the upright picture that `read_image` returns."""
    from PIL import Image, UnidentifiedImageError

    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None  # `read_image` has its own.
    try:
        with Image.open(path) as image:
            return Metadata(image.info.get("icc_profile"), upright_exif(exif_of(image)))
    except UnidentifiedImageError:
        return Metadata()
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def exif_of(image: "Image") -> bytes | None:
    tags = image.getexif()  # This also finds the data that follows a PNG file's pixels.
    if "exif" in image.info:
        return image.info["exif"]
    for tag in set(tags) - _DESCRIPTIVE_TAGS:
        del tags[tag]
    return tags.tobytes() if len(tags) else None


def upright_exif(exif: bytes | None) -> bytes | None:
    """With its orientation reset in place. Writing it anew would break the maker's own notes."""
    if not exif:
        return None
    data = bytearray(exif.removeprefix(_EXIF_PREFIX))
    order = "<" if data[:2] == b"II" else ">"
    with suppress(struct.error):  # Damaged data is kept as it is.
        (start,) = struct.unpack_from(order + "I", data, 4)
        (count,) = struct.unpack_from(order + "H", data, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            if struct.unpack_from(order + "H", data, entry) == (_ORIENTATION,):
                struct.pack_into(order + "HIHH", data, entry + 2, 3, 1, 1, 0)
    return bytes(data)
