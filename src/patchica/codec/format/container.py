"""The `.pica` file: a header, chunks and a checksum."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from patchica.codec.format.transform.layout import MAX_STEP, MIN_STEP, UNIT
from patchica.common.errors import InputError
from patchica.common.settings import MAX_PIXELS

MAGIC, FORMAT_VERSION = b"PICA", 1
MAX_SIDE = 65_535
MAX_TILE_UNITS = 64

# A reader must understand a chunk with a capital letter, and may skip any other.
TILE, ALPHA, MODEL, ICC, EXIF = b"T", b"A", b"M", b"i", b"e"

_START = struct.Struct(">4sBI")  # magic, version, length of the file
_HEADER = struct.Struct(">6sHHBBBI")


@dataclass(frozen=True)
class Header:
    model_id: str
    height: int
    width: int
    bits: int
    channels: int  # 1 to 4; 2 and 4 have alpha
    keeps_axis: bool  # whether a grey image had the shape (H, W, 1)
    tile_shape: tuple[int, int]
    step: int
    centers: tuple[int, ...]  # for each of the 1 or 3 planes
    gains: tuple[int, ...]
    axes: tuple[int, ...]  # 3×3 by rows, for RGB

    @property
    def planes(self) -> int:
        return 1 if self.channels < 3 else 3

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, self.channels)[
            : 2 + (self.channels > 1 or self.keeps_axis)
        ]

    @property
    def dtype(self) -> np.dtype[np.uint8 | np.uint16]:
        return np.dtype(f"uint{self.bits}")

    @property
    def tile_count(self) -> int:
        return -(-self.height // self.tile_shape[0]) * -(-self.width // self.tile_shape[1])


@dataclass(frozen=True)
class Contents:
    header: Header
    tiles: list[bytes]
    extras: dict[bytes, bytes] = field(default_factory=dict)


def check_size(height: int, width: int, name: str) -> None:
    if not (
        1 <= min(height, width) <= max(height, width) <= MAX_SIDE and height * width <= MAX_PIXELS
    ):
        raise InputError(
            f"{name} is {width}×{height} pixels. The limits are 1 to {MAX_SIDE:,} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels."
        )


def pack(contents: Contents) -> bytes:
    h = contents.header
    kind = h.channels | ((h.bits == 16) << 3) | (h.keeps_axis << 4)
    units = (side // UNIT for side in h.tile_shape)
    parts = [
        _HEADER.pack(bytes.fromhex(h.model_id), h.height, h.width, kind, *units, h.step),
        _colors(h.planes).pack(*h.centers, *h.gains, *h.axes),
    ]
    for tag, data in [*contents.extras.items(), *((TILE, tile) for tile in contents.tiles)]:
        parts += [tag, _varint(len(data)), data]
    body = b"".join(parts)
    body = _START.pack(MAGIC, FORMAT_VERSION, _START.size + len(body) + 4) + body
    return body + zlib.crc32(body).to_bytes(4)


def read_file(path: Path) -> bytes:
    """Of any other kind of file, only as much as `unpack` needs to say so."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    with path.open("rb") as file:
        start = file.read(_START.size)
        return start + file.read() if start.startswith(MAGIC) else start


def unpack(data: bytes, name: str = "The data") -> Contents:
    """Check everything that can be checked without decoding."""
    if not data or not MAGIC.startswith(data[:4]):
        raise InputError(f"{name} is not a .pica file: it doesn't start with the magic number.")
    if len(data) < _START.size:
        raise InputError(f"{name} is truncated: it has only {len(data)} bytes.")
    _, version, length = _START.unpack_from(data)
    intact = zlib.crc32(memoryview(data)[:-4]) == int.from_bytes(data[-4:])
    if intact and version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this patchica reads up to "
            f"{FORMAT_VERSION}. Upgrade patchica."
        )
    if len(data) != length:
        fault = (
            "is truncated or damaged" if len(data) < length else "is damaged, or has bytes added"
        )
        raise InputError(f"{name} {fault}: it has {len(data):,} bytes, and says {length:,}.")
    if not intact:
        raise InputError(f"{name} is damaged: its checksum doesn't match.")
    try:
        header, start = _read_header(data, name)
        chunks = list(_read_chunks(data, start))
    except (struct.error, IndexError):
        raise InputError(f"{name} is damaged: its header or a chunk is invalid.") from None

    tiles = [chunk for tag, chunk in chunks if tag == TILE]
    extras = {tag: chunk for tag, chunk in chunks if tag != TILE}
    if unknown := [tag for tag in extras if tag.isupper() and tag not in (ALPHA, MODEL)]:
        raise InputError(f"{name} needs a newer patchica, for its chunk {unknown[0].decode()}.")
    if not version or len(tiles) != header.tile_count or (ALPHA in extras) == header.channels % 2:
        raise InputError(f"{name} is damaged: its chunks don't match its header.")
    return Contents(header, tiles, extras)


def _colors(planes: int) -> struct.Struct:
    return struct.Struct(">HB" if planes == 1 else ">3H3B9h")


def _read_header(data: bytes, name: str) -> tuple[Header, int]:
    identity, height, width, kind, *units, step = _HEADER.unpack_from(data, _START.size)
    check_size(height, width, name)
    channels, planes = kind & 7, 1 if kind & 7 < 3 else 3
    values = _colors(planes).unpack_from(data, _START.size + _HEADER.size)
    centers, gains, axes = values[:planes], values[planes : 2 * planes], values[2 * planes :]
    valid = kind < 32 and 1 <= channels <= 4 and MIN_STEP <= step <= MAX_STEP
    if not (valid and 1 <= min(units) <= max(units) <= MAX_TILE_UNITS):
        raise IndexError
    tile_shape = units[0] * UNIT, units[1] * UNIT
    bits = 16 if kind & 8 else 8
    header = Header(
        identity.hex(),
        height,
        width,
        bits,
        channels,
        kind >= 16,
        tile_shape,
        step,
        centers,
        gains,
        axes,
    )
    return header, _START.size + _HEADER.size + _colors(planes).size


def _read_chunks(data: bytes, position: int) -> Iterator[tuple[bytes, bytes]]:
    end = len(data) - 4
    while position < end:
        tag, length = data[position : position + 1], 0
        for shift in range(0, 35, 7):
            position += 1
            length |= (data[position] & 127) << shift
            if data[position] < 128:
                break
        position += 1 + length
        yield tag, data[position - length : position]
    if position != end:
        raise IndexError


def _varint(number: int) -> bytes:
    """Seven bits a byte, lowest first; the high bit says that more follow."""
    return bytes([number]) if number < 128 else bytes([(number & 127) | 128]) + _varint(number >> 7)


def pica_info(data: bytes, name: str = "The data") -> dict[str, Any]:
    """What the bytes of a `.pica` file hold, checked but not decoded.

    The keys are `shape`, `dtype`, `bpp`, `model` (its hash), `model_embedded`, and `icc_profile`
    and `exif`, which are bytes or None.
    """
    contents = unpack(bytes(memoryview(data)), name)
    header = contents.header
    return {
        "shape": header.shape,
        "dtype": header.dtype,
        "bpp": 8 * len(data) / (header.height * header.width),
        "model": header.model_id,
        "model_embedded": MODEL in contents.extras,
        "icc_profile": contents.extras.get(ICC),
        "exif": contents.extras.get(EXIF),
    }
