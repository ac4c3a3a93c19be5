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
from patchica.images.formats.pictures.reading import Flaw

SEQUENTIAL, PROGRESSIVE, LOSSLESS = {0xC0, 0xC1, 0xC9}, {0xC2, 0xCA}, 0xC3
SCAN, END, APPLICATIONS = 0xDA, 0xD9, range(0xE0, 0xF0)
JFIF, ADOBE = b"JFIF\0", b"Adobe"

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}
_TRANSFORM, _YCBCR, _YCCK = 11, 1, 2  # a place in Adobe's segment, and its values
_ALL_COEFFICIENTS = bytes([0, 63, 0])
_SURPLUS = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_WORD_BYTES = 8  # An encoder may flush a whole register.


class Segment(NamedTuple):
    marker: int
    contents: bytes
    following: slice  # of the stream: the bytes up to the next segment, such as a scan's data


@dataclass(frozen=True)
class Picture:
    start: int
    stream: bytes
    segments: list[Segment]
    process: int
    bits: int
    shape: tuple[int, int, int]

    def tagged(self, prefix: bytes) -> list[bytes]:
        return [
            contents.removeprefix(prefix)
            for marker, contents, _ in self.segments
            if marker in APPLICATIONS and contents.startswith(prefix)
        ]


def pixels_of(picture: Picture) -> Array:
    pixels = _checked_pixels(picture)
    if pixels is None or picture.bits != 8 or picture.process == LOSSLESS:
        pixels = imagecodecs.jpeg8_decode(picture.stream)
    if picture.shape[2] == 4:  # Adobe's convention, which Pillow follows too
        np.subtract(2**picture.bits - 1, pixels, out=pixels)
    return pixels


def _checked_pixels(picture: Picture) -> Array | None:
    """None after a harmless warning, or if it is beyond simplejpeg."""
    stream = b"".join(_tidied(picture))
    pixels, warning = _decoded(stream, picture)
    count, marker = _surplus(warning)
    # Cameras leave anything at all at the end of their buffer. Its warning may hide a worse one.
    if marker == END and picture.process not in PROGRESSIVE:
        pixels, warning = _decoded(stream[:-2].rstrip(b"\xff")[:-count] + stream[-2:], picture)
    if "Corrupt JPEG data" in warning and not _is_padding(warning, stream):
        raise Flaw("a part of its pixels is missing or garbled")
    return pixels


def _decoded(stream: bytes, picture: Picture) -> tuple[Array | None, str]:
    """The pixels, or else libjpeg's first warning, if any."""
    try:
        return simplejpeg.decode_jpeg(stream, _SPACES[picture.shape[2]], strict=True), ""
    except ValueError as error:
        if "subsampling" not in str(error):
            return None, str(error)
    # OpenImageIO tells the warnings for any subsampling, but only of a file. Few files need it.
    import OpenImageIO

    with TemporaryDirectory() as folder:
        (path := Path(folder, "picture.jpg")).write_bytes(stream)
        if (file := OpenImageIO.ImageInput.open(str(path))) is None:
            return None, OpenImageIO.geterror()
        with closing(file):
            file.read_image("uint8")
            return None, file.geterror()


def _tidied(picture: Picture) -> Iterator[bytes | memoryview]:
    """Without the slips in headers, whose warnings would hide one about the pixels.

    It claims 8 bits, since the coded data is parsed alike at any depth.
    """
    yield b"\xff\xd8"
    has_begun = False
    for marker, contents, following in picture.segments:
        has_begun |= marker == SCAN
        mended = bytearray(contents)
        if marker == picture.process:
            mended[0] = 8
        elif marker == SCAN and picture.process in SEQUENTIAL:
            mended[-3:] = _ALL_COEFFICIENTS
        elif marker == SCAN and picture.process == LOSSLESS:
            mended[-1] = 0  # how many low bits were dropped, which may be more than 8
        elif marker in APPLICATIONS and contents.startswith(JFIF):
            mended[len(JFIF) : len(JFIF) + 1] = b"\1"  # the only major revision
        elif marker in APPLICATIONS and contents.startswith(ADOBE):
            if any(contents[_TRANSFORM : _TRANSFORM + 1]):
                mended[_TRANSFORM] = _YCCK if picture.shape[2] == 4 else _YCBCR
        elif marker in APPLICATIONS:
            continue
        yield bytes([0xFF, marker]) + (len(mended) + 2).to_bytes(2) + mended
        if has_begun:
            yield memoryview(picture.stream)[following]
    yield bytes([0xFF, END])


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
