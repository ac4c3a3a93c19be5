"""Which of a TIFF file's tags are kept, and in what form."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from tifffile import DATATYPE, TIFF

from patchica.images.formats.exif import upright_xmp
from patchica.images.formats.stored import Metadata
from patchica.images.formats.tiff.directories import POINTER_TYPES, Code, Dialect, Tag, find
from patchica.images.formats.tiff.fields import (
    MOVED_MAKER_NOTE,
    RESOLUTION_CODES,
    YCBCR_CODES,
    field_tags,
    has_maker_note,
)
from patchica.images.formats.tiff.layout import Directory
from patchica.images.formats.tiff.native import LAYOUT_CODES, description_kind, shape_description

GEO_CODES = {33550, 33920, 33922, 34264, 34735, 34736, 34737, 50844}

# These point to other parts of the file, or are longer than they say.
_WITH_OFFSETS = {
    400: "the global parameters of TIFF-FX",
    33560: "Olympus SIS metadata",
    34412: "Zeiss LSM metadata",
    50740: "DNG private data",
    **dict.fromkeys((33628, 33629, 33630, 33631), "MetaMorph STK metadata"),
}
_MAKE, _NDPI_MARK = 271, 65420
_NDPI_CODES = {_NDPI_MARK, 65426, 65432}

# Kinds of page, ranges of values, and what the values mean as colours.
_NEEDED_CODES = {
    *(254, 255, 280, 281, 290, 291, 301, 318, 319, 320, 332, 333, 334, 336, 340, 341, 342),
    *(*RESOLUTION_CODES, *YCBCR_CODES, Code.ICC_PROFILE, Code.NO_DATA),
}
_GDAL_SCALING = re.compile(rb'<Item [^>]*role="(?:scale|offset)"[^>]*>[^<]*</Item>')
_SWAPPED: dict[int, int] = {282: 283, 283: 282, 286: 287, 287: 286}  # resolution and position


def kept_tags(
    directory: Directory, dialect: Dialect, strip: bool, not_kept: list[str]
) -> list[Tag]:
    layout, unwanted = directory.layout, set(LAYOUT_CODES)
    if layout.from_ycbcr:
        unwanted |= YCBCR_CODES
    if layout.color_map:
        unwanted.add(Code.COLOR_MAP)
    if not find(directory.tags, Code.X_RESOLUTION):
        unwanted.add(Code.RESOLUTION_UNIT)
    tags = [tag for tag in directory.tags if tag.code not in unwanted]
    if layout.orientation != 1:
        tags = [_turned(tag, layout.transposed, dialect) for tag in tags]
    if strip:
        return _needed(tags)
    if has_maker_note(tags):
        not_kept.append(MOVED_MAKER_NOTE)
    is_ndpi = bool(find(tags, _NDPI_MARK) and find(tags, _MAKE))
    return _without_offsets(tags, is_ndpi, not_kept)


def tag_name(code: int) -> str:
    name = TIFF.TAGS.get(code, None)
    return f"tag {code} ({name})" if name else f"tag {code}"


def with_shape(tags: list[Tag], shape: Sequence[int], letters: str | None) -> list[Tag]:
    """With a description that gives tifffile this shape, in place of any that gave another."""
    more = {"axes": letters} if letters else {}
    for tag in tags:
        if description_kind(tag) == "shaped" and isinstance(tag.value, bytes):
            with suppress(ValueError):  # The oldest ones are not JSON, and hold only a shape.
                more = json.loads(tag.value.rstrip(b"\0"))
    more.pop("shape", None)
    more.pop("truncated", None)
    others = [tag for tag in tags if description_kind(tag) != "shaped"]
    return [shape_description(shape, **more), *others]


def beyond_fields(lists: list[list[Tag]], metadata: Metadata, dialect: Dialect) -> list[list[Tag]]:
    """Less the tags that the writer makes from the fields, to the byte and on the same pages."""
    first, others = field_tags(metadata, dialect)
    same = {tag.code for tag in first}
    for index, tags in enumerate(lists):
        made = others if index else first
        same = {code for code in same if _with_code(tags, code) == _with_code(made, code)}
    return [[tag for tag in tags if tag.code not in same] for tags in lists]


def _turned(tag: Tag, transposed: bool, dialect: Dialect) -> Tag:
    if tag.code == Code.ORIENTATION:
        return dialect.tag(tag.code, DATATYPE.SHORT, [1])
    if tag.code == Code.XMP and isinstance(tag.value, bytes):
        return tag._replace(value=upright_xmp(tag.value) or b"")
    return tag._replace(code=_SWAPPED.get(tag.code, tag.code)) if transposed else tag


def _with_code(tags: list[Tag], code: int) -> list[Tag]:
    return [tag for tag in tags if tag.code == code]


def _needed(tags: list[Tag]) -> list[Tag]:
    needed = []
    for tag in tags:
        # ImageJ's description is the stack's shape, its spacing and the unit of its resolution.
        if tag.code in _NEEDED_CODES or description_kind(tag) == "imagej":
            needed.append(tag)
        elif tag.code == Code.GDAL_METADATA and isinstance(tag.value, bytes):
            items = b"".join(_GDAL_SCALING.findall(tag.value))
            if items:
                needed.append(Tag(tag.code, tag.type, b"<GDALMetadata>%b</GDALMetadata>\0" % items))
    return needed


def _without_offsets(tags: Sequence[Tag], is_ndpi: bool, not_kept: list[str]) -> list[Tag]:
    kept = []
    for tag in tags:
        if isinstance(tag.value, tuple):
            inner = _without_offsets(tag.value, is_ndpi, not_kept)
            kept.append(Tag(tag.code, tag.type, tuple(inner)))
        elif tag.code in _WITH_OFFSETS:
            not_kept.append(_WITH_OFFSETS[tag.code])
        elif is_ndpi and tag.code in _NDPI_CODES:
            not_kept.append("the NDPI layout, as it becomes a plain TIFF")
        elif tag.type in POINTER_TYPES:
            not_kept.append(f"the private directory in {tag_name(tag.code)}")
        else:
            kept.append(tag)
    return kept
