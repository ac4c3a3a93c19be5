"""The blocks of a GIF file, and the indices in them."""

import struct
from dataclasses import dataclass, field

import imagecodecs
import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pictures.reading import Flaw, covering, exactly

_EXTENSION, _IMAGE, END = b"!", b",", b";"
_CONTROL = 0xF9
_HAS_TABLE, _INTERLACED = 0x80, 0x40
KEEP, CLEAR, RESTORE = 1, 2, 3  # what becomes of a frame's region before the next frame


@dataclass(frozen=True)
class Frame:
    left: int
    top: int
    width: int
    height: int
    interlaced: bool
    table: bytes
    stream: bytes
    disposal: int
    delay: int  # in hundredths of a second
    key: int | None  # the transparent index

    def indices(self) -> Array:
        """Alone in a file of its own, so that the library puts nothing together."""
        flags = _INTERLACED if self.interlaced else 0
        alone = screen(self.width, self.height, bytes(768))
        alone += _IMAGE + struct.pack("<4xHHB", self.width, self.height, flags) + self.stream + END
        return imagecodecs.gif_decode(alone, 0, asrgb=False).reshape(self.height, self.width)

    def colors(self, indices: Array) -> Array:
        """RGBA for each index."""
        table = np.frombuffer(self.table, np.uint8).reshape(-1, 3)
        colors = covering(np.insert(table, 3, 255, axis=1), np.append(indices.max(), self.key or 0))
        if self.key is not None:
            colors[self.key, 3] = 0
        return colors


@dataclass
class Contents:
    width: int
    height: int
    table: bytes
    background: int
    aspect: int
    frames: list[Frame] = field(default_factory=list)
    extensions: list[bytes] = field(default_factory=list)  # each from its label on
    rest: bytes = b""


def split(data: bytes) -> Contents:
    if not data.startswith((b"GIF87a", b"GIF89a")):
        raise Flaw("it does not start as a GIF file does")
    width, height, flags, background, aspect = struct.unpack("<HHBBB", exactly(data, 6, 7))
    contents = Contents(width, height, _table(data, 13, flags), background, aspect)
    position, control = 13 + len(contents.table), (0, 0, 0)
    while (kind := exactly(data, position, 1)) != END:
        position += 1
        if kind == _EXTENSION:
            end = blocks_end(data, position + 1)
            if data[position] == _CONTROL:
                control = struct.unpack_from("<BHB", data, position + 2)
            else:
                contents.extensions.append(data[position:end])
            position = end
        elif kind == _IMAGE:
            left, top, width, height, flags = struct.unpack("<HHHHB", exactly(data, position, 9))
            table = _table(data, position + 9, flags)
            start = position + 9 + len(table)
            position = blocks_end(data, start + 1)
            settings, delay, key = control
            frame = Frame(
                *(left, top, width, height),
                interlaced=bool(flags & _INTERLACED),
                table=table or contents.table or np.arange(256, dtype="u1").repeat(3).tobytes(),
                stream=data[start:position],
                disposal=(settings >> 2) & 7,
                delay=delay,
                key=key if settings & 1 else None,
            )
            contents.frames.append(frame)
            contents.width = max(contents.width, left + width)
            contents.height = max(contents.height, top + height)
            control = (0, 0, 0)
        elif kind != b"\0":  # Some programs leave a stray zero between blocks.
            raise Flaw("a block is of no known kind")
    if not contents.frames:
        raise Flaw("it holds no pixels")
    contents.rest = data[position + 1 :]
    return contents


def blocks_end(data: bytes, position: int) -> int:
    while length := exactly(data, position, 1)[0]:
        position += 1 + length
    return position + 1


def screen(width: int, height: int, table: bytes, background: int = 0, aspect: int = 0) -> bytes:
    flags, table = _padded(table)
    return (
        b"GIF89a" + struct.pack("<HHBBB", width, height, flags | 0x70, background, aspect) + table
    )


def extension(contents: bytes) -> bytes:
    return _EXTENSION + contents


def frame_blocks(indices: Array, table: bytes, disposal: int, delay: int, key: int | None) -> bytes:
    height, width = indices.shape
    control = b""
    if disposal or delay or key is not None:
        settings = (disposal << 2) | (key is not None)
        control = extension(struct.pack("<BBBHBx", _CONTROL, 4, settings, delay, key or 0))
    flags, table = _padded(table)
    (encoded,) = split(bytes(imagecodecs.gif_encode(indices))).frames
    return control + _IMAGE + struct.pack("<4xHHB", width, height, flags) + table + encoded.stream


def _table(data: bytes, start: int, flags: int) -> bytes:
    return exactly(data, start, 6 << (flags & 7)) if flags & _HAS_TABLE else b""


def _padded(table: bytes) -> tuple[int, bytes]:
    """The flags that announce a colour table, and the table at a length that GIF allows."""
    if not table:
        return 0, table
    size = max(0, (len(table) // 3 - 1).bit_length() - 1)
    return _HAS_TABLE | size, table.ljust(6 << size, b"\0")
