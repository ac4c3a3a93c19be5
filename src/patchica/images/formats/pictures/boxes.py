"""The boxes in which JPEG 2000 and JPEG XL files keep their parts."""

import struct
from collections.abc import Iterable

from patchica.images.formats.pictures.reading import RawChunk, read_exactly

_BOX_HEADER = struct.Struct(">I4s")  # LBox, the length with this header; and TBox, the type
_TO_THE_END, _EXTENDED = 0, 1  # lengths that mean something else
_EXTENDED_LENGTH_BYTES = 8  # XLBox


def split_boxes(data: bytes) -> list[RawChunk]:
    boxes = []
    position = 0
    while data[position : position + _BOX_HEADER.size].strip(b"\0"):  # Zeros may pad a file.
        length, kind = _BOX_HEADER.unpack(read_exactly(data, position, _BOX_HEADER.size))
        start = position + _BOX_HEADER.size
        if length == _TO_THE_END:
            length = len(data) - position
        elif length == _EXTENDED:
            length = int.from_bytes(read_exactly(data, start, _EXTENDED_LENGTH_BYTES))
            start += _EXTENDED_LENGTH_BYTES
        position += length
        boxes.append((kind, read_exactly(data, start, position - start)))
    return boxes


def joined_boxes(boxes: Iterable[RawChunk]) -> bytes:
    return b"".join(
        _BOX_HEADER.pack(_BOX_HEADER.size + len(contents), kind) + contents
        for kind, contents in boxes
    )


def box_names(boxes: Iterable[RawChunk]) -> list[str]:
    return [f"the {kind.decode('latin-1').strip()!r} box" for kind, _ in boxes]
