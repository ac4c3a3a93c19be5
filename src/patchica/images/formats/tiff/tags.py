"""Which of a TIFF file's tags are kept, and in what form."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from tifffile import DATATYPE, TIFF

from patchica.images.formats.exif import UPRIGHT, upright_xmp
from patchica.images.formats.stored import Metadata
from patchica.images.formats.tag_codes import GEOTIFF_CODES, RESOLUTION_CODES, YCBCR_CODES, TagCode
from patchica.images.formats.tiff.directories import POINTER_TYPES, Tag, TiffVariant, find_tag
from patchica.images.formats.tiff.fields import MOVED_MAKER_NOTE, field_tags, has_maker_note
from patchica.images.formats.tiff.layout import Directory
from patchica.images.formats.tiff.native import LAYOUT_CODES, description_kind, shape_description

# All that ties the stored rows and columns to a map.
GEO_CODES = {
    *GEOTIFF_CODES,
    TagCode.GEO_DOUBLE_PARAMS,
    TagCode.GEO_ASCII_PARAMS,
    TagCode.INTERGRAPH_MATRIX,
    TagCode.RPC_COEFFICIENT,
}

# These point to other parts of the file, or are longer than they say.
_WITH_OFFSETS: dict[int, str] = {
    TagCode.GLOBAL_PARAMETERS_IFD: "the global parameters of TIFF-FX",
    TagCode.OLYMPUS_SIS: "Olympus SIS metadata",
    TagCode.CZ_LSM_INFO: "Zeiss LSM metadata",
    TagCode.DNG_PRIVATE_DATA: "DNG private data",
    **dict.fromkeys(
        (TagCode.UIC1, TagCode.UIC2, TagCode.UIC3, TagCode.UIC4), "MetaMorph STK metadata"
    ),
}
_NDPI_CODES = {
    TagCode.NDPI_FILE_FORMAT,
    TagCode.NDPI_MCU_STARTS,
    TagCode.NDPI_MCU_STARTS_HIGH_BYTES,
}

# What stripping keeps: kinds of page, ranges of values, and what the values mean as colours.
_NEEDED_CODES = {
    TagCode.NEW_SUBFILE_TYPE,
    TagCode.OLD_SUBFILE_TYPE,
    *RESOLUTION_CODES,
    TagCode.MIN_SAMPLE_VALUE,
    TagCode.MAX_SAMPLE_VALUE,
    TagCode.S_MIN_SAMPLE_VALUE,
    TagCode.S_MAX_SAMPLE_VALUE,
    TagCode.GDAL_NODATA,
    TagCode.GRAY_RESPONSE_UNIT,
    TagCode.GRAY_RESPONSE_CURVE,
    TagCode.TRANSFER_FUNCTION,
    TagCode.TRANSFER_RANGE,
    TagCode.WHITE_POINT,
    TagCode.PRIMARY_CHROMATICITIES,
    TagCode.COLOR_MAP,
    TagCode.INK_SET,
    TagCode.INK_NAMES,
    TagCode.NUMBER_OF_INKS,
    TagCode.DOT_RANGE,
    *YCBCR_CODES,
    TagCode.ICC_PROFILE,
}
_GDAL_SCALING = re.compile(rb'<Item [^>]*role="(?:scale|offset)"[^>]*>[^<]*</Item>')
_TRANSPOSED_CODES: dict[int, int] = {
    TagCode.X_RESOLUTION: TagCode.Y_RESOLUTION,
    TagCode.Y_RESOLUTION: TagCode.X_RESOLUTION,
    TagCode.X_POSITION: TagCode.Y_POSITION,
    TagCode.Y_POSITION: TagCode.X_POSITION,
}


def kept_tags(
    directory: Directory, variant: TiffVariant, strip: bool, not_kept: list[str]
) -> list[Tag]:
    """The tags that the writer doesn't make anew, for the upright image. It adds to `not_kept`."""
    layout = directory.layout
    unwanted = set(LAYOUT_CODES)
    if layout.from_ycbcr:
        unwanted |= YCBCR_CODES
    if layout.color_map:
        unwanted.add(TagCode.COLOR_MAP)
    if not find_tag(directory.tags, TagCode.X_RESOLUTION):
        unwanted.add(TagCode.RESOLUTION_UNIT)
    tags = [tag for tag in directory.tags if tag.code not in unwanted]
    if layout.orientation != UPRIGHT:
        tags = [_turned(tag, layout.transposed, variant) for tag in tags]
    if strip:
        return _needed(tags)
    if has_maker_note(tags):
        not_kept.append(MOVED_MAKER_NOTE)
    is_ndpi = bool(find_tag(tags, TagCode.NDPI_FILE_FORMAT) and find_tag(tags, TagCode.MAKE))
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


def without_field_tags(
    lists: list[list[Tag]], metadata: Metadata, variant: TiffVariant
) -> list[list[Tag]]:
    """Each directory's tags, less those that the writer would make exactly so from `Metadata`."""
    first, others = field_tags(metadata, variant)
    same = {tag.code for tag in first}
    for index, tags in enumerate(lists):
        made = others if index else first
        same = {code for code in same if _with_code(tags, code) == _with_code(made, code)}
    return [[tag for tag in tags if tag.code not in same] for tags in lists]


def _turned(tag: Tag, transposed: bool, variant: TiffVariant) -> Tag:
    if tag.code == TagCode.ORIENTATION:
        return variant.tag(tag.code, DATATYPE.SHORT, [UPRIGHT])
    if tag.code == TagCode.XMP and isinstance(tag.value, bytes):
        return tag._replace(value=upright_xmp(tag.value) or b"")
    return tag._replace(code=_TRANSPOSED_CODES.get(tag.code, tag.code)) if transposed else tag


def _with_code(tags: list[Tag], code: int) -> list[Tag]:
    return [tag for tag in tags if tag.code == code]


def _needed(tags: list[Tag]) -> list[Tag]:
    needed = []
    for tag in tags:
        # ImageJ's description is the stack's shape, its spacing and the unit of its resolution.
        if tag.code in _NEEDED_CODES or description_kind(tag) == "imagej":
            needed.append(tag)
        elif tag.code == TagCode.GDAL_METADATA and isinstance(tag.value, bytes):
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
