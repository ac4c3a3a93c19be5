"""From a TIFF file to its images."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from tifffile import TiffFile

from patchica.common.errors import require_file
from patchica.images.formats.exif import UPRIGHT, upright
from patchica.images.formats.files import RAW_SUFFIXES
from patchica.images.formats.refusals import camera_raw, check_pages, damaged
from patchica.images.formats.stored import Metadata, StoredImage, stack_shape
from patchica.images.formats.tiff.directories import DirectoryReader, Tag, TiffVariant
from patchica.images.formats.tiff.encoding import extra_samples, needs_shapes
from patchica.images.formats.tiff.fields import orientation_exif, read_fields
from patchica.images.formats.tiff.layout import Directory, check_page
from patchica.images.formats.tiff.meaning import has_short_palette, stored_meaning
from patchica.images.formats.tiff.native import SUFFIX, NativeMetadata, place_runs, tag_runs
from patchica.images.formats.tiff.samples import named_errors, read_pages
from patchica.images.formats.tiff.series import UNKEPT_KINDS, Series, list_directories, list_series
from patchica.images.formats.tiff.tags import (
    GEO_CODES,
    kept_tags,
    tag_name,
    with_shape,
    without_field_tags,
)

_INSPECTED_FOOTER_BYTES = 2**16  # enough to tell data after the last page from padding


@dataclass(frozen=True)
class _FileTraits:
    """What holds for all images of a file."""

    path: Path
    variant: TiffVariant
    is_imagej: bool
    reshaped: bool  # the images follow one another, each with a new description of its shape


class TiffContents(NamedTuple):
    images: list[StoredImage]
    series: list[Series]  # of each image
    directories: list[Directory]  # in the file's order
    variant: TiffVariant


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    return read_contents(path, strip).images


def read_contents(path: Path, strip: bool) -> TiffContents:
    """Each series, and each level of a pyramid, is an image."""
    require_file(path)
    if path.suffix.lower() in RAW_SUFFIXES:
        raise camera_raw(path)
    with named_errors(path), TiffFile(path) as file, path.open("rb") as handle:
        if not file.pages:
            raise damaged(path, "its pages are missing")
        first = file.pages.first
        reader = DirectoryReader(handle)
        if first.is_ndpi:  # One with offsets beyond TIFF's is too large, and not damaged.
            check_page(path, first)
        not_kept = [] if strip else _outside_tags(file)
        # Map coordinates and OME's positions refer to the samples as they are stored.
        may_turn = strip or not (file.is_ome or any(code in first.tags for code in GEO_CODES))
        directories = list_directories(path, file, reader, may_turn, not_kept)
        if not directories:
            raise damaged(path, "it holds no pixels")
        found = list_series(path, file, directories)
        check_pages(path, sum(math.prod(stack_shape(each.shape, each.axes)) for each in found))
        if not strip:
            not_kept += [f"the unreadable {tag_name(code)}" for code in sorted(reader.unreadable)]
            not_kept += _footer(handle, reader, found)
        if any(each.layout.orientation != UPRIGHT for each in directories):
            not_kept.append("the stored order of rows and columns (they are turned upright)")
        if any(each.layout.bits is None for each in directories):
            not_kept.append("the channels' unequal depths, which are scaled to one")

        # In a classic ScanImage file, tifffile takes the directories to be evenly spaced.
        variant = replace(reader.variant, big=file.is_bigtiff or (file.is_scanimage and not strip))
        traits = _FileTraits(path, variant, file.is_imagej, _is_reshaped(found, strip))
        tags = [
            [kept_tags(each, variant, strip, not_kept) for each in series.directories]
            for series in found
        ]
        images = _images(traits, found, tags, strip)
    images[0] = replace(images[0], not_kept=tuple(dict.fromkeys(not_kept)))
    return TiffContents(images, found, directories, reader.variant)


def _outside_tags(file: TiffFile) -> list[str]:
    """Names the metadata that the file keeps outside any tag."""
    if file.is_mmstack or file.is_ndtiff:
        return ["Micro-Manager's summary, comments and display settings"]
    if file.is_scanimage and file.is_bigtiff and file.scanimage_metadata:
        return ["ScanImage's file header"]
    return []


def _footer(file: IO[bytes], reader: DirectoryReader, found: list[Series]) -> list[str]:
    """Names what follows the last page: some instruments append their settings there."""
    end = reader.end
    if any(len(series.directories) > 1 for series in found):
        end += reader.value_bytes  # tifffile ends a stack with copies of values that nothing uses.
    for series in found:
        layout = series.directories[0].layout
        end += (series.repeats - 1) * math.prod(layout.shape) * layout.dtype.itemsize
    file.seek(end)
    return (
        ["bytes after the last page"]
        if file.read(_INSPECTED_FOOTER_BYTES).strip(b"\0\r\n ")
        else []
    )


def _is_reshaped(found: list[Series], strip: bool) -> bool:
    kinds = {series.kind for series in found}
    if kinds & set(UNKEPT_KINDS) or (strip and kinds - {"generic", "imagej"}):
        return True
    return any(each.kind == "shaped" and each.directories[0].layout.transposed for each in found)


def _images(
    traits: _FileTraits, found: list[Series], tags: list[list[list[Tag]]], strip: bool
) -> list[StoredImage]:
    images = [_image(traits, series, lists[0]) for series, lists in zip(found, tags, strict=True)]
    described = traits.reshaped and (not strip or needs_shapes(images))
    natives = []
    next_place = 0
    for image, series, lists in zip(images, found, tags, strict=True):
        native = _native(traits, series, image)
        if not traits.reshaped:
            places = [each.place for each in series.directories]
            if places != list(range(next_place, next_place + len(places))):
                native = replace(native, places=place_runs(places))
            sub_ifd = series.directories[0].sub_ifd
            native = replace(native, sub_ifd=sub_ifd, truncated=series.repeats > 1)
            next_place = max(next_place, max(places) + 1)
        if described:
            lists[0] = with_shape(lists[0], image.shape, series.letters)
        runs = tag_runs(without_field_tags(lists, image.metadata, traits.variant))
        natives.append(replace(native, tags=runs, indexed=bool(runs and image.metadata.palette)))
    # The byte order of samples means nothing, but that of the tags' values is needed.
    has_tags = any(each.tags for each in natives) or any(each.metadata.exif for each in images)
    if traits.variant.order == ">" and has_tags:
        natives = [replace(native, big_endian=True) for native in natives]
    return [
        replace(image, metadata=replace(image.metadata, native=native.to_json()))
        for image, native in zip(images, natives, strict=True)
    ]


def _image(traits: _FileTraits, series: Series, tags: list[Tag]) -> StoredImage:
    layout = series.directories[0].layout
    fields = read_fields(tags, traits.variant, layout.dtype)
    metadata = replace(stored_meaning(layout, traits.variant), suffix=SUFFIX, **fields)
    pages = partial(read_pages, traits.path, series.directories, series.repeats)
    exif = Metadata(exif=orientation_exif(layout.orientation))
    turned_upright = upright(StoredImage(series.shape, series.axes, layout.dtype, pages, exif))
    return replace(turned_upright, metadata=metadata)


def _native(traits: _FileTraits, series: Series, image: StoredImage) -> NativeMetadata:
    layout = series.directories[0].layout
    extras = list(layout.extra_samples)
    # ImageJ reads a stack in one piece from the first page on, and knows no tiles.
    native = NativeMetadata(
        bigtiff=traits.variant.big,
        compressed=layout.compressed and not traits.is_imagej,
        predictor=layout.predictor and not traits.is_imagej,
        tile=list(layout.tile) if layout.tile and not traits.is_imagej else None,
        volumetric="k" in layout.axes,
        short_palette=has_short_palette(layout, traits.variant),
        photometric=layout.photometric if image.metadata.color == "other" else None,
    )
    if extras == extra_samples(image, native):  # The writer would arrive at these by itself.
        return native
    return replace(native, extra_samples=extras)
