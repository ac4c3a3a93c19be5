"""Between TIFF tags and the fields of `Metadata` that all formats share."""

import io
import math
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

import numpy as np
from tifffile import DATATYPE, RESUNIT

from patchica.images.formats.stored import MAX_UINT32, Metadata, Resolution, Unit
from patchica.images.formats.tag_codes import (
    DESCRIPTIVE_CODES,
    EXIF_AND_GPS_CODES,
    RESOLUTION_CODES,
    YCBCR_CODES,
    TagCode,
)
from patchica.images.formats.tiff.directories import (
    POINTER_TYPES,
    DirectoryReader,
    Tag,
    TiffVariant,
    bytes_of,
    find_tag,
    text_tag,
)
from patchica.images.formats.tiff.native import LAYOUT_CODES, description_kind

MOVED_MAKER_NOTE = "the position of the camera maker's notes, which some programs need to read them"

_EXIF_CODES = DESCRIPTIVE_CODES | EXIF_AND_GPS_CODES
_UNITS: dict[int, Unit] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "centimeter",
    RESUNIT.MILLIMETER: "millimeter",
    RESUNIT.MICROMETER: "micrometer",
}
_IN_A_CENTIMETER = {"centimeter": 1, "millimeter": 10, "micrometer": 10_000, "meter": 0.01}


def read_fields(tags: Sequence[Tag], variant: TiffVariant, dtype: np.dtype[Any]) -> dict[str, Any]:
    return {
        "no_data": whole_no_data(bytes_of(tags, TagCode.GDAL_NODATA), dtype),
        "resolution": _resolution(tags, variant),
        "icc_profile": bytes_of(tags, TagCode.ICC_PROFILE) or None,
        "exif": _exif(tags, variant),
        "xmp": bytes_of(tags, TagCode.XMP) or None,
    }


def field_tags(metadata: Metadata, variant: TiffVariant) -> tuple[list[Tag], list[Tag]]:
    """The tags for an image's first directory, and for each of its others."""
    every = _resolution_tags(metadata.resolution, variant)
    if metadata.icc_profile:
        every.append(Tag(TagCode.ICC_PROFILE, DATATYPE.UNDEFINED, metadata.icc_profile))
    if metadata.no_data is not None:
        every.append(text_tag(TagCode.GDAL_NODATA, str(int(metadata.no_data))))
    first = list(every)
    if metadata.xmp:
        first.append(Tag(TagCode.XMP, DATATYPE.BYTE, metadata.xmp))
    described = exif_tags(metadata.exif, variant)[0]
    if metadata.resolution is None and _resolution(described, variant):
        first = [tag for tag in first if tag.code not in RESOLUTION_CODES]
    taken = {tag.code for tag in first}
    return first + [tag for tag in described if tag.code not in taken], every


def exif_order(exif: bytes | None) -> str:
    return ">" if exif and exif.startswith(b"MM") else "<"


def exif_tags(exif: bytes | None, variant: TiffVariant) -> tuple[list[Tag], list[str]]:
    """The EXIF tags that may share a directory with an image, and names for what is left out."""
    if not exif:
        return [], []
    if exif_order(exif) != variant.order:
        return [], ["EXIF data in another byte order than the first image's"]
    try:
        reader = DirectoryReader(io.BytesIO(exif))
        tags, following = reader.directory(reader.first)
    except EOFError:
        return [], ["the damaged EXIF data"]
    left_out = [f"the unreadable EXIF tag {code}" for code in sorted(reader.unreadable)]
    if following:
        left_out.append("the EXIF thumbnail")
    if has_maker_note(tags):
        left_out.append(MOVED_MAKER_NOTE)
    of_the_source = LAYOUT_CODES | YCBCR_CODES | {TagCode.ORIENTATION, TagCode.COLOR_MAP}
    tags = [tag for tag in tags if tag.code not in of_the_source]
    # A camera's JPEG made from a stack can still carry the stack's description.
    unfit = [tag for tag in tags if tag.type in POINTER_TYPES or description_kind(tag)]
    left_out += [f"the EXIF tag {tag.code}" for tag in unfit]
    return [tag for tag in tags if tag not in unfit], left_out


def orientation_exif(orientation: int) -> bytes:
    return _as_exif(
        [TiffVariant().tag(TagCode.ORIENTATION, DATATYPE.SHORT, [orientation])], TiffVariant()
    )


def has_maker_note(tags: Sequence[Tag]) -> bool:
    exif = find_tag(tags, TagCode.EXIF_IFD)
    return bool(exif and isinstance(exif.value, tuple) and find_tag(exif.value, TagCode.MAKER_NOTE))


def no_data_number(text: bytes) -> Decimal:
    """The number in GDAL's no-data tag, or NaN.

    It is a `Decimal`, since floats can't hold all of int64. GDAL has written decimal commas.
    """
    try:
        return Decimal(text.rstrip(b"\0").decode("latin-1").replace(",", "."))
    except InvalidOperation:
        return Decimal("nan")


def whole_no_data(text: bytes, dtype: np.dtype[Any]) -> int | None:
    """The no-data value, if this integer dtype can hold it."""
    number = no_data_number(text)
    if dtype.kind not in "iu" or not number.is_finite() or number != number.to_integral_value():
        return None
    return int(number) if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max else None


def _exif(tags: Sequence[Tag], variant: TiffVariant) -> bytes | None:
    chosen = [tag for tag in tags if tag.code in _EXIF_CODES and not description_kind(tag)]
    if all(tag.code == TagCode.SOFTWARE for tag in chosen):
        return None
    return _as_exif(chosen, TiffVariant(variant.order))


def _as_exif(tags: Sequence[Tag], variant: TiffVariant) -> bytes:
    start = len(variant.header(0))
    return variant.header(start) + variant.pack(tags, start)


def _resolution(tags: Sequence[Tag], variant: TiffVariant) -> Resolution | None:
    ratios = [variant.numbers(tags, code) for code in (TagCode.X_RESOLUTION, TagCode.Y_RESOLUTION)]
    if not all(len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return None
    across, down = (pixels / length for pixels, length in ratios)
    unit, *_ = variant.numbers(tags, TagCode.RESOLUTION_UNIT) or [RESUNIT.INCH]
    resolution = Resolution(across, down, _UNITS.get(unit))
    return None if resolution == Resolution(1, 1, None) else resolution


def _resolution_tags(resolution: Resolution | None, variant: TiffVariant) -> list[Tag]:
    """TIFF requires them. Of its units, most programs know only the inch and the centimetre."""
    resolution = resolution or Resolution(1, 1, None)
    unit = {None: RESUNIT.NONE, "inch": RESUNIT.INCH}.get(resolution.unit, RESUNIT.CENTIMETER)
    factor = _IN_A_CENTIMETER.get(resolution.unit or "", 1)
    return [
        variant.tag(TagCode.X_RESOLUTION, DATATYPE.RATIONAL, _rational(resolution.across * factor)),
        variant.tag(TagCode.Y_RESOLUTION, DATATYPE.RATIONAL, _rational(resolution.down * factor)),
        variant.tag(TagCode.RESOLUTION_UNIT, DATATYPE.SHORT, [unit]),
    ]


def _rational(value: float) -> tuple[int, int]:
    if not 0 < value < math.inf:
        return 0, 1
    value = min(value, MAX_UINT32)
    return Fraction(value).limit_denominator(MAX_UINT32 // math.ceil(value)).as_integer_ratio()
