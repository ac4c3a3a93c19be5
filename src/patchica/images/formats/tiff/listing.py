"""Which directories of a TIFF file are pictures, and which are smaller copies of them."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from tifffile import TiffFile

from patchica.images.formats.pages import PageSequence, band_count, extra_channels
from patchica.images.formats.refusals import check_pages, damaged
from patchica.images.formats.stored import Metadata
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import (
    DirectoryReader,
    TiffVariant,
    bytes_of,
    find_tag,
)
from patchica.images.formats.tiff.layout import Address, Directory, SampleLayout
from patchica.images.formats.tiff.masks import is_mask, is_reduced, masks_by_picture
from patchica.images.formats.tiff.meaning import meaning_of
from patchica.images.formats.tiff.samples import named_errors
from patchica.images.formats.tiff.selections import PageSelection, SampleMeaning, decode_selection
from patchica.images.formats.tiff.series import list_directories, list_series

_SLIDES = ("svs", "ndpi", "scn", "qpi", "bif", "philips")  # tifffile's names for whole-slide scans
# The series of a slide that are no part of the scan.
_ASIDE = re.compile(r"(label|macro|overview|preview|thumbnail)([ _]image)?", re.IGNORECASE)


def list_pages(path: Path) -> list[PageSequence]:
    with named_errors(path), TiffFile(path) as file, path.open("rb") as handle:
        reader = DirectoryReader(handle)
        directories = list_directories(path, file, reader, may_turn=True, not_kept=[])
        if reader.unreadable & {TagCode.GDAL_NODATA, TagCode.GDAL_METADATA}:
            raise damaged(path, "some of its pages or tags are missing")
        pictures = _pictures(directories, reader.variant)
        if not pictures:
            raise damaged(path, "it holds no pixels")
        is_mixed = len({each.layout.area for each in pictures}) > 1
        if is_mixed and any(getattr(file, f"is_{kind}") for kind in _SLIDES):
            pictures = _full_scan(pictures)
        repeats = {}
        # Parsing the series of a long stack takes longer than all the rest.
        if (is_mixed and file.is_ome) or _may_be_truncated(file, directories):
            found = list_series(path, file, directories)
            asides = [series for series in found if _ASIDE.fullmatch(series.name)]
            aside = {each.offset for series in asides for each in series.directories}
            pictures = [each for each in pictures if each.offset not in aside] or pictures
            repeats = {series.directories[0].offset: series.repeats for series in found}
        check_pages(path, sum(repeats.get(each.offset, 1) * each.layout.depth for each in pictures))
        masks = masks_by_picture(directories, reader.variant)
        sequences: list[PageSequence] = []
        for each in pictures:
            mask = masks.get(each.offset)
            sequences += _sequences(path, each, mask, repeats.get(each.offset, 1), reader.variant)
        return sequences


def _pictures(directories: list[Directory], variant: TiffVariant) -> list[Directory]:
    pictures: list[Directory] = []
    copies: list[Directory] = []
    previous = None
    for directory in directories:
        layout = directory.layout
        if directory.sub_ifd is None:
            parent = layout
        if previous is not None and is_mask(directory, variant):
            continue
        is_copy = is_reduced(directory, variant) or layout.area < parent.area
        if is_copy or (previous is not None and _is_next_level(previous, layout)):
            copies.append(directory)
        else:
            pictures.append(directory)
        previous = layout
    # A level that was cut out of a pyramid may still say that it is reduced.
    return pictures or _largest(copies)


def _is_next_level(larger: SampleLayout, smaller: SampleLayout) -> bool:
    """Some pyramids have no marks but their tiles and their halving sides."""
    is_alike = (larger.dtype, larger.channels) == (smaller.dtype, smaller.channels)
    halves = all(abs(a - 2 * b) <= 1 for a, b in zip(larger.sides, smaller.sides, strict=True))
    return bool(larger.tile and smaller.tile and is_alike and halves)


def _full_scan(pictures: list[Directory]) -> list[Directory]:
    """A slide's levels, label and overview bear no common mark. The last two have no tiles."""
    return _largest(
        [each for each in pictures if find_tag(each.tags, TagCode.TILE_WIDTH)] or pictures
    )


def _largest(directories: list[Directory]) -> list[Directory]:
    area = max((each.layout.area for each in directories), default=0)
    return [each for each in directories if each.layout.area == area]


def _may_be_truncated(file: TiffFile, directories: list[Directory]) -> bool:
    """Whether one directory may stand for a whole stack."""
    if len(directories) == 1 and (file.is_stk or file.is_imagej):
        return True
    texts = (
        tag.value
        for each in directories
        for tag in each.tags
        if tag.code == TagCode.IMAGE_DESCRIPTION
    )
    return any(b'"truncated": true' in text for text in texts)


def _sequences(
    path: Path, directory: Directory, mask: Address | None, repeats: int, variant: TiffVariant
) -> Iterator[PageSequence]:
    """The smallest parts that can be decoded alone: a slab, or one band's plane of it."""
    layout = directory.layout
    channels, metadata = meaning_of(path, directory, variant)
    bands = band_count(len(channels), metadata)
    channel_groups = [channels]
    if bands > 1 and layout.axes.startswith("c"):
        alpha = channels[bands:]
        channel_groups = [[band, *alpha] for band in channels[:bands]]
        bands = 1
    no_data = bytes_of(directory.tags, TagCode.GDAL_NODATA)
    meaning = SampleMeaning(layout, metadata, no_data, mask)
    extra = []
    if extra_channels(layout.channels, metadata):
        extra = [channel for channel in range(layout.channels) if channel not in channels]
    as_grey = meaning._replace(metadata=Metadata(color="grey", maximum=metadata.maximum))

    for repeat, slices in product(range(repeats), layout.slabs):
        origin = (directory.offset, repeat, slices.start)
        for group in channel_groups:
            selection = PageSelection(directory.address, repeat, slices, group)
            decode = partial(decode_selection, selection, meaning)
            yield PageSequence(decode, len(slices) * bands, bands, origin)
        for channel in extra:
            selection = PageSelection(directory.address, repeat, slices, [channel])
            decode = partial(decode_selection, selection, as_grey)
            yield PageSequence(decode, len(slices), origin=origin, is_extra=True)
