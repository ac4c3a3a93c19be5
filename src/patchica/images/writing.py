"""From an array to an image file that holds it exactly."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.metadata import Metadata
from patchica.images.reading import read_image

_SUFFIXES = (".png", ".tif", ".tiff")
_CHANNEL_NAMES = (("Y",), ("Y", "A"), ("R", "G", "B"), ("R", "G", "B", "A"))
_FIRST_CHUNK_END = 33
_LAST_CHUNK = b"IEND" + zlib.crc32(b"IEND").to_bytes(4)


def check_image_suffix(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"{path} must end in {', '.join(_SUFFIXES)}. Other formats could lose data."
        )


def write_image(path: Path, suffix: str, image: Array, metadata: Metadata) -> None:
    """In the format of `suffix`, whatever the path's own."""
    pixels, png = np.ascontiguousarray(np.atleast_3d(image)), suffix.lower() == ".png"
    height, width, channels = pixels.shape
    spec = OpenImageIO.ImageSpec(width, height, channels, pixels.dtype.name)
    if metadata.exif and not png:
        spec.extra_attribs = _exif_attributes(path, metadata.exif)
    spec.channelnames = _CHANNEL_NAMES[channels - 1]
    spec.alpha_channel = -1 if channels % 2 else channels - 1
    spec["oiio:UnassociatedAlpha"] = 1
    if profile := metadata.icc_profile:
        spec.attribute("ICCProfile", f"uint8[{len(profile)}]", np.frombuffer(profile, np.uint8))

    file: Any = OpenImageIO.ImageOutput.create("png" if png else "tiff")
    if not all([file.open(str(path), spec) and file.write_image(pixels), file.close()]):
        raise OSError(file.geterror().partition("\n")[0])
    if not _is_whole(path, png):
        raise OSError("it was cut short, as on a full disk")
    if png:
        _replace_exif(path, metadata.exif)


def _is_whole(path: Path, png: bool) -> bool:
    """OpenImageIO doesn't report every write that fails."""
    try:
        return path.read_bytes().endswith(_LAST_CHUNK) if png else read_image(path).size > 0
    except InputError:
        return False


def _replace_exif(path: Path, exif: bytes | None) -> None:
    """Byte for byte. OpenImageIO writes a chunk of its own, with only the tags that it knows."""
    data, position = path.read_bytes(), _FIRST_CHUNK_END
    parts = [data[:position]]
    if exif:
        chunk = b"eXIf" + exif.removeprefix(b"Exif\0\0")
        parts.append((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
    while position < len(data):
        chunk = data[position : position + 12 + int.from_bytes(data[position : position + 4])]
        parts.append(b"" if chunk[4:8] == b"eXIf" else chunk)
        position += len(chunk)
    path.write_bytes(b"".join(parts))


def _exif_attributes(scratch: Path, exif: bytes) -> OpenImageIO.ParamValueList:
    """OpenImageIO parses EXIF data only from a file."""
    write_image(scratch, ".png", np.zeros((1, 1), np.uint8), Metadata(exif=exif))
    return OpenImageIO.ImageBuf(str(scratch)).spec().extra_attribs
