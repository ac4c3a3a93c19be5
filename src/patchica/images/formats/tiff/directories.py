"""TIFF directories, with each tag's value as its bytes.

A directory (IFD) is the list of tags that describes one page. A segment is a strip or a tile.

tifffile gives only the interpreted values of Exif and GPS tags, and cannot write them.
"""

import operator
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

from tifffile import DATATYPE, TIFF

from patchica.images.formats.tag_codes import TagCode

VALUE_SIZES = {int(kind): struct.calcsize("<" + form) for kind, form in TIFF.DATA_FORMATS.items()}
POINTER_TYPES = {DATATYPE.IFD, DATATYPE.IFD8}
_FIRST_PRIVATE_CODE = 32768
_DEEPEST = 2  # The Interoperability directory lies within the Exif directory.
_CLASSIC_VERSION, _BIGTIFF_VERSION = 42, 43
_MARK_BYTES = 4  # the byte order and the version, which open a file

SUB_DIRECTORIES = {TagCode.EXIF_IFD, TagCode.GPS_IFD, TagCode.INTEROPERABILITY_IFD}
_SEGMENT_PAIRS = (
    (TagCode.STRIP_OFFSETS, TagCode.STRIP_BYTE_COUNTS),
    (TagCode.TILE_OFFSETS, TagCode.TILE_BYTE_COUNTS),
)
SEGMENT_CODES = {code for pair in _SEGMENT_PAIRS for code in pair}


class Tag(NamedTuple):
    code: int
    type: int
    value: "bytes | tuple[Tag, ...]"  # the tags of a sub-directory, or bytes in the file's order


def find_tag(tags: Sequence[Tag], code: int) -> Tag | None:
    return next((tag for tag in tags if tag.code == code), None)


def bytes_of(tags: Sequence[Tag], code: int) -> bytes:
    tag = find_tag(tags, code)
    return tag.value if tag and isinstance(tag.value, bytes) else b""


def text_tag(code: int, text: str) -> Tag:
    return Tag(code, DATATYPE.ASCII, text.encode() + b"\0")


@dataclass(frozen=True)
class TiffVariant:
    """How a file writes its numbers: the byte order, and classic TIFF or BigTIFF."""

    order: str = "<"
    big: bool = False

    @property
    def offset(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def count(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def entry(self) -> struct.Struct:
        """A tag's code, type and count, and its value or, if that doesn't fit, its offset."""
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    @property
    def offset_type(self) -> int:
        return DATATYPE.LONG8 if self.big else DATATYPE.LONG

    def tag(self, code: int, kind: int, numbers: Sequence[int]) -> Tag:
        form = f"{self.order}{len(numbers)}{TIFF.DATA_FORMATS[kind][1]}"
        return Tag(code, kind, struct.pack(form, *numbers))

    def numbers(self, tags: Sequence[Tag], code: int) -> list[int]:
        tag = find_tag(tags, code)
        if tag is None or tag.type == DATATYPE.ASCII:
            return []
        form = self.order + TIFF.DATA_FORMATS[tag.type][1]
        return [number for (number,) in struct.iter_unpack(form, bytes_of(tags, code))]

    def header(self, first: int) -> bytes:
        """The start of a file whose first directory is at this offset."""
        mark = b"II" if self.order == "<" else b"MM"
        if self.big:
            version = struct.pack(self.order + "HH2x", _BIGTIFF_VERSION, self.offset.size)
        else:
            version = struct.pack(self.order + "H", _CLASSIC_VERSION)
        return mark + version + self.offset.pack(first)

    def pack(self, tags: Sequence[Tag], at: int, following: int | None = 0) -> bytes:
        """A directory and its values, to be written `at` this offset.

        `following` is the next directory's offset: 0 for none, and None if it comes right behind.
        """
        offset, entry = self.offset, self.entry
        values_at = at + self.count.size + len(tags) * entry.size + offset.size
        entries = bytearray(self.count.pack(len(tags)))
        values = bytearray()
        for code, kind, value in sorted(tags, key=lambda tag: tag.code):
            here = values_at + len(values)
            if isinstance(value, tuple):
                entries += entry.pack(code, self.offset_type, 1, offset.pack(here))
                values += self.pack(value, here)
                continue
            count = len(value) // VALUE_SIZES[kind]
            if len(value) > offset.size:
                entries += entry.pack(code, kind, count, offset.pack(here))
                values += value + bytes(len(value) % 2)  # Offsets must be even.
            else:
                entries += entry.pack(code, kind, count, value)
        if following is None:
            following = values_at + len(values)
        return bytes(entries + offset.pack(following) + values)


class DirectoryReader:
    """Reads a file's directories, and raises EOFError for what lies outside the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._shared: dict[Tag, Tag] = {}  # The pages of a stack need only one copy of equal tags.
        self.end = 0  # of the furthest directory, value or segment so far
        self.value_bytes = 0  # that the last directory has outside its entries
        self.unreadable: set[int] = set()  # the codes of the tags that were passed over
        mark = self._read(0, _MARK_BYTES)
        order = ">" if mark.startswith(b"MM") else "<"
        self.variant = TiffVariant(order, big=_BIGTIFF_VERSION in mark[2:])
        offset = self.variant.offset
        self.first: int = offset.unpack(self._read(offset.size, offset.size))[0]

    def directory(self, at: int, depth: int = 0) -> tuple[list[Tag], int]:
        """Its tags, less the places of strips and tiles, and where the next directory is."""
        count, entry, offset = self.variant.count, self.variant.entry, self.variant.offset
        size = count.unpack(self._read(at, count.size))[0] * entry.size
        tags, segments = [], []
        if not depth:
            self.value_bytes = 0
        for code, kind, length, field in entry.iter_unpack(self._read(at + count.size, size)):
            if kind not in VALUE_SIZES or (code in SUB_DIRECTORIES and depth == _DEEPEST):
                self.unreadable.add(code)
                continue
            try:
                tag = self._tag(code, kind, length, field, depth)
            except EOFError:
                if code < _FIRST_PRIVATE_CODE and not depth:
                    raise
                self.unreadable.add(code)
            else:
                if code in SEGMENT_CODES:
                    segments.append(tag)
                else:
                    tags.append(self._shared.setdefault(tag, tag))
        tags.sort(key=lambda tag: tag.code)
        if depth:
            return tags, 0
        for codes in _SEGMENT_PAIRS:
            offsets, sizes = (self.variant.numbers(segments, code) for code in codes)
            self.end = max([self.end, *map(operator.add, offsets, sizes)])
        return tags, offset.unpack(self._read(at + count.size + size, offset.size))[0]

    def _tag(self, code: int, kind: int, length: int, field: bytes, depth: int) -> Tag:
        size = length * VALUE_SIZES[kind]
        if size > len(field):
            value = self._read(self.variant.offset.unpack(field)[0], size)
            self.value_bytes += size + size % 2
        else:
            value = field[:size]
        if code not in SUB_DIRECTORIES:
            return Tag(code, kind, value)
        at = int.from_bytes(value, "little" if self.variant.order == "<" else "big")
        inner_tags = self.directory(at, depth + 1)[0] if at else []
        return Tag(code, DATATYPE.LONG, tuple(inner_tags))

    def _read(self, at: int, size: int) -> bytes:
        if at + size > self._size:
            raise EOFError("a part of it is missing")
        self.end = max(self.end, at + size)
        self._file.seek(at)
        return self._file.read(size)
