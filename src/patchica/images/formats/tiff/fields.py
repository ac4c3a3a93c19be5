"""Between TIFF tags and the fields of `Metadata` that all formats share."""

import io
import math
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

import numpy as np
from tifffile import DATATYPE

from patchica.images.formats.stored import Metadata, Resolution, Unit
from patchica.images.formats.tiff.directories import (
    POINTER_TYPES,
    Code,
    Dialect,
    DirectoryReader,
    Tag,
    bytes_of,
    find,
    text_tag,
)
from patchica.images.formats.tiff.native import LAYOUT_CODES, description_kind

MOVED_MAKER_NOTE = "the position of the camera maker's notes, which some programs need to read them"
RESOLUTION_CODES = {Code.X_RESOLUTION, Code.Y_RESOLUTION, Code.RESOLUTION_UNIT}
YCBCR_CODES = {529, 530, 531, 532}

# Description, make, model, software, date, artist, copyright, Exif and GPS.
_DESCRIPTIVE_CODES = {270, 271, 272, 305, 306, 315, 33432, 34665, 34853}
_NO_UNIT, _INCH, _CENTIMETER = 1, 2, 3
_UNITS: dict[int, Unit] = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}
_IN_A_CENTIMETER = {"centimeter": 1, "millimeter": 10, "micrometer": 10_000, "meter": 0.01}
_LARGEST_LONG = 2**32 - 1


def read_fields(tags: Sequence[Tag], dialect: Dialect, dtype: np.dtype[Any]) -> dict[str, Any]:
    return {
        "no_data": whole_no_data(bytes_of(tags, Code.NO_DATA), dtype),
        "resolution": _resolution(tags, dialect),
        "icc_profile": bytes_of(tags, Code.ICC_PROFILE) or None,
        "exif": _exif(tags, dialect),
        "xmp": bytes_of(tags, Code.XMP) or None,
    }


def field_tags(metadata: Metadata, dialect: Dialect) -> tuple[list[Tag], list[Tag]]:
    """The tags for an image's first directory, and for each of its others."""
    every = _resolution_tags(metadata.resolution, dialect)
    if metadata.icc_profile:
        every.append(Tag(Code.ICC_PROFILE, DATATYPE.UNDEFINED, metadata.icc_profile))
    if metadata.no_data is not None:
        every.append(text_tag(Code.NO_DATA, str(int(metadata.no_data))))
    first = list(every)
    if metadata.xmp:
        first.append(Tag(Code.XMP, DATATYPE.BYTE, metadata.xmp))
    described = exif_tags(metadata.exif, dialect)[0]
    if metadata.resolution is None and _resolution(described, dialect):
        first = [tag for tag in first if tag.code not in RESOLUTION_CODES]
    taken = {tag.code for tag in first}
    return first + [tag for tag in described if tag.code not in taken], every


def exif_order(exif: bytes | None) -> str:
    return ">" if exif and exif.startswith(b"MM") else "<"


def exif_tags(exif: bytes | None, dialect: Dialect) -> tuple[list[Tag], list[str]]:
    """Those that may share a directory with an image, and names for what is left out."""
    if not exif:
        return [], []
    if exif_order(exif) != dialect.order:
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
    of_the_source = LAYOUT_CODES | YCBCR_CODES | {Code.ORIENTATION, Code.COLOR_MAP}
    tags = [tag for tag in tags if tag.code not in of_the_source]
    # A camera's JPEG made from a stack can still carry the stack's description.
    unfit = [tag for tag in tags if tag.type in POINTER_TYPES or description_kind(tag)]
    left_out += [f"the EXIF tag {tag.code}" for tag in unfit]
    return [tag for tag in tags if tag not in unfit], left_out


def orientation_exif(orientation: int) -> bytes:
    return _as_exif([Dialect().tag(Code.ORIENTATION, DATATYPE.SHORT, [orientation])], Dialect())


def has_maker_note(tags: Sequence[Tag]) -> bool:
    exif = find(tags, Code.EXIF)
    return bool(exif and isinstance(exif.value, tuple) and find(exif.value, Code.MAKER_NOTE))


def no_data_number(text: bytes) -> Decimal:
    """NaN if there is none. GDAL has written decimal commas, and floats can't hold all of int64."""
    try:
        return Decimal(text.rstrip(b"\0").decode("latin-1").replace(",", "."))
    except InvalidOperation:
        return Decimal("nan")


def whole_no_data(text: bytes, dtype: np.dtype[Any]) -> int | None:
    number = no_data_number(text)
    if dtype.kind not in "iu" or not number.is_finite() or number != number.to_integral_value():
        return None
    return int(number) if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max else None


def _exif(tags: Sequence[Tag], dialect: Dialect) -> bytes | None:
    chosen = [tag for tag in tags if tag.code in _DESCRIPTIVE_CODES and not description_kind(tag)]
    if all(tag.code == Code.SOFTWARE for tag in chosen):
        return None
    return _as_exif(chosen, Dialect(dialect.order))


def _as_exif(tags: Sequence[Tag], dialect: Dialect) -> bytes:
    start = len(dialect.header(0))
    return dialect.header(start) + dialect.pack(tags, start)


def _resolution(tags: Sequence[Tag], dialect: Dialect) -> Resolution | None:
    ratios = [dialect.numbers(tags, code) for code in (Code.X_RESOLUTION, Code.Y_RESOLUTION)]
    if not all(len(ratio) == 2 and min(ratio) > 0 for ratio in ratios):
        return None
    across, down = (pixels / length for pixels, length in ratios)
    (unit, *_) = dialect.numbers(tags, Code.RESOLUTION_UNIT) or [_INCH]
    resolution = Resolution(across, down, _UNITS.get(unit))
    return None if resolution == Resolution(1, 1, None) else resolution


def _resolution_tags(resolution: Resolution | None, dialect: Dialect) -> list[Tag]:
    """TIFF requires them. Of its units, most programs know only the inch and the centimetre."""
    resolution = resolution or Resolution(1, 1, None)
    unit = {None: _NO_UNIT, "inch": _INCH}.get(resolution.unit, _CENTIMETER)
    factor = _IN_A_CENTIMETER.get(resolution.unit or "", 1)
    return [
        dialect.tag(Code.X_RESOLUTION, DATATYPE.RATIONAL, _rational(resolution.across * factor)),
        dialect.tag(Code.Y_RESOLUTION, DATATYPE.RATIONAL, _rational(resolution.down * factor)),
        dialect.tag(Code.RESOLUTION_UNIT, DATATYPE.SHORT, [unit]),
    ]


def _rational(value: float) -> tuple[int, int]:
    if not 0 < value < math.inf:
        return 0, 1
    value = min(value, _LARGEST_LONG)
    return Fraction(value).limit_denominator(_LARGEST_LONG // math.ceil(value)).as_integer_ratio()
