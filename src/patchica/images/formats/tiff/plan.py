"""The directories that a TIFF file is to have, settled before any sample is decoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.losses import native_names
from patchica.images.formats.stored import MAX_UINT16, MAX_UINT32, StoredImage
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import Tag, TiffVariant
from patchica.images.formats.tiff.encoding import (
    SAMPLE_FORMATS,
    SegmentEncoding,
    needs_shapes,
    written_shape,
)
from patchica.images.formats.tiff.fields import exif_order, exif_tags, field_tags
from patchica.images.formats.tiff.native import SUFFIX, NativeMetadata, description_kind
from patchica.images.formats.tiff.tags import with_shape

CLASSIC_SIZE = MAX_UINT32  # A larger file needs BigTIFF's offsets.
_MOST_CHANNELS = MAX_UINT16  # what SamplesPerPixel can hold
_MOST_TAGS = 4096  # tifffile takes a directory with more for a corrupt one.
_ROOM_FOR_A_DIRECTORY = 512  # bytes; an estimate for the pages of an ImageJ stack


@dataclass(eq=False, slots=True)
class PlannedDirectory:
    """A directory to write."""

    encoding: SegmentEncoding
    place: int  # in the file's chain of directories
    sub_ifd: int | None
    tags: list[Tag]
    segments: Array  # the offset and size of each strip or tile
    children: list["PlannedDirectory"] = field(default_factory=list)
    offset: int = 0

    def order(self) -> tuple[int, int]:
        return self.place, -1 if self.sub_ifd is None else self.sub_ifd


class PlannedImage(NamedTuple):
    encoding: SegmentEncoding
    entries: list[PlannedDirectory]


def plan(images: Sequence[StoredImage]) -> tuple[TiffVariant, list[PlannedImage], list[str]]:
    """The directories of each image, and what they cannot hold."""
    for image in images:
        if image.dtype.kind not in SAMPLE_FORMATS or image.page_shape[2] > _MOST_CHANNELS:
            raise InputError(
                f"TIFF cannot hold {image.page_shape[2]:,} channels of {image.dtype}. "
                "Write the image as .npy."
            )
    try:
        variant, planned = _planned_images(images)
    except (TypeError, ValueError, IndexError, RecursionError) as error:
        raise InputError(
            "The TIFF tags that were stored with the image are malformed. Write it in another "
            "format, such as .npy, or compress its source again."
        ) from error
    left_out = _describe_shapes(planned) + _truncate_for_imagej(planned, variant)
    for encoding, _ in planned:
        left_out += _left_out(encoding, variant)
    return variant, planned, list(dict.fromkeys(left_out))


def _planned_images(images: Sequence[StoredImage]) -> tuple[TiffVariant, list[PlannedImage]]:
    natives = [
        NativeMetadata.from_json(image.metadata.native if image.metadata.suffix == SUFFIX else {})
        for image in images
    ]
    # Exif tags stay in their byte order, as some of their values are opaque.
    order = ">" if natives[0].big_endian else "<"
    if not any(native.tags for native in natives) and images[0].metadata.exif:
        order = exif_order(images[0].metadata.exif)
    variant = TiffVariant(order, natives[0].bigtiff)
    planned = []
    next_place = 0
    for image, native in zip(images, natives, strict=True):
        encoding = SegmentEncoding(image, native, variant)
        count = 1 if native.truncated else image.page_count // encoding.depth
        if native.truncated and (native.compressed or encoding.is_packed):
            raise ValueError("only plain samples can do without directories")
        places = native.place_list(next_place, count)
        entries = []
        for place, tags in zip(places, _tag_lists(encoding, variant, count), strict=True):
            segments = np.zeros((encoding.segment_count, 2), np.int64)
            entries.append(PlannedDirectory(encoding, place, native.sub_ifd, tags, segments))
        planned.append(PlannedImage(encoding, entries))
        next_place = max(next_place, max(places) + 1)
    return variant, planned


def _tag_lists(encoding: SegmentEncoding, variant: TiffVariant, count: int) -> list[list[Tag]]:
    """Each directory's stored tags, and those of `Metadata`'s fields that are not among them."""
    lists = encoding.native.tag_lists(count)
    if max(map(len, lists)) > _MOST_TAGS:
        raise ValueError("too many tags")
    made = {tag.code for tag in encoding.tags}
    taken = made | {tag.code for tags in lists for tag in tags}
    first, others = field_tags(encoding.image.metadata, variant)
    merged = []
    for index, tags in enumerate(lists):
        stored = [tag for tag in tags if tag.code not in made]
        from_fields = first if index == 0 else others
        merged.append(stored + [tag for tag in from_fields if tag.code not in taken])
    return merged


def _describe_shapes(planned: list[PlannedImage]) -> list[str]:
    """Add a description of each shape, if a reader needs one. Returns what that displaces."""
    left_out = []
    images = [encoding.image for encoding, _ in planned]
    kinds = {description_kind(tag) for _, entries in planned for tag in entries[0].tags}
    # Lossy coding turns a palette into RGB, which the stored descriptions then don't fit.
    is_stale = kinds & {"shaped", "ome"} and any(
        encoding.native.indexed and encoding.image.metadata.color != "palette"
        for encoding, _ in planned
    )
    is_arranged = any(
        encoding.image.metadata.suffix == SUFFIX and encoding.image.metadata.native
        for encoding, _ in planned
    )
    if not is_stale and (is_arranged or not needs_shapes(images)):
        return []
    if "ome" in kinds:
        left_out.append("the OME-XML, which describes a palette image")
    for number, (encoding, entries) in enumerate(planned):
        for entry in entries:
            entry.place = number
            entry.sub_ifd = None
        tags = [tag for tag in entries[0].tags if description_kind(tag) in (None, "imagej")]
        shape = written_shape(encoding.image, encoding.native.volumetric)
        entries[0].tags = with_shape(tags, shape, None)
    return left_out


def _truncate_for_imagej(planned: list[PlannedImage], variant: TiffVariant) -> list[str]:
    """Give an ImageJ stack above 4 GB a single directory, as ImageJ does. It reads no BigTIFF."""
    encoding, entries = planned[0]
    image = encoding.image
    native = encoding.native
    size = math.prod(image.shape) * image.dtype.itemsize + len(entries) * _ROOM_FOR_A_DIRECTORY
    descriptions = [tag for tag in entries[0].tags if tag.code == TagCode.IMAGE_DESCRIPTION]
    is_imagej = [description_kind(tag) for tag in descriptions] == ["imagej"]
    is_plain = not (variant.big or native.compressed or native.tile or encoding.is_packed)
    if (
        len(planned) > 1
        or len(entries) == 1
        or size <= CLASSIC_SIZE
        or not (is_imagej and is_plain)
    ):
        return []
    differ = any(tag not in entries[0].tags for entry in entries for tag in entry.tags)
    encoding.native = replace(native, truncated=True)
    del entries[1:]
    return ["the tags of later pages, in an ImageJ file above 4 GB"] if differ else []


def _left_out(encoding: SegmentEncoding, variant: TiffVariant) -> list[str]:
    metadata = encoding.image.metadata
    left_out = exif_tags(metadata.exif, variant)[1]
    if metadata.suffix != SUFFIX:
        left_out += native_names(metadata)
    if not encoding.holds_maximum:
        left_out.append(f"white at {metadata.maximum}, which only the MaxSampleValue tag tells")
    if any(color[3:] not in ([], [MAX_UINT16]) for color in metadata.palette or []):
        left_out.append("the palette's transparency")
    if metadata.color == "other" and encoding.native.photometric is None:
        left_out.append("the colour space")
    return left_out
