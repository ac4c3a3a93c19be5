"""From images to a TIFF file: the first directory, all samples, and then the other directories.

tifffile's writer has no Exif or GPS directories, no tags of their own for the pages of a
contiguous stack, and takes the pages only in the order of the file.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from patchica.common.errors import InputError
from patchica.images.formats.stored import StoredImage
from patchica.images.formats.tiff.directories import Code, Dialect, Tag
from patchica.images.formats.tiff.encoding import Encoding
from patchica.images.formats.tiff.plan import CLASSIC_SIZE, Entry, plan

_HEADER_SIZE = 16
_ALIGNMENT = 16


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Returns what TIFF could not hold."""
    dialect, parts, left_out = plan(images)
    entries = sorted((entry for _, part in parts for entry in part), key=Entry.order)
    chain: list[Entry] = []
    for entry in entries:
        if entry.sub_ifd is not None and chain and chain[-1].place == entry.place:
            chain[-1].children.append(entry)
        else:
            chain.append(entry)
    with path.open("wb") as file:
        # ImageJ reads a file above 4 GB only if its one directory comes before the samples.
        file.write(bytes(_HEADER_SIZE + _room(chain[0], dialect)))
        _align(file)
        for encoding, part in parts:
            _write_samples(file, encoding, part)
        _align(file)
        if len(entries) > 1 or not parts[0][0].native.truncated:
            size = file.tell() + sum(_room(entry, dialect) for entry in entries)
            dialect = replace(dialect, big=dialect.big or size > CLASSIC_SIZE)
        _write_directories(file, chain, dialect)
    return left_out


def _write_samples(file: IO[bytes], encoding: Encoding, entries: list[Entry]) -> None:
    image = encoding.image
    for index, page in zip(range(image.page_count), image.pages(), strict=True):
        if encoding.is_packed and int(page.max()) >= 2**encoding.bits:
            raise InputError(
                f"The image has values above its maximum of {image.metadata.maximum}, which a TIFF "
                f"of {encoding.bits} bits cannot hold. Write it as .npy."
            )
        places = [(file.tell(), file.write(segment)) for segment in encoding.segments(page)]
        number, slice_index = divmod(index, encoding.depth)
        if number < len(entries):  # A truncated file has a directory for the first page only.
            # TIFF lists all slices of one plane before those of the next.
            table = entries[number].segments.reshape(encoding.planes, encoding.depth, -1, 2)
            table[:, slice_index] = np.reshape(places, (encoding.planes, -1, 2))


def _write_directories(file: IO[bytes], chain: list[Entry], dialect: Dialect) -> None:
    for entry in chain:
        _write_chain(file, entry.children, dialect)
    second = file.tell() if len(chain) > 1 else 0
    _write_chain(file, chain[1:], dialect)
    file.seek(0)
    file.write(dialect.header(_HEADER_SIZE).ljust(_HEADER_SIZE, b"\0"))
    file.write(dialect.pack(_all_tags(chain[0], dialect), _HEADER_SIZE, second))


def _write_chain(file: IO[bytes], entries: list[Entry], dialect: Dialect) -> None:
    for entry in entries:
        entry.offset = file.tell()
        following = 0 if entry is entries[-1] else None
        file.write(dialect.pack(_all_tags(entry, dialect), entry.offset, following))


def _all_tags(entry: Entry, dialect: Dialect) -> list[Tag]:
    codes = (Code.STRIP_OFFSETS, Code.STRIP_SIZES)
    if entry.encoding.native.tile:
        codes = (Code.TILE_OFFSETS, Code.TILE_SIZES)
    numbers = dict(zip(codes, entry.segments.T.tolist(), strict=True))
    if entry.children:
        numbers[Code.SUB_IFDS] = [child.offset for child in entry.children]
    places = [dialect.tag(code, dialect.offset_type, values) for code, values in numbers.items()]
    return [*entry.encoding.tags, *entry.tags, *places]


def _room(entry: Entry, dialect: Dialect) -> int:
    """The most that a directory can take."""
    big = replace(dialect, big=True)
    return len(big.pack(_all_tags(entry, big), 0))


def _align(file: IO[bytes]) -> None:
    file.write(bytes(-file.tell() % _ALIGNMENT))
