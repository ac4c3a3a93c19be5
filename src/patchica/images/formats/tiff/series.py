"""Which directories of a TIFF file make up which image. tifffile calls such an image a series."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tifffile import TiffFile, TiffPage, TiffPageSeries

from patchica.images.formats.refusals import check_pages, damaged
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import DirectoryReader, Tag, find_tag
from patchica.images.formats.tiff.layout import Directory, SampleLayout
from patchica.images.formats.tiff.native import LAYOUT_CODES, description_kind
from patchica.images.formats.tiff.samples import page_at

# Kinds of series, by tifffile's names. The shapes of these come from data that is not kept.
UNKEPT_KINDS = ("lsm", "stk", "sis", "scanimage")
_KINDS = ("shaped", "ome", "imagej", "fluoview", *UNKEPT_KINDS)
_MOST_SERIES = 100  # tifffile's time grows with the square of their number.
_PADDING_BYTES = 16  # So many after the samples are no sign of a further page.
# Directories that agree in these tags have one layout. Offsets and lengths differ for each page.
_LAYOUT_INPUTS = (LAYOUT_CODES | {TagCode.COLOR_MAP, TagCode.ORIENTATION}) - {
    TagCode.SUB_IFDS,
    TagCode.JPEG_INTERCHANGE_FORMAT,
    TagCode.JPEG_INTERCHANGE_FORMAT_LENGTH,
}


@dataclass(frozen=True)
class Series:
    directories: list[Directory]
    shape: tuple[int, ...]  # as stored
    axes: str
    kind: str = "generic"
    letters: str | None = None  # tifffile's names for the axes
    repeats: int = 1  # how many directories each one stands for
    name: str = ""


def list_directories(
    path: Path, file: TiffFile, reader: DirectoryReader, may_turn: bool, not_kept: list[str]
) -> list[Directory]:
    """The directories with samples, each followed by its SubIFDs. It adds to `not_kept`."""
    layouts: dict[tuple[Tag, ...], SampleLayout | None] = {}

    def layout_of(offset: int, index: int, tags: list[Tag]) -> SampleLayout | None:
        key = tuple(tag for tag in tags if tag.code in _LAYOUT_INPUTS)
        if key not in layouts:
            page = page_at(file, offset, index)
            has_samples = bool(page.shape) and 0 not in page.shape
            layouts[key] = SampleLayout.of(path, page, tags, may_turn) if has_samples else None
        if layouts[key] is None:
            not_kept.append("directories without an image")
        return layouts[key]

    directories: list[Directory] = []
    seen: set[int] = set()
    for index, (offset, tags) in enumerate(_chain(path, reader, [reader.first], seen)):
        if not (layout := layout_of(offset, index, tags)):
            continue
        place = directories[-1].place + 1 if directories else 0
        directories.append(Directory(offset, index, place, None, tags, layout))
        start = len(directories)
        children = reader.variant.numbers(tags, TagCode.SUB_IFDS)
        for child, child_tags in _chain(path, reader, children, seen):
            if find_tag(child_tags, TagCode.SUB_IFDS):
                not_kept.append("SubIFDs within SubIFDs")
            if layout := layout_of(child, index, child_tags):
                number = len(directories) - start
                directories.append(Directory(child, index, place, number, child_tags, layout))
    return directories


def _chain(
    path: Path, reader: DirectoryReader, starts: Sequence[int], seen: set[int]
) -> Iterator[tuple[int, list[Tag]]]:
    """The offset and tags of each directory that the starts lead to. A loop ends its chain."""
    for offset in starts:
        while offset and offset not in seen:
            seen.add(offset)
            check_pages(path, len(seen))
            try:
                tags, following = reader.directory(offset)
            except EOFError as error:
                raise damaged(path, "some of its pages or tags are missing") from error
            yield offset, tags
            offset = following


def _is_one_of_a_set(file: TiffFile) -> bool:
    """Whether its OME-XML spreads the planes over several files."""
    return len(set(re.findall(r"<(?:\w+:)?UUID\b[^>]*>([^<]*)", file.ome_metadata or ""))) > 1


def list_series(path: Path, file: TiffFile, directories: list[Directory]) -> list[Series]:
    """tifffile's series where they fit the directories, and the rest stacked by layout."""
    # Left to itself, tifffile opens the other files of a set.
    flags: dict[str, Any] = {"is_ome": False} if _is_one_of_a_set(file) else {}
    with TiffFile(path, is_mmstack=False, is_ndtiff=False, **flags) as alone:
        return _series(path, alone, directories)


def _series(path: Path, file: TiffFile, directories: list[Directory]) -> list[Series]:
    free = {directory.offset: directory for directory in directories}
    found = []
    for named in _named_series(file, directories):
        if series := _confirmed_series(file, named, free):
            found.append(series)
            for directory in series.directories:
                del free[directory.offset]
    if not found and len(directories) == 1 and _is_cut_off(file):
        raise damaged(path, "its later pages are missing")
    groups: dict[object, list[Directory]] = {}
    for directory in free.values():
        key = (
            directory.layout,
            directory.sub_ifd,
            find_tag(directory.tags, TagCode.NEW_SUBFILE_TYPE),
        )
        groups.setdefault(key, []).append(directory)
    for group in groups.values():
        shape, axes = group[0].layout.shape, group[0].layout.axes
        if len(group) > 1:
            shape, axes = (len(group), *shape), "k" + axes
        found.append(Series(group, shape, axes))
    return found


def _named_series(file: TiffFile, directories: list[Directory]) -> list[TiffPageSeries]:
    shaped = sum(description_kind(tag) == "shaped" for each in directories for tag in each.tags)
    if shaped > _MOST_SERIES or not any(getattr(file, f"is_{kind}") for kind in _KINDS):
        return []
    try:
        return [level for series in file.series if series.kind in _KINDS for level in series.levels]
    except Exception:  # A description that is wrong, or beyond tifffile, harms no page.
        return []


def _confirmed_series(
    file: TiffFile, series: TiffPageSeries, free: dict[int, Directory]
) -> Series | None:
    """tifffile's series, if the directories that no other has taken bear it out."""
    first = free.get(series.keyframe.offset)
    if first is None or series.keyframe.parent is not file:
        return None
    shape = tuple(series.shape)
    axes = _axes(shape, first.layout)
    if axes is None:
        return None
    count = math.prod(shape) // math.prod(first.layout.shape)
    if count > 1 and (series.is_truncated or (series.kind == "imagej" and count > len(free))):
        start = series.keyframe.dataoffsets[0]
        end = start + count * series.keyframe.nbytes
        overlaps = end > file.filehandle.size or any(start < offset < end for offset in free)
        if overlaps or not series.keyframe.is_final:
            return None
        return Series([first], shape, axes, series.kind, series.axes, count)
    try:
        offsets = [page.offset for page in series if page is not None and page.parent is file]
    except (IndexError, RuntimeError):  # The description promises other pages than there are.
        return None
    members = [free[offset] for offset in dict.fromkeys(offsets) if offset in free]
    if len(members) != count or len({(each.layout, each.sub_ifd) for each in members}) > 1:
        return None
    return Series(members, shape, axes, series.kind, series.axes, name=series.name)


def _axes(shape: tuple[int, ...], layout: SampleLayout) -> str | None:
    endings = {layout.axes: layout.shape}
    if "c" not in layout.axes:
        endings[layout.axes + "c"] = (*layout.shape, 1)
    for axes, ending in endings.items():
        if shape[-len(ending) :] == ending and 0 not in shape:
            return axes.rjust(len(shape), "k")
    return None


def _is_cut_off(file: TiffFile) -> bool:
    """Whether the only directory promises a stack, and a part of that stack follows its samples.

    A page that was taken out of a stack may keep the description too, but nothing follows it.
    """
    page: TiffPage = file.pages.first
    if not page.is_final or page.offset > page.dataoffsets[0]:
        return False
    promised = (file.imagej_metadata or {}).get("images", 1) != 1
    promised = promised or file.is_stk or '"truncated": true' in page.description
    return promised and file.filehandle.size > page.dataoffsets[0] + page.nbytes + _PADDING_BYTES
