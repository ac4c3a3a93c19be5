"""Decoding a JPEG picture, and telling damage from a writer's harmless slips.

libjpeg fills in what it cannot decode, and only warns. simplejpeg passes the first warning on, but
gives only 8 bits. imagecodecs gives any depth, but hides the warnings.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import imagecodecs
import numpy as np
import simplejpeg

from patchica.common.arrays import Array
from patchica.images.formats.pictures.reading import DamagedDataError

# The markers of ITU-T T.81, each of which follows a byte 0xFF. A frame's marker, SOFn, tells the
# coding process.
SEQUENTIAL = {0xC0, 0xC1, 0xC9}  # SOF0, SOF1 and SOF9
PROGRESSIVE = {0xC2, 0xCA}  # SOF2 and SOF10
LOSSLESS = 0xC3  # SOF3
START_OF_IMAGE, END_OF_IMAGE, START_OF_SCAN = 0xD8, 0xD9, 0xDA
APPLICATIONS = range(0xE0, 0xF0)  # APP0 to APP15
MARKER_BYTES = 2
LENGTH_BYTES = 2  # A segment's length follows its marker, and counts itself.
JFIF, ADOBE = b"JFIF\0", b"Adobe"
CMYK_CHANNELS = 4

_SPACES = {1: "gray", 3: "rgb", CMYK_CHANNELS: "cmyk"}
_ADOBE_TRANSFORM_AT = 11
_YCBCR, _YCCK = 1, 2  # Adobe's colour transforms
_ALL_COEFFICIENTS = bytes([0, 63, 0])  # a scan header's Ss, Se, and Ah with Al
_SURPLUS = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_WORD_BYTES = 8  # An encoder may flush a whole register.


class Segment(NamedTuple):
    marker: int
    contents: bytes
    following: slice  # of the stream: the bytes up to the next segment, such as a scan's data


@dataclass(frozen=True)
class JpegPicture:
    start: int  # in the file, which may hold several
    stream: bytes
    segments: list[Segment]
    process: int  # the frame's marker
    bits: int
    shape: tuple[int, int, int]

    def application_data(self, prefix: bytes) -> list[bytes]:
        """The contents of the application segments that start with this identifier."""
        return [
            contents.removeprefix(prefix)
            for marker, contents, _ in self.segments
            if marker in APPLICATIONS and contents.startswith(prefix)
        ]


def pixels_of(picture: JpegPicture) -> Array:
    pixels = _checked_pixels(picture)
    if pixels is None or picture.bits != 8 or picture.process == LOSSLESS:
        pixels = imagecodecs.jpeg8_decode(picture.stream)
    if picture.shape[2] == CMYK_CHANNELS:  # Adobe stores it inverted, as Pillow too assumes.
        np.subtract(2**picture.bits - 1, pixels, out=pixels)
    return pixels


def _checked_pixels(picture: JpegPicture) -> Array | None:
    """Refuses damaged data. None after a harmless warning, or if simplejpeg cannot decode it."""
    stream = b"".join(_tidied(picture))
    pixels, warning = _decoded(stream, picture)
    count, marker = _surplus(warning)
    # Cameras leave anything at all at the end of their buffer. Its warning may hide a worse one.
    if marker == END_OF_IMAGE and picture.process not in PROGRESSIVE:
        without_surplus = stream[:-MARKER_BYTES].rstrip(b"\xff")[:-count]
        pixels, warning = _decoded(without_surplus + _marker(END_OF_IMAGE), picture)
    if "Corrupt JPEG data" in warning and not _is_padding(warning, stream):
        raise DamagedDataError("a part of its pixels is missing or garbled")
    return pixels


def _decoded(stream: bytes, picture: JpegPicture) -> tuple[Array | None, str]:
    """The pixels, or else libjpeg's first warning, if any."""
    try:
        return simplejpeg.decode_jpeg(stream, _SPACES[picture.shape[2]], strict=True), ""
    except ValueError as error:
        if "subsampling" not in str(error):
            return None, str(error)
    # OpenImageIO tells the warnings for any subsampling, but only of a file. Few files need it.
    import OpenImageIO

    with TemporaryDirectory() as folder:
        path = Path(folder, "picture.jpg")
        path.write_bytes(stream)
        file = OpenImageIO.ImageInput.open(str(path))
        if file is None:
            return None, OpenImageIO.geterror()
        with closing(file):
            file.read_image("uint8")
            return None, file.geterror()


def _tidied(picture: JpegPicture) -> Iterator[bytes | memoryview]:
    """The stream without the slips in headers, whose warnings would hide one about the pixels.

    It claims 8 bits, since the coded data is parsed alike at any depth.
    """
    yield _marker(START_OF_IMAGE)
    has_begun = False
    for marker, contents, following in picture.segments:
        has_begun |= marker == START_OF_SCAN
        mended = bytearray(contents)
        if marker == picture.process:
            mended[0] = 8  # the sample precision
        elif marker == START_OF_SCAN and picture.process in SEQUENTIAL:
            mended[-len(_ALL_COEFFICIENTS) :] = _ALL_COEFFICIENTS
        elif marker == START_OF_SCAN and picture.process == LOSSLESS:
            mended[-1] = 0  # how many low bits were dropped, which may be more than 8
        elif marker in APPLICATIONS and contents.startswith(JFIF):
            mended[len(JFIF) : len(JFIF) + 1] = b"\1"  # the only major revision
        elif marker in APPLICATIONS and contents.startswith(ADOBE):
            if any(contents[_ADOBE_TRANSFORM_AT : _ADOBE_TRANSFORM_AT + 1]):
                mended[_ADOBE_TRANSFORM_AT] = _YCCK if picture.shape[2] == CMYK_CHANNELS else _YCBCR
        elif marker in APPLICATIONS:
            continue
        yield _marker(marker) + (LENGTH_BYTES + len(mended)).to_bytes(LENGTH_BYTES) + mended
        if has_begun:
            yield memoryview(picture.stream)[following]
    yield _marker(END_OF_IMAGE)


def _marker(code: int) -> bytes:
    return bytes([0xFF, code])


def _surplus(warning: str) -> tuple[int, int]:
    """How many bytes the decoder left over, and before which marker. Zeros if it left none."""
    found = _SURPLUS.search(warning)
    return (int(found[1]), int(found[2], 16)) if found else (0, 0)


def _is_padding(warning: str, stream: bytes) -> bool:
    """Bytes left over show that the decoder lost its place, unless they are few or all alike."""
    count, marker = _surplus(warning)
    if count <= _WORD_BYTES:
        return count > 0
    ends = re.finditer(rb"(?<!\xff)\xff+" + re.escape(bytes([marker])), stream)
    return any(len(set(stream[end.start() - count : end.start()])) == 1 for end in ends)
