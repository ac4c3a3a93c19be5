"""A PNG file's chunks, and the samples in them."""

import struct
import zlib
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pictures.reading import Data, Flaw, Part, exactly

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, GREY_ALPHA: 2, RGBA: 4, PALETTE: 1}
LONGEST_SIDE = 1_000_000  # libpng's limit


class Header(NamedTuple):
    width: int
    height: int
    bits: int
    color_type: int
    compression: int = 0
    filtering: int = 0
    interlace: int = 0

    @classmethod
    def of(cls, contents: bytes) -> "Header":
        return cls(*struct.unpack(">IIBBBBB", contents))

    def chunk(self) -> Part:
        return b"IHDR", struct.pack(">IIBBBBB", *self)


def walk(data: Data) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's type, and the start and length of its contents."""
    if data[: len(SIGNATURE)] != SIGNATURE:
        raise Flaw("it does not start as a PNG file does")
    position, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack(">I4s", exactly(data, position, 8))
        yield kind, position + 8, length
        position += 12 + length


def split(data: bytes, ancillary: Container[bytes] | None = None) -> tuple[list[Part], bytes]:
    """The chunks before IEND, and the bytes after it. It may keep only some ancillary ones."""
    chunks: list[Part] = []
    for kind, start, length in walk(data):
        if ancillary is None or kind in ancillary or not kind[:1].islower():
            contents = exactly(data, start, length)
            if exactly(data, start + length, 4) != _checksum(kind, contents):
                raise Flaw("a chunk fails its checksum")
            chunks.append((kind, contents))
    return chunks[:-1], data[start + length + 4 :]


def joined(chunks: Iterable[Part], opening: bytes = b"") -> bytes:
    pieces = [opening]
    for kind, contents in chunks:
        pieces += [len(contents).to_bytes(4), kind, contents, _checksum(kind, contents)]
    return b"".join(pieces)


def decode(header: Header, streams: Iterable[bytes]) -> Array:
    """(H, W, C) as stored."""
    return decode_bare(header, bare_file(header, streams))


def bare_file(header: Header, streams: Iterable[bytes]) -> bytes:
    """libpng would expand a palette, so it is told that indices are grey."""
    bare = header._replace(color_type=GREY) if header.color_type == PALETTE else header
    chunks = [bare.chunk(), *((b"IDAT", stream) for stream in streams), (b"IEND", b"")]
    return joined(chunks, SIGNATURE)


def decode_bare(header: Header, data: bytes) -> Array:
    pixels = imagecodecs.png_decode(data)
    pixels = pixels.reshape(header.height, header.width, CHANNELS[header.color_type])
    if header.bits < 8:
        pixels >>= 8 - header.bits
    return pixels.view(bool) if header.bits == 1 and header.color_type != PALETTE else pixels


def encode(page: Array, bits: int) -> list[bytes]:
    """The contents of the IDAT chunks. Filters work on bytes, so packed rows can pass as grey."""
    samples = packed_rows(page[..., 0], bits) if bits < 8 else page
    chunks, _ = split(bytes(imagecodecs.png_encode(samples)))
    return [contents for kind, contents in chunks if kind == b"IDAT"]


def packed_rows(samples: Array, bits: int) -> Array:
    packed = imagecodecs.packints_encode(samples.astype(np.uint8), bits, runlen=samples.shape[1])
    return np.frombuffer(packed, np.uint8).reshape(len(samples), -1)


def _checksum(kind: bytes, contents: bytes) -> bytes:
    return imagecodecs.deflate_crc32(contents, zlib.crc32(kind)).to_bytes(4)
