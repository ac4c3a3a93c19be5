"""TIFF directories, with each tag's value as its bytes.

tifffile gives only the interpreted values of Exif and GPS tags, and cannot write them.
"""

import operator
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import IO, NamedTuple

from tifffile import DATATYPE, TIFF

VALUE_SIZES = {int(kind): struct.calcsize("<" + form) for kind, form in TIFF.DATA_FORMATS.items()}
POINTER_TYPES = {DATATYPE.IFD, DATATYPE.IFD8}
_FIRST_PRIVATE = 32768
_DEEPEST = 2  # The Interoperability directory lies within the Exif directory.


class Code(IntEnum):
    SUBFILE_TYPE = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    DESCRIPTION = 270
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    SAMPLES = 277
    ROWS_PER_STRIP = 278
    STRIP_SIZES = 279
    MAXIMUM = 281
    X_RESOLUTION = 282
    Y_RESOLUTION = 283
    PLANAR = 284
    RESOLUTION_UNIT = 296
    SOFTWARE = 305
    PREDICTOR = 317
    COLOR_MAP = 320
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    TILE_OFFSETS = 324
    TILE_SIZES = 325
    SUB_IFDS = 330
    EXTRA_SAMPLES = 338
    SAMPLE_FORMAT = 339
    XMP = 700
    DEPTH = 32997
    TILE_DEPTH = 32998
    EXIF = 34665
    ICC_PROFILE = 34675
    GPS = 34853
    MAKER_NOTE = 37500
    INTEROPERABILITY = 40965
    GDAL_METADATA = 42112
    NO_DATA = 42113


SUB_DIRECTORIES = {Code.EXIF, Code.GPS, Code.INTEROPERABILITY}
_SEGMENT_PAIRS = (Code.STRIP_OFFSETS, Code.STRIP_SIZES), (Code.TILE_OFFSETS, Code.TILE_SIZES)
SEGMENT_CODES = {code for pair in _SEGMENT_PAIRS for code in pair}


class Tag(NamedTuple):
    code: int
    type: int
    value: "bytes | tuple[Tag, ...]"  # the tags of a sub-directory, or bytes in the file's order


def find(tags: Sequence[Tag], code: int) -> Tag | None:
    return next((tag for tag in tags if tag.code == code), None)


def bytes_of(tags: Sequence[Tag], code: int) -> bytes:
    tag = find(tags, code)
    return tag.value if tag and isinstance(tag.value, bytes) else b""


def text_tag(code: int, text: str) -> Tag:
    return Tag(code, DATATYPE.ASCII, text.encode() + b"\0")


@dataclass(frozen=True)
class Dialect:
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
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    @property
    def offset_type(self) -> int:
        return DATATYPE.LONG8 if self.big else DATATYPE.LONG

    def tag(self, code: int, kind: int, numbers: Sequence[int]) -> Tag:
        form = f"{self.order}{len(numbers)}{TIFF.DATA_FORMATS[kind][1]}"
        return Tag(code, kind, struct.pack(form, *numbers))

    def numbers(self, tags: Sequence[Tag], code: int) -> list[int]:
        tag = find(tags, code)
        if tag is None or tag.type == DATATYPE.ASCII:
            return []
        form = self.order + TIFF.DATA_FORMATS[tag.type][1]
        return [number for (number,) in struct.iter_unpack(form, bytes_of(tags, code))]

    def header(self, first: int) -> bytes:
        version = (43, 8, 0) if self.big else (42,)
        mark = b"II" if self.order == "<" else b"MM"
        return (
            mark + struct.pack(f"{self.order}{len(version)}H", *version) + self.offset.pack(first)
        )

    def pack(self, tags: Sequence[Tag], at: int, following: int | None = 0) -> bytes:
        """A directory and its values. With `following` None, the next one is right behind."""
        offset, entry = self.offset, self.entry
        values_at = at + self.count.size + len(tags) * entry.size + offset.size
        entries, values = bytearray(self.count.pack(len(tags))), bytearray()
        for code, kind, value in sorted(tags, key=lambda tag: tag.code):
            here = values_at + len(values)
            if isinstance(value, tuple):
                entries += entry.pack(code, self.offset_type, 1, offset.pack(here))
                values += self.pack(value, here)
            elif len(value) > offset.size:
                entries += entry.pack(
                    code, kind, len(value) // VALUE_SIZES[kind], offset.pack(here)
                )
                values += value + bytes(len(value) % 2)
            else:
                entries += entry.pack(code, kind, len(value) // VALUE_SIZES[kind], value)
        if following is None:
            following = values_at + len(values)
        return bytes(entries + offset.pack(following) + values)


class DirectoryReader:
    """Raises EOFError for what lies outside the file. `unreadable` has the tags passed over,
    and `end` is the end of the last directory, value or strip so far.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, 2)
        self._shared: dict[Tag, Tag] = {}
        self.end = 0
        self.value_bytes = 0  # of the last directory
        self.unreadable: set[int] = set()
        mark = self._read(0, 4)
        self.dialect = Dialect(">" if mark[:2] == b"MM" else "<", big=43 in mark[2:])
        offset = self.dialect.offset
        self.first: int = offset.unpack(self._read(offset.size, offset.size))[0]

    def directory(self, at: int, depth: int = 0) -> tuple[list[Tag], int]:
        """Its tags, less the places of strips and tiles, and where the next directory is."""
        count, entry, offset = self.dialect.count, self.dialect.entry, self.dialect.offset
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
                if code < _FIRST_PRIVATE and not depth:
                    raise
                self.unreadable.add(code)
            else:
                if code in SEGMENT_CODES:
                    segments.append(tag)
                else:
                    tags.append(self._shared.setdefault(tag, tag))
        for codes in _SEGMENT_PAIRS if not depth else ():
            offsets, sizes = (self.dialect.numbers(segments, code) for code in codes)
            self.end = max([self.end, *map(operator.add, offsets, sizes)])
        tags.sort(key=lambda tag: tag.code)
        if depth:
            return tags, 0
        return tags, offset.unpack(self._read(at + count.size + size, offset.size))[0]

    def _tag(self, code: int, kind: int, length: int, field: bytes, depth: int) -> Tag:
        size = length * VALUE_SIZES[kind]
        if size > len(field):
            value = self._read(self.dialect.offset.unpack(field)[0], size)
            self.value_bytes += size + size % 2
        else:
            value = field[:size]
        if code not in SUB_DIRECTORIES:
            return Tag(code, kind, value)
        at = int.from_bytes(value, "little" if self.dialect.order == "<" else "big")
        return Tag(code, DATATYPE.LONG, tuple(self.directory(at, depth + 1)[0]) if at else ())

    def _read(self, at: int, size: int) -> bytes:
        if at + size > self._size:
            raise EOFError("a part of it is missing")
        self.end = max(self.end, at + size)
        self._file.seek(at)
        return self._file.read(size)
