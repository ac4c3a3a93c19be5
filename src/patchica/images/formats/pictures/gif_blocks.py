"""The blocks of a GIF file, and the indices in them. The names are those of GIF89a."""

import struct
from dataclasses import dataclass, field

import imagecodecs
import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pictures.reading import (
    MAX_PALETTE_COLORS,
    OPAQUE,
    DamagedDataError,
    padded_palette,
    read_exactly,
)

_SIGNATURE, _OLD_SIGNATURE = b"GIF89a", b"GIF87a"
_EXTENSION_INTRODUCER, _IMAGE_SEPARATOR, TRAILER = b"!", b",", b";"
_SCREEN_DESCRIPTOR = struct.Struct("<HHBBB")  # width, height, flags, background, aspect ratio
_IMAGE_DESCRIPTOR = struct.Struct("<HHHHB")  # left, top, width, height, flags
_HAS_TABLE, _INTERLACED, _TABLE_SIZE = 0x80, 0x40, 0x07  # in their flags
_FULL_COLOR_RESOLUTION = 0x70  # 8 bits for each primary

_GRAPHIC_CONTROL_LABEL = 0xF9
_GRAPHIC_CONTROL = struct.Struct("<BHB")  # flags, delay, transparent index
_NO_CONTROL = (0, 0, 0)
_HAS_TRANSPARENCY, _DISPOSAL_SHIFT, _DISPOSAL_MASK = 0x01, 2, 0x07  # in its flags
# Disposal methods: what becomes of a frame's region before the next frame.
UNSPECIFIED, KEEP, CLEAR, RESTORE = 0, 1, 2, 3

_GREY_TABLE = np.arange(MAX_PALETTE_COLORS, dtype=np.uint8).repeat(3).tobytes()


@dataclass(frozen=True)
class GifFrame:
    left: int
    top: int
    width: int
    height: int
    interlaced: bool
    table: bytes  # RGB for each index
    stream: bytes  # the indices, LZW-coded
    disposal: int
    delay: int  # in hundredths of a second
    key: int | None  # the transparent index

    def indices(self) -> Array:
        """The frame is decoded as a file of its own, so that the library combines no frames."""
        flags = _INTERLACED if self.interlaced else 0
        alone = screen(self.width, self.height, bytes(len(_GREY_TABLE)))
        alone += _image_descriptor(self.width, self.height, flags) + self.stream + TRAILER
        return imagecodecs.gif_decode(alone, 0, asrgb=False).reshape(self.height, self.width)

    def colors(self, indices: Array) -> Array:
        """RGBA for each index."""
        table = np.frombuffer(self.table, np.uint8).reshape(-1, 3)
        needed = np.append(indices.max(), self.key or 0)
        colors = padded_palette(np.insert(table, 3, OPAQUE, axis=1), needed)
        if self.key is not None:
            colors[self.key, 3] = 0
        return colors


@dataclass
class GifFile:
    width: int
    height: int
    table: bytes
    background: int
    aspect: int
    frames: list[GifFrame] = field(default_factory=list)
    extensions: list[bytes] = field(default_factory=list)  # each from its label on
    rest: bytes = b""  # after the trailer


def split(data: bytes) -> GifFile:
    if not data.startswith((_SIGNATURE, _OLD_SIGNATURE)):
        raise DamagedDataError("it does not start as a GIF file does")
    descriptor = read_exactly(data, len(_SIGNATURE), _SCREEN_DESCRIPTOR.size)
    width, height, flags, background, aspect = _SCREEN_DESCRIPTOR.unpack(descriptor)
    position = len(_SIGNATURE) + _SCREEN_DESCRIPTOR.size
    contents = GifFile(width, height, _table(data, position, flags), background, aspect)
    position += len(contents.table)
    control = _NO_CONTROL
    while (kind := read_exactly(data, position, 1)) != TRAILER:
        position += 1
        if kind == _EXTENSION_INTRODUCER:
            end = blocks_end(data, position + 1)
            if data[position] == _GRAPHIC_CONTROL_LABEL:
                control = _GRAPHIC_CONTROL.unpack_from(data, position + 2)  # after label and size
            else:
                contents.extensions.append(data[position:end])
            position = end
        elif kind == _IMAGE_SEPARATOR:
            frame, position = _frame(data, position, control, contents.table)
            contents.frames.append(frame)
            contents.width = max(contents.width, frame.left + frame.width)
            contents.height = max(contents.height, frame.top + frame.height)
            control = _NO_CONTROL
        elif kind != b"\0":  # Some programs leave a stray zero between blocks.
            raise DamagedDataError("a block is of no known kind")
    if not contents.frames:
        raise DamagedDataError("it holds no pixels")
    contents.rest = data[position + 1 :]
    return contents


def blocks_end(data: bytes, position: int) -> int:
    """Where the data sub-blocks end. Each starts with its length, and the last is empty."""
    while length := read_exactly(data, position, 1)[0]:
        position += 1 + length
    return position + 1


def screen(width: int, height: int, table: bytes, background: int = 0, aspect: int = 0) -> bytes:
    """The start of a file, up to its first block."""
    flags, table = _padded(table)
    flags |= _FULL_COLOR_RESOLUTION
    return _SIGNATURE + _SCREEN_DESCRIPTOR.pack(width, height, flags, background, aspect) + table


def extension(contents: bytes) -> bytes:
    return _EXTENSION_INTRODUCER + contents


def frame_blocks(indices: Array, table: bytes, disposal: int, delay: int, key: int | None) -> bytes:
    height, width = indices.shape
    control = b""
    if disposal or delay or key is not None:
        settings = disposal << _DISPOSAL_SHIFT
        if key is not None:
            settings |= _HAS_TRANSPARENCY
        fields = _GRAPHIC_CONTROL.pack(settings, delay, key or 0)
        control = extension(bytes([_GRAPHIC_CONTROL_LABEL, len(fields)]) + fields + b"\0")
    flags, table = _padded(table)
    (encoded,) = split(bytes(imagecodecs.gif_encode(indices))).frames
    return control + _image_descriptor(width, height, flags) + table + encoded.stream


def _frame(
    data: bytes, position: int, control: tuple[int, int, int], global_table: bytes
) -> tuple[GifFrame, int]:
    """The frame whose image descriptor is at this position, and where it ends."""
    descriptor = read_exactly(data, position, _IMAGE_DESCRIPTOR.size)
    left, top, width, height, flags = _IMAGE_DESCRIPTOR.unpack(descriptor)
    table = _table(data, position + len(descriptor), flags)
    start = position + len(descriptor) + len(table)
    end = blocks_end(data, start + 1)  # The first byte is LZW's code size.
    settings, delay, key = control
    frame = GifFrame(
        left=left,
        top=top,
        width=width,
        height=height,
        interlaced=bool(flags & _INTERLACED),
        table=table or global_table or _GREY_TABLE,
        stream=data[start:end],
        disposal=(settings >> _DISPOSAL_SHIFT) & _DISPOSAL_MASK,
        delay=delay,
        key=key if settings & _HAS_TRANSPARENCY else None,
    )
    return frame, end


def _image_descriptor(width: int, height: int, flags: int) -> bytes:
    return _IMAGE_SEPARATOR + _IMAGE_DESCRIPTOR.pack(0, 0, width, height, flags)


def _table(data: bytes, start: int, flags: int) -> bytes:
    return (
        read_exactly(data, start, _table_bytes(flags & _TABLE_SIZE)) if flags & _HAS_TABLE else b""
    )


def _table_bytes(size_field: int) -> int:
    return 3 * 2 ** (size_field + 1)


def _padded(table: bytes) -> tuple[int, bytes]:
    """The flags that announce a colour table, and the table at a length that GIF allows."""
    if not table:
        return 0, table
    last_index = len(table) // 3 - 1
    size_field = max(0, last_index.bit_length() - 1)
    return _HAS_TABLE | size_field, table.ljust(_table_bytes(size_field), b"\0")
