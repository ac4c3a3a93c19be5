"""The boxes in which JPEG 2000 and JPEG XL files keep their parts."""

import struct
from collections.abc import Iterable

from patchica.images.formats.pictures.reading import Part, exactly


def split_boxes(data: bytes) -> list[Part]:
    boxes, position = [], 0
    while data[position : position + 8].strip(b"\0"):  # Some files are padded with zeros.
        length, kind = struct.unpack(">I4s", exactly(data, position, 8))
        start = position + 8
        if length == 0:
            length = len(data) - position
        elif length == 1:
            length, start = int.from_bytes(exactly(data, start, 8)), start + 8
        position += length
        boxes.append((kind, exactly(data, start, position - start)))
    return boxes


def joined_boxes(boxes: Iterable[Part]) -> bytes:
    return b"".join((8 + len(contents)).to_bytes(4) + kind + contents for kind, contents in boxes)


def box_names(boxes: Iterable[Part]) -> list[str]:
    return [f"the {kind.decode('latin-1').strip()!r} box" for kind, _ in boxes]
