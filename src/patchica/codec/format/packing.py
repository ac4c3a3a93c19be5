"""Whole slabs through LZMA: graphics that repeat at long range, and the marks of missing data."""

import lzma
import math
import zlib

import numpy as np

from patchica.codec.format.container import CHECKSUM_BYTES, MalformedError
from patchica.codec.format.headers import ImageHeader
from patchica.common.arrays import Array

_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 22, "preset": 6}]

# What a mark makes of its sample: nothing, or the no-data level with this added.
_MARK_OFFSETS = {1: 0, 2: 1, 3: -1}


def raw_bytes(levels: Array, header: ImageHeader) -> bytes:
    if header.dtype.kind == "b":
        return np.packbits(levels, axis=-2).tobytes()
    return levels.astype(levels.dtype.newbyteorder("<"), copy=False).tobytes()


def pack_bytes(data: bytes) -> bytes:
    return lzma.compress(data, lzma.FORMAT_RAW, filters=_FILTERS)


def unpack_levels(data: bytes, shape: tuple[int, ...], header: ImageHeader) -> Array:
    if header.dtype.kind != "b":
        return _unpack(data, shape, f"<u{header.dtype.itemsize}").astype(header.level_dtype)
    pages, height, width, channels = shape
    rows = _unpack(data, (pages, height, -(-width // 8), channels), "u1")
    return np.unpackbits(rows, axis=-2, count=width)


def _unpack(data: bytes, shape: tuple[int, ...], dtype: str) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        raw = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_FILTERS).decompress(data, size + 1)
    except lzma.LZMAError:
        raw = b""
    if len(raw) != size:
        raise MalformedError("a packed chunk")
    return np.frombuffer(raw, dtype).reshape(shape)


def find_marks(source: Array, decoded: Array, no_data: int) -> Array:
    """The marks that restore missing samples, and move others off the level that they fell on."""
    marks = (source == no_data).astype(np.uint8)
    fallen = decoded == no_data
    marks[fallen & (source > no_data)] = 2
    marks[fallen & (source < no_data)] = 3
    return marks


def unpack_marks(data: bytes, shape: tuple[int, ...]) -> Array:
    return _unpack(data, shape, "u1")


def apply_marks(levels: Array, marks: Array, header: ImageHeader) -> None:
    for mark, offset in _MARK_OFFSETS.items():
        levels[marks == mark] = min(max((header.no_data or 0) + offset, 0), header.peak)


def check_of(levels: Array) -> bytes:
    """The CRC-32 of a slab's levels."""
    ordered = np.ascontiguousarray(levels, levels.dtype.newbyteorder("<"))
    return zlib.crc32(ordered.data).to_bytes(CHECKSUM_BYTES)
