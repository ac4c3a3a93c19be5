"""The frame of a `.pica` file: its magic number, version and length, chunks, and a checksum."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from patchica.common.errors import InputError, require_file

MAGIC = b"PICA"
FORMAT_VERSION = 2

# The chunks' tags, which docs/pica.md explains.
# A reader must understand a chunk with a capital letter, and may skip any other.
IMAGE, MODEL, CHECK = b"I", b"M", b"C"
PART, PACKED, RESTORED = b"P", b"Z", b"R"
PICTURE, TILE, ALPHA = b"L", b"T", b"A"
METADATA, SUFFIX, ORIGIN = b"m", b"f", b"o"
ICC, EXIF, XMP, PALETTE, FIELDS = b"i", b"e", b"x", b"p", b"j"

CHECKSUM_BYTES = 4
_LENGTH_BYTES = {1: 4, 2: 6}  # of the file's length, by version
_LENGTH_AT = len(MAGIC) + 1
FRAME_BYTES = _LENGTH_AT + _LENGTH_BYTES[FORMAT_VERSION] + CHECKSUM_BYTES
_READ_AT_ONCE = 1 << 22  # bytes, so that a checksum takes little memory

# A number has seven bits in each of at most five bytes. The eighth bit says that more follow.
_DIGIT_BITS, _MAX_DIGITS = 7, 5
_MORE = 1 << _DIGIT_BITS


class MalformedError(Exception):
    """The checksum matches, and yet the bytes break the format. It says which part does."""


@dataclass(frozen=True)
class ByteSource:
    """The bytes of a file, read as they are needed."""

    name: str
    size: int
    read: Callable[[int, int], bytes]  # from a position and a length

    @classmethod
    def of_bytes(cls, data: bytes, name: str = "The data") -> "ByteSource":
        return cls(name, len(data), lambda start, length: data[start : start + length])

    @classmethod
    def of_path(cls, path: Path) -> "ByteSource":
        def read(start: int, length: int) -> bytes:
            with path.open("rb") as file:
                file.seek(start)
                return file.read(length)

        require_file(path)
        return cls(str(path), path.stat().st_size, read)


@dataclass(frozen=True)
class Chunk:
    """Where the bytes that follow a tag lie in their file."""

    tag: bytes
    source: ByteSource
    start: int
    length: int

    def read(self) -> bytes:
        return self.source.read(self.start, self.length)


def pack_chunk(tag: bytes, data: bytes) -> bytes:
    return tag + pack_numbers(len(data)) + data


def pack_numbers(*numbers: int) -> bytes:
    """Each as a varint, with its lowest digit first."""
    data = bytearray()
    for number in numbers:
        while number >= _MORE:
            data.append(_MORE | (number % _MORE))
            number >>= _DIGIT_BITS
        data.append(number)
    return bytes(data)


def read_number(file: IO[bytes]) -> int:
    number = 0
    for index in range(_MAX_DIGITS):
        byte = file.read(1)
        if not byte:
            break
        number |= (byte[0] % _MORE) << (_DIGIT_BITS * index)
        if byte[0] < _MORE:
            return number
    raise MalformedError("a number")


def read_chunks(source: ByteSource, position: int, end: int) -> Iterator[Chunk]:
    while position < end:
        head = io.BytesIO(source.read(position, 1 + _MAX_DIGITS))
        tag = head.read(1)
        length = read_number(head)
        position += head.tell() + length
        if position > end:
            raise MalformedError("a chunk's length")
        yield Chunk(tag, source, position - length, length)


def write_file(file: IO[bytes], chunks: Iterable[bytes]) -> int:
    """Write the frame around the chunks, and return the file's length.

    `file` is empty, and open for reading too.
    """
    width = _LENGTH_BYTES[FORMAT_VERSION]
    file.write(MAGIC + bytes([FORMAT_VERSION]) + bytes(width))
    file.writelines(chunks)
    length = file.tell() + CHECKSUM_BYTES
    file.seek(_LENGTH_AT)
    file.write(length.to_bytes(width))
    file.seek(0)
    checksum = 0
    while block := file.read(_READ_AT_ONCE):
        checksum = zlib.crc32(block, checksum)
    file.write(checksum.to_bytes(CHECKSUM_BYTES))
    return length


def check_frame(source: ByteSource) -> tuple[int, int]:
    """Refuse a file that is foreign or damaged. Returns its version, and where its body starts."""
    name = source.name
    start = source.read(0, FRAME_BYTES)
    if not start or not MAGIC.startswith(start[: len(MAGIC)]):
        raise InputError(f"{name} is not a .pica file: it doesn't start with the magic number.")
    if len(start) < FRAME_BYTES:
        raise InputError(f"{name} is truncated: it has only {len(start)} bytes.")
    version = start[len(MAGIC)]
    intact = _is_intact(source)
    if intact and version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this patchica reads up to "
            f"{FORMAT_VERSION}. Upgrade patchica."
        )
    if version not in _LENGTH_BYTES:
        raise InputError(f"{name} is damaged: its version is invalid.")
    end = _LENGTH_AT + _LENGTH_BYTES[version]
    length = int.from_bytes(start[_LENGTH_AT:end])
    if source.size != length:
        short = source.size < length
        fault = "is truncated or damaged" if short else "is damaged, or has bytes added"
        raise InputError(f"{name} {fault}: it has {source.size:,} bytes, and says {length:,}.")
    if not intact:
        raise InputError(f"{name} is damaged: its checksum doesn't match.")
    return version, end


def _is_intact(source: ByteSource) -> bool:
    end = source.size - CHECKSUM_BYTES
    checksum = 0
    for start in range(0, end, _READ_AT_ONCE):
        checksum = zlib.crc32(source.read(start, min(_READ_AT_ONCE, end - start)), checksum)
    return checksum == int.from_bytes(source.read(end, CHECKSUM_BYTES))
