"""What `Metadata.native` holds for a TIFF file, and its form in JSON."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from patchica.common.settings import MAX_PAGES
from patchica.images.formats.stored import MAX_UINT16
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import (
    SEGMENT_CODES,
    SUB_DIRECTORIES,
    VALUE_SIZES,
    Tag,
    text_tag,
)

SUFFIX = ".tif"

# These say how the samples are laid out and compressed, so the writer makes its own.
LAYOUT_CODES = frozenset(
    {
        TagCode.IMAGE_WIDTH,
        TagCode.IMAGE_LENGTH,
        TagCode.IMAGE_DEPTH,
        TagCode.BITS_PER_SAMPLE,
        TagCode.SAMPLES_PER_PIXEL,
        TagCode.SAMPLE_FORMAT,
        TagCode.EXTRA_SAMPLES,
        TagCode.PHOTOMETRIC_INTERPRETATION,
        TagCode.FILL_ORDER,
        TagCode.PLANAR_CONFIGURATION,
        TagCode.ROWS_PER_STRIP,
        TagCode.TILE_WIDTH,
        TagCode.TILE_LENGTH,
        TagCode.TILE_DEPTH,
        *SEGMENT_CODES,
        TagCode.FREE_OFFSETS,
        TagCode.FREE_BYTE_COUNTS,
        TagCode.SUB_IFDS,
        TagCode.COMPRESSION,
        TagCode.PREDICTOR,
        TagCode.T4_OPTIONS,
        TagCode.T6_OPTIONS,
        TagCode.BAD_FAX_LINES,
        TagCode.CLEAN_FAX_DATA,
        TagCode.CONSECUTIVE_BAD_FAX_LINES,
        TagCode.JPEG_TABLES,
        *range(TagCode.JPEG_PROC, TagCode.JPEG_AC_TABLES + 1),
        TagCode.LERC_PARAMETERS,
    }
)
_TILE_STEP = 16  # TIFF wants a tile's sides to be multiples of this.
_LARGEST_TILE = 16384  # so that stored metadata cannot ask for any amount of padding


@dataclass(frozen=True)
class NativeMetadata:
    """What it takes to write an image back as its TIFF file had it, beyond `Metadata`'s fields.

    The names are keys of the JSON in .pica files. A field that has its default is left out there.
    """

    big_endian: bool = False
    bigtiff: bool = False
    compressed: bool = False
    predictor: bool = False
    volumetric: bool = False  # the last k lies within a directory
    truncated: bool = False  # one directory stands for all pages
    indexed: bool = False  # the descriptions are those of a palette image
    short_palette: bool = False  # the colour map runs to 255
    tile: list[int] | None = None
    photometric: int | None = None
    extra_samples: list[int] | None = None
    places: list[list[int]] | None = None  # [start, stop, step] in the file's chain of directories
    sub_ifd: int | None = None  # the directories are this SubIFD of those at `places`
    # [first, count, code, type, value]: a tag that `count` consecutive directories share
    tags: list[list[Any]] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        defaults = vars(NativeMetadata())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Raises TypeError or ValueError if it is malformed."""
        native = cls(**data)
        flags = [getattr(native, each.name) for each in fields(cls) if each.default is False]
        _require(all(isinstance(flag, bool) for flag in flags))
        numbers = [number for number in (native.photometric, native.sub_ifd) if number is not None]
        numbers += native.extra_samples or []
        _require(all(_is_whole(number, 0, MAX_UINT16) for number in numbers))
        if native.tile is not None:
            _require(len(native.tile) == 2 and all(is_tile_side(side) for side in native.tile))
        return native

    def place_list(self, start: int, count: int) -> list[int]:
        """Where each of `count` directories goes. Without `places`, they follow from `start` on."""
        if self.places is None:
            return list(range(start, start + count))
        numbers = [number for run in self.places for number in run]
        _require(all(_is_whole(number, -MAX_PAGES, 2 * MAX_PAGES) for number in numbers))
        ranges = [range(first, stop, step) for first, stop, step in self.places]
        _require(sum(map(len, ranges)) == count)
        return [place for run in ranges for place in run]

    def tag_lists(self, count: int) -> list[list[Tag]]:
        lists: list[list[Tag]] = [[] for _ in range(count)]
        for first, length, *entry in self.tags:
            tag = _tag_from_json(*entry)
            _require(_is_whole(first, 0, count) and _is_whole(length, 1, count - first))
            _require(tag.code not in LAYOUT_CODES)
            for tags in lists[first : first + length]:
                tags.append(tag)
        return lists


def is_tile_side(side: object) -> bool:
    return isinstance(side, int) and side in range(_TILE_STEP, _LARGEST_TILE + 1, _TILE_STEP)


def place_runs(places: Sequence[int]) -> list[list[int]]:
    """The places as ranges: [start, stop, step]."""
    runs: list[range] = []
    for place in places:
        last = runs[-1] if runs else range(0)
        if last and place == last.stop:
            runs[-1] = range(last.start, place + last.step, last.step)
        elif len(last) == 1:  # Any two places make a range.
            step = place - last.start
            runs[-1] = range(last.start, place + step, step)
        else:
            runs.append(range(place, place + 1))
    return [[run.start, run.stop, run.step] for run in runs]


def tag_runs(lists: Sequence[Sequence[Tag]]) -> list[list[Any]]:
    """Each directory's tags in the form of `NativeMetadata.tags`."""
    # A directory may have a code twice, so the key is a code and which occurrence of it this is.
    spans: dict[tuple[int, int], list[tuple[int, int, Tag]]] = {}
    for index, tags in enumerate(lists):
        seen: Counter[int] = Counter()
        for tag in tags:
            seen[tag.code] += 1
            runs = spans.setdefault((tag.code, seen[tag.code]), [])
            if runs and runs[-1][1:] == (index, tag):
                runs[-1] = runs[-1][0], index + 1, tag
            else:
                runs.append((index, index + 1, tag))
    return [
        [start, stop - start, *_tag_to_json(tag)]
        for key in sorted(spans)
        for start, stop, tag in spans[key]
    ]


def description_kind(tag: Tag) -> str | None:
    """Whose description of a stack this tag holds, if any. tifffile calls its own "shaped"."""
    if tag.code != TagCode.IMAGE_DESCRIPTION or not isinstance(tag.value, bytes):
        return None
    if tag.value.startswith((b"ImageJ=", b"SCIFIO=")):
        return "imagej"
    if re.match(rb'(?s)shape=|\{.*"shape":', tag.value):
        return "shaped"
    return "ome" if tag.value.rstrip(b"\0 \t\r\n").endswith(b"OME>") else None


def shape_description(shape: Sequence[int], **more: Any) -> Tag:
    return text_tag(TagCode.IMAGE_DESCRIPTION, json.dumps({"shape": list(shape), **more}))


def _tag_to_json(tag: Tag) -> list[Any]:
    if isinstance(tag.value, bytes):
        return [int(tag.code), int(tag.type), tag.value.decode("latin-1")]
    return [int(tag.code), int(tag.type), [_tag_to_json(inner) for inner in tag.value]]


def _tag_from_json(code: int, kind: int, value: Any) -> Tag:
    _require(_is_whole(code, 0, MAX_UINT16) and isinstance(kind, int) and kind in VALUE_SIZES)
    if code in SUB_DIRECTORIES:
        _require(isinstance(value, list) and len(value) <= MAX_UINT16)
        return Tag(code, kind, tuple(_tag_from_json(*entry) for entry in value))
    _require(isinstance(value, str) and len(value) % VALUE_SIZES[kind] == 0)
    return Tag(code, kind, value.encode("latin-1"))


def _is_whole(number: object, least: int, most: int) -> bool:
    return isinstance(number, int) and least <= number <= most


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("malformed TIFF metadata")
