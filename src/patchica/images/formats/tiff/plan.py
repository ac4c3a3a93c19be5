"""The directories that a TIFF file is to have, settled before any sample is decoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.losses import native_names
from patchica.images.formats.stored import StoredImage
from patchica.images.formats.tiff.directories import Code, Dialect, Tag
from patchica.images.formats.tiff.encoding import (
    SAMPLE_FORMATS,
    Encoding,
    needs_shapes,
    written_shape,
)
from patchica.images.formats.tiff.fields import exif_order, exif_tags, field_tags
from patchica.images.formats.tiff.native import SUFFIX, Native, description_kind
from patchica.images.formats.tiff.tags import with_shape

CLASSIC_SIZE = 2**32 - 1
_MOST_CHANNELS, _MOST_TAGS = 65535, 4096
_ROOM_FOR_A_DIRECTORY = 512


@dataclass(eq=False, slots=True)
class Entry:
    """A directory to write."""

    encoding: Encoding
    place: int
    sub_ifd: int | None
    tags: list[Tag]
    segments: Array  # the offset and size of each strip or tile
    children: list["Entry"] = field(default_factory=list)
    offset: int = 0

    def order(self) -> tuple[int, int]:
        return self.place, -1 if self.sub_ifd is None else self.sub_ifd


Part = tuple[Encoding, list[Entry]]


def plan(images: Sequence[StoredImage]) -> tuple[Dialect, list[Part], list[str]]:
    """The directories of each image, and what they cannot hold."""
    for image in images:
        if image.dtype.kind not in SAMPLE_FORMATS or image.page_shape[2] > _MOST_CHANNELS:
            raise InputError(
                f"TIFF cannot hold {image.page_shape[2]:,} channels of {image.dtype}. "
                "Write the image as .npy."
            )
    try:
        dialect, parts = _parts(images)
    except (TypeError, ValueError, IndexError, RecursionError) as error:
        raise InputError(
            "The TIFF tags that were stored with the image are malformed. Write it in another "
            "format, such as .npy, or compress its source again."
        ) from error
    left_out = _describe_shapes(parts) + _truncate_for_imagej(parts, dialect)
    for encoding, _ in parts:
        left_out += _left_out(encoding, dialect)
    return dialect, parts, list(dict.fromkeys(left_out))


def _parts(images: Sequence[StoredImage]) -> tuple[Dialect, list[Part]]:
    natives = [
        Native.from_json(image.metadata.native if image.metadata.suffix == SUFFIX else {})
        for image in images
    ]
    # Exif tags stay in their byte order, as some of their values are opaque.
    order = ">" if natives[0].big_endian else "<"
    if not any(native.tags for native in natives) and images[0].metadata.exif:
        order = exif_order(images[0].metadata.exif)
    dialect = Dialect(order, natives[0].bigtiff)
    parts, next_place = [], 0
    for image, native in zip(images, natives, strict=True):
        encoding = Encoding(image, native, dialect)
        count = 1 if native.truncated else image.page_count // encoding.depth
        if native.truncated and (native.compressed or encoding.is_packed):
            raise ValueError("only plain samples can do without directories")
        places, entries = native.place_list(next_place, count), []
        for place, tags in zip(places, _tag_lists(encoding, dialect, count), strict=True):
            segments = np.zeros((encoding.segment_count, 2), np.int64)
            entries.append(Entry(encoding, place, native.sub_ifd, tags, segments))
        parts.append((encoding, entries))
        next_place = max(next_place, max(places) + 1)
    return dialect, parts


def _tag_lists(encoding: Encoding, dialect: Dialect, count: int) -> list[list[Tag]]:
    lists = encoding.native.tag_lists(count)
    if max(map(len, lists)) > _MOST_TAGS:
        raise ValueError("too many tags")
    made = {tag.code for tag in encoding.tags}
    taken = made | {tag.code for tags in lists for tag in tags}
    first, others = field_tags(encoding.image.metadata, dialect)
    return [
        [tag for tag in tags if tag.code not in made]
        + [tag for tag in (others if index else first) if tag.code not in taken]
        for index, tags in enumerate(lists)
    ]


def _describe_shapes(parts: list[Part]) -> list[str]:
    """Where nothing else would tell a reader the shapes."""
    left_out = []
    images = [encoding.image for encoding, _ in parts]
    kinds = {description_kind(tag) for _, entries in parts for tag in entries[0].tags}
    is_stale = kinds & {"shaped", "ome"} and any(
        encoding.native.indexed and encoding.image.metadata.color != "palette"
        for encoding, _ in parts
    )
    is_arranged = any(
        encoding.image.metadata.suffix == SUFFIX and encoding.image.metadata.native
        for encoding, _ in parts
    )
    if not is_stale and (is_arranged or not needs_shapes(images)):
        return []
    if "ome" in kinds:
        left_out.append("the OME-XML, which describes a palette image")
    for number, (encoding, entries) in enumerate(parts):
        for entry in entries:
            entry.place, entry.sub_ifd = number, None
        tags = [tag for tag in entries[0].tags if description_kind(tag) in (None, "imagej")]
        shape = written_shape(encoding.image, encoding.native.volumetric)
        entries[0].tags = with_shape(tags, shape, None)
    return left_out


def _truncate_for_imagej(parts: list[Part], dialect: Dialect) -> list[str]:
    """ImageJ cannot read BigTIFF. It gives a stack above 4 GB a single directory."""
    encoding, entries = parts[0]
    image, native = encoding.image, encoding.native
    size = math.prod(image.shape) * image.dtype.itemsize + len(entries) * _ROOM_FOR_A_DIRECTORY
    descriptions = [tag for tag in entries[0].tags if tag.code == Code.DESCRIPTION]
    is_imagej = [description_kind(tag) for tag in descriptions] == ["imagej"]
    is_plain = not (dialect.big or native.compressed or native.tile or encoding.is_packed)
    if len(parts) > 1 or len(entries) == 1 or size <= CLASSIC_SIZE or not (is_imagej and is_plain):
        return []
    differ = any(tag not in entries[0].tags for entry in entries for tag in entry.tags)
    encoding.native = replace(native, truncated=True)
    del entries[1:]
    return ["the tags of later pages, in an ImageJ file above 4 GB"] if differ else []


def _left_out(encoding: Encoding, dialect: Dialect) -> list[str]:
    metadata = encoding.image.metadata
    left_out = exif_tags(metadata.exif, dialect)[1]
    if metadata.suffix != SUFFIX:
        left_out += native_names(metadata)
    if not encoding.holds_maximum:
        left_out.append(f"white at {metadata.maximum}, which only the MaxSampleValue tag tells")
    if any(color[3:] not in ([], [65535]) for color in metadata.palette or []):
        left_out.append("the palette's transparency")
    if metadata.color == "other" and encoding.native.photometric is None:
        left_out.append("the colour space")
    return left_out
