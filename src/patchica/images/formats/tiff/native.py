"""What `Metadata.native` holds for a TIFF file, and its form in JSON."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from patchica.common.settings import MAX_PAGES
from patchica.images.formats.tiff.directories import (
    SEGMENT_CODES,
    SUB_DIRECTORIES,
    VALUE_SIZES,
    Code,
    Tag,
    text_tag,
)

SUFFIX = ".tif"

# These say how the samples are laid out and compressed, so the writer makes its own.
LAYOUT_CODES = frozenset(
    {256, 257, 258, 259, 262, 266, 277, 278, 284, 288, 289, 292, 293, 317, 322, 323, 326, 327, 328}
    | {330, 338, 339, 347, *range(512, 522), 32997, 32998, 50674, *SEGMENT_CODES}
)
_LARGEST_SHORT, _LARGEST_TILE = 65535, 16384


@dataclass(frozen=True)
class Native:
    """A field that has its default is left out of the JSON."""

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
    tags: list[list[Any]] = field(default_factory=list)  # [first, count, code, type, value]

    def to_json(self) -> dict[str, Any]:
        defaults = vars(Native())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Raises TypeError or ValueError if it is malformed."""
        native = cls(**data)
        flags = [getattr(native, each.name) for each in fields(cls) if each.default is False]
        _require(all(isinstance(flag, bool) for flag in flags))
        numbers = [number for number in (native.photometric, native.sub_ifd) if number is not None]
        numbers += native.extra_samples or []
        _require(all(_is_whole(number, 0, _LARGEST_SHORT) for number in numbers))
        if native.tile is not None:
            _require(len(native.tile) == 2 and all(is_tile_side(side) for side in native.tile))
        return native

    def place_list(self, start: int, count: int) -> list[int]:
        if self.places is None:
            return list(range(start, start + count))
        _require(all(_is_whole(n, -MAX_PAGES, 2 * MAX_PAGES) for run in self.places for n in run))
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
    return isinstance(side, int) and side in range(16, _LARGEST_TILE + 1, 16)


def place_runs(places: Sequence[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for place in places:
        if runs and runs[-1][1] == place:
            runs[-1][1] += runs[-1][2]
        elif runs and len(range(*runs[-1])) == 1:
            step = place - runs[-1][0]
            runs[-1][1:] = place + step, step
        else:
            runs.append([place, place + 1, 1])
    return runs


def tag_runs(lists: Sequence[Sequence[Tag]]) -> list[list[Any]]:
    """A tag that consecutive directories share is given once."""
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
    """Which program's account of the stack it is, if any."""
    if tag.code != Code.DESCRIPTION or not isinstance(tag.value, bytes):
        return None
    if tag.value.startswith((b"ImageJ=", b"SCIFIO=")):
        return "imagej"
    if re.match(rb'(?s)shape=|\{.*"shape":', tag.value):
        return "shaped"
    return "ome" if tag.value.rstrip(b"\0 \t\r\n").endswith(b"OME>") else None


def shape_description(shape: Sequence[int], **more: Any) -> Tag:
    return text_tag(Code.DESCRIPTION, json.dumps({"shape": list(shape), **more}))


def _tag_to_json(tag: Tag) -> list[Any]:
    if isinstance(tag.value, bytes):
        return [int(tag.code), int(tag.type), tag.value.decode("latin-1")]
    return [int(tag.code), int(tag.type), [_tag_to_json(inner) for inner in tag.value]]


def _tag_from_json(code: int, kind: int, value: Any) -> Tag:
    _require(_is_whole(code, 0, _LARGEST_SHORT) and isinstance(kind, int) and kind in VALUE_SIZES)
    if code in SUB_DIRECTORIES:
        _require(isinstance(value, list) and len(value) <= _LARGEST_SHORT)
        return Tag(code, kind, tuple(_tag_from_json(*entry) for entry in value))
    _require(isinstance(value, str) and len(value) % VALUE_SIZES[kind] == 0)
    return Tag(code, kind, value.encode("latin-1"))


def _is_whole(number: object, least: int, most: int) -> bool:
    return isinstance(number, int) and least <= number <= most


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("malformed TIFF metadata")
