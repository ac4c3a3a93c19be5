"""What goes through LZMA: graphics that repeat at long range, and samples that loss must spare."""

import lzma
import math
import zlib

import numpy as np

from patchica.codec.format.container import CHECKSUM_BYTES, MalformedError
from patchica.codec.format.headers import ImageHeader
from patchica.common.arrays import Array, ceil_div

# The dictionary's size is part of the format. The preset is LZMA's default.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 22, "preset": 6}]


def raw_bytes(levels: Array, header: ImageHeader) -> memoryview:
    """What LZMA gets of a slab. Eight columns of a 1-bit image share a byte."""
    return _little_endian(np.packbits(levels, axis=-2) if header.dtype.kind == "b" else levels)


def _little_endian(levels: Array) -> memoryview:
    """The bytes in C order. On most machines they need no copy."""
    return np.ascontiguousarray(levels, levels.dtype.newbyteorder("<")).ravel().view(np.uint8).data


def pack_bytes(data: bytes | memoryview) -> bytes:
    return lzma.compress(data, lzma.FORMAT_RAW, filters=_FILTERS)


def unpack_levels(data: bytes, shape: tuple[int, ...], header: ImageHeader) -> Array:
    if header.dtype.kind != "b":
        return _unpack(data, shape, f"<u{header.dtype.itemsize}").astype(header.level_dtype)
    pages, height, width, channels = shape
    rows = _unpack(data, (pages, height, ceil_div(width, 8), channels), "u1")
    return np.unpackbits(rows, axis=-2, count=width)


def _unpack(data: bytes, shape: tuple[int, ...], dtype: str) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = _inflated(data, size)
    if len(raw) != size:
        raise MalformedError("a packed chunk")
    return np.frombuffer(raw, dtype).reshape(shape)


def _inflated(data: bytes, most: int) -> bytes:
    """Too much data gives one byte more than `most`, and damaged data none."""
    try:
        return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_FILTERS).decompress(data, most + 1)
    except lzma.LZMAError:
        return b""


def pack_restored(levels: Array, where: Array) -> bytes:
    """The mask `where` and the levels under it, for `restore` to put back."""
    return pack_bytes(b"".join([np.packbits(where).data, _little_endian(levels[where])]))


def restore(data: bytes, levels: Array) -> None:
    mask_bytes = ceil_div(levels.size, 8)
    raw = np.frombuffer(_inflated(data, mask_bytes + levels.nbytes), np.uint8)
    where = np.unpackbits(raw[:mask_bytes], count=levels.size).view(bool).reshape(levels.shape)
    if len(raw) != mask_bytes + np.count_nonzero(where) * levels.itemsize:
        raise MalformedError("a chunk of restored samples")
    levels[where] = raw[mask_bytes:].view(levels.dtype.newbyteorder("<"))


def check_of(levels: Array) -> bytes:
    """The CRC-32 of a slab's levels."""
    return zlib.crc32(_little_endian(levels)).to_bytes(CHECKSUM_BYTES)
