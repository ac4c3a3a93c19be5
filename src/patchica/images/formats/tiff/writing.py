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
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import Tag, TiffVariant
from patchica.images.formats.tiff.encoding import SegmentEncoding
from patchica.images.formats.tiff.plan import CLASSIC_SIZE, PlannedDirectory, plan

_HEADER_SIZE = 16  # BigTIFF's. Whether that is needed is known only after the samples are written.
_ALIGNMENT = 16  # so that samples of any dtype can be memory-mapped


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Returns what TIFF could not hold."""
    variant, planned, left_out = plan(images)
    entries = sorted(
        (entry for image in planned for entry in image.entries), key=PlannedDirectory.order
    )
    chain: list[PlannedDirectory] = []
    for entry in entries:
        if entry.sub_ifd is not None and chain and chain[-1].place == entry.place:
            chain[-1].children.append(entry)
        else:
            chain.append(entry)
    with path.open("wb") as file:
        # ImageJ reads a file above 4 GB only if its one directory comes before the samples.
        file.write(bytes(_HEADER_SIZE + _room(chain[0], variant)))
        _align(file)
        for image in planned:
            _write_samples(file, image.encoding, image.entries)
        _align(file)
        if len(entries) > 1 or not planned[0].encoding.native.truncated:
            size = file.tell() + sum(_room(entry, variant) for entry in entries)
            variant = replace(variant, big=variant.big or size > CLASSIC_SIZE)
        _write_directories(file, chain, variant)
    return left_out


def _write_samples(
    file: IO[bytes], encoding: SegmentEncoding, entries: list[PlannedDirectory]
) -> None:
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


def _write_directories(
    file: IO[bytes], chain: list[PlannedDirectory], variant: TiffVariant
) -> None:
    for entry in chain:
        _write_chain(file, entry.children, variant)
    second = file.tell() if len(chain) > 1 else 0
    _write_chain(file, chain[1:], variant)
    file.seek(0)
    file.write(variant.header(_HEADER_SIZE).ljust(_HEADER_SIZE, b"\0"))
    file.write(variant.pack(_all_tags(chain[0], variant), _HEADER_SIZE, second))


def _write_chain(file: IO[bytes], entries: list[PlannedDirectory], variant: TiffVariant) -> None:
    for entry in entries:
        entry.offset = file.tell()
        following = 0 if entry is entries[-1] else None
        file.write(variant.pack(_all_tags(entry, variant), entry.offset, following))


def _all_tags(entry: PlannedDirectory, variant: TiffVariant) -> list[Tag]:
    codes = (TagCode.STRIP_OFFSETS, TagCode.STRIP_BYTE_COUNTS)
    if entry.encoding.native.tile:
        codes = (TagCode.TILE_OFFSETS, TagCode.TILE_BYTE_COUNTS)
    numbers = dict(zip(codes, entry.segments.T.tolist(), strict=True))
    if entry.children:
        numbers[TagCode.SUB_IFDS] = [child.offset for child in entry.children]
    places = [variant.tag(code, variant.offset_type, values) for code, values in numbers.items()]
    return [*entry.encoding.tags, *entry.tags, *places]


def _room(entry: PlannedDirectory, variant: TiffVariant) -> int:
    """The most that a directory can take."""
    big = replace(variant, big=True)
    return len(big.pack(_all_tags(entry, big), 0))


def _align(file: IO[bytes]) -> None:
    file.write(bytes(-file.tell() % _ALIGNMENT))
