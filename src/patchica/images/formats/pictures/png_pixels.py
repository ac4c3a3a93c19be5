"""A PNG file's chunks, and the samples in them."""

import struct
import zlib
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple, Self

import imagecodecs
import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pictures.reading import (
    DamagedDataError,
    FileData,
    RawChunk,
    read_exactly,
)

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6  # the colour types
CHANNELS = {GREY: 1, RGB: 3, GREY_ALPHA: 2, RGBA: 4, PALETTE: 1}
LONGEST_SIDE = 1_000_000  # libpng's limit

_CHUNK_HEADER = struct.Struct(">I4s")  # the length of the contents, and the type
_CRC_BYTES = 4
_IHDR = struct.Struct(">IIBBBBB")


class PngHeader(NamedTuple):
    width: int
    height: int
    bits: int
    color_type: int
    compression: int = 0
    filtering: int = 0
    interlace: int = 0

    @classmethod
    def of(cls, contents: bytes) -> Self:
        return cls(*_IHDR.unpack(contents))

    def chunk(self) -> RawChunk:
        return b"IHDR", _IHDR.pack(*self)


def walk(data: FileData) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's type, and the start and length of its contents."""
    if data[: len(SIGNATURE)] != SIGNATURE:
        raise DamagedDataError("it does not start as a PNG file does")
    position = len(SIGNATURE)
    kind = b""
    while kind != b"IEND":
        length, kind = _CHUNK_HEADER.unpack(read_exactly(data, position, _CHUNK_HEADER.size))
        position += _CHUNK_HEADER.size
        yield kind, position, length
        position += length + _CRC_BYTES


def split(data: bytes, ancillary: Container[bytes] | None = None) -> tuple[list[RawChunk], bytes]:
    """The chunks before IEND, and the bytes after it.

    Of the ancillary chunks, whose types start in lower case, it keeps all or only those given.
    """
    chunks: list[RawChunk] = []
    for kind, start, length in walk(data):
        if ancillary is None or kind in ancillary or not kind[:1].islower():
            contents = read_exactly(data, start, length)
            if read_exactly(data, start + length, _CRC_BYTES) != _checksum(kind, contents):
                raise DamagedDataError("a chunk fails its checksum")
            chunks.append((kind, contents))
    return chunks[:-1], data[start + length + _CRC_BYTES :]


def joined(chunks: Iterable[RawChunk], opening: bytes = b"") -> bytes:
    pieces = [opening]
    for kind, contents in chunks:
        pieces += [_CHUNK_HEADER.pack(len(contents), kind), contents, _checksum(kind, contents)]
    return b"".join(pieces)


def decode(header: PngHeader, streams: Iterable[bytes]) -> Array:
    """(H, W, C) as stored."""
    return decode_bare(header, bare_file(header, streams))


def bare_file(header: PngHeader, streams: Iterable[bytes]) -> bytes:
    """A PNG file of these pixels alone. It calls indices grey, or libpng would expand them."""
    bare = header._replace(color_type=GREY) if header.color_type == PALETTE else header
    chunks = [bare.chunk(), *((b"IDAT", stream) for stream in streams), (b"IEND", b"")]
    return joined(chunks, SIGNATURE)


def decode_bare(header: PngHeader, data: bytes) -> Array:
    pixels = imagecodecs.png_decode(data)
    pixels = pixels.reshape(header.height, header.width, CHANNELS[header.color_type])
    if header.bits < 8:  # libpng has scaled them to 8 bits.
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
    return imagecodecs.deflate_crc32(contents, zlib.crc32(kind)).to_bytes(_CRC_BYTES)
