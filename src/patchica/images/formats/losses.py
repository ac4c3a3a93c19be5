"""Names for the metadata that a file in another format goes without."""

import re

from patchica.images.formats.stored import Metadata
from patchica.images.formats.tag_codes import GEOTIFF_CODES, TagCode

_COLORS = {
    "inverted": "the mark that zero is white",
    "cmyk": "the mark that the channels are CMYK",
    "other": "the colour space",
}
_CHUNK_KEYS = ("chunks", "last_chunks")
_CHUNK_NAMES = {
    **dict.fromkeys(("gAMA", "cHRM", "sRGB", "cICP"), "PNG's gamma and colour tags"),
    **dict.fromkeys(("tEXt", "zTXt", "iTXt"), "the text"),
    "tRNS": "the transparent colour",
}
# Tags that say nothing, with their values as `native` has them.
_TRIVIAL_TAGS = [
    (TagCode.SOFTWARE, "tifffile.py\0"),
    (TagCode.ORIENTATION, "\1\0"),  # upright, in either byte order
    (TagCode.ORIENTATION, "\0\1"),
    (TagCode.NEW_SUBFILE_TYPE, "\0\0\0\0"),  # an ordinary page
]
_BARE_SHAPE = re.compile(r'\{"shape": \[[\d, ]*\]\}\0*')  # the description that tifffile writes


def names_of_metadata(metadata: Metadata) -> list[str]:
    """All that a file of bare samples lacks."""
    present = {
        "the palette (the samples are its indices)": metadata.palette,
        "the mark that alpha is premultiplied": metadata.alpha == "premultiplied",
        f"white at {metadata.maximum}": metadata.maximum and not metadata.palette,
        f"the no-data value {metadata.no_data}": metadata.no_data is not None,
        "the resolution": metadata.resolution,
        "the ICC profile": metadata.icc_profile,
        "EXIF data": metadata.exif,
        "XMP data": metadata.xmp,
    }
    names = [name for name, value in present.items() if value]
    if metadata.color in _COLORS:
        names.append(_COLORS[metadata.color])
    return names + native_names(metadata)


def native_names(metadata: Metadata) -> list[str]:
    """What is lost with `native`, in another format than its own."""
    if not metadata.native:
        return []
    if metadata.suffix == ".fits":
        has_others = "before" in metadata.native or "after" in metadata.native
        names = ["FITS header cards"] if "header" in metadata.native else []
        if scale_of(metadata) != 1:
            names.append("BSCALE (the samples are the stored ones)")
        return [*names, "FITS tables and other extensions"] if has_others else names
    if metadata.suffix == ".png" and (kinds := _chunk_types(metadata)):
        return [_CHUNK_NAMES.get(kind, f"the PNG chunk {kind}") for kind in kinds]
    if metadata.suffix != ".tif":
        return [f"the metadata that only {metadata.suffix or 'its own format'} files hold"]
    try:
        runs = metadata.native.get("tags", [])
        tag_names = [_tiff_tag_name(code, value) for _, _, code, _, value in runs]
    except (TypeError, ValueError):
        return ["TIFF tags"]
    return [name for name in dict.fromkeys(tag_names) if name]


def scale_of(metadata: Metadata) -> float:
    """The physical size of a step of one in the stored values."""
    cards = metadata.native.get("header") if metadata.suffix == ".fits" else None
    if not isinstance(cards, list):
        return 1
    from patchica.images.formats.fits.headers import value_of

    scale = value_of([str(card) for card in cards], "BSCALE")
    return abs(scale) if isinstance(scale, int | float) else 1


def _chunk_types(metadata: Metadata) -> list[str]:
    try:
        return [str(kind) for key in _CHUNK_KEYS for kind, _ in metadata.native.get(key, [])]
    except (TypeError, ValueError):
        return []


def _tiff_tag_name(code: int, value: object) -> str | None:
    if code in GEOTIFF_CODES:
        return "GeoTIFF tags"
    description = str(value) if code == TagCode.IMAGE_DESCRIPTION else ""
    if description.startswith("ImageJ="):
        return "ImageJ's metadata"
    if "OME>" in description:
        return "the OME-XML"
    if _BARE_SHAPE.fullmatch(description) or (code, value) in _TRIVIAL_TAGS:
        return None
    return "TIFF tags"
