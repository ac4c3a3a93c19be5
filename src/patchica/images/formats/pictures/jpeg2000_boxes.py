"""Between the boxes of a JP2 file (ITU-T T.800, annex I) and `Metadata`."""

import math
import struct
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from patchica.images.formats.pictures.boxes import joined_boxes, split_boxes
from patchica.images.formats.pictures.reading import METERS_PER_INCH, RawChunk, chunks_as_text
from patchica.images.formats.pictures.writing import checking_native, in_meters, stored_chunks
from patchica.images.formats.refusals import unsupported
from patchica.images.formats.stored import (
    CHANNELS_WITH_ALPHA,
    MAX_PICTURE_CHANNELS,
    MAX_UINT16,
    WIDEN_TO_16_BITS,
    Alpha,
    Color,
    Metadata,
    Resolution,
    StoredImage,
)

SIGNATURE = joined_boxes([(b"jP  ", b"\r\n\x87\n")])
SIGNED = 0x80  # A depth's byte has this flag, and the number of bits less one.

_LAYOUT = {b"jP  ", b"ftyp", b"rreq", b"jp2h", b"jp2c"}
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_EXIF_UUID = b"JpgTiffExif->JP2"
_JPEG_2000_COMPRESSION = 7  # the only one that ihdr may name

# colr has a method, a precedence and an approximation, and then a profile or a space's number.
_ENUMERATED, _RESTRICTED_ICC, _ANY_ICC = 1, 2, 3
_COLOR_VALUE_AT, _SPACE_BYTES = 3, 4
_UNKNOWN, _CMYK, _SRGB, _GREY, _SYCC = 0, 12, 16, 17, 18
_ICC_SPACE = slice(16, 20)  # of a profile's header

# cdef has a count, and for each channel its index, its type, and the colour that it belongs to.
_CDEF_COUNT_BYTES = 2
_COLOR, _OPACITY, _PREMULTIPLIED_OPACITY = 0, 1, 2
_ALPHAS: dict[int, Alpha] = {_OPACITY: "straight", _PREMULTIPLIED_OPACITY: "premultiplied"}
_WHOLE_IMAGE, _UNSPECIFIED = 0, MAX_UINT16

_PALETTE_HEADER = struct.Struct(">HB")  # of pclr: the numbers of entries and of columns
_DEPTH_8, _DEPTH_16 = 8 - 1, 16 - 1
_PALETTE_MAPPING = 1  # in cmap

# A resolution is stored as a fraction of 16-bit numbers, times a power of ten that fits one byte.
_RESOLUTION = struct.Struct(">HHHHbb")
_LARGEST_POWER = 100
_FRACTION_DIGITS = 5  # The fraction spans so many powers of ten either way.
_WHOLE_DPI_TOLERANCE, _EQUAL_FRACTIONS = 1e-10, 1e-11  # relative; they allow for float rounding


def read_boxes(path: Path, boxes: list[RawChunk], channels: int) -> tuple[Metadata, list[str]]:
    header = split_boxes(dict(boxes)[b"jp2h"])
    named = dict(reversed(header))  # Of several colour boxes, the first counts.
    metadata = _color(path, named, channels)
    lost = []
    if sum(kind == b"colr" for kind, _ in header) > 1:
        lost.append("a second description of the colours")
    known = {b"ihdr", b"bpcc", b"colr", b"pclr", b"cmap", b"cdef", b"res "}
    others = [box for box in header if box[0] not in known]
    if sum(kind == b"jp2c" for kind, _ in boxes) > 1:
        raise unsupported(path, "several frames or layers")
    resolutions = dict(split_boxes(named.get(b"res ", b"")))
    if density := resolutions.get(b"resc") or resolutions.get(b"resd"):
        metadata = replace(metadata, resolution=_resolution(density))
        if len(set(resolutions.values())) > 1:
            lost.append("the resolution for display")
    for kind, contents in boxes:
        if kind == b"uuid" and contents.startswith(_XMP_UUID) and not metadata.xmp:
            metadata = replace(metadata, xmp=contents.removeprefix(_XMP_UUID))
        elif kind == b"uuid" and contents.startswith(_EXIF_UUID) and not metadata.exif:
            metadata = replace(metadata, exif=contents.removeprefix(_EXIF_UUID))
        elif kind not in _LAYOUT:
            others.append((kind, contents))
    return replace(metadata, native=metadata.native | {"boxes": chunks_as_text(others)}), lost


def is_sycc(metadata: Metadata) -> bool:
    described: bytes = metadata.native.get("color_space", "").encode("latin-1")
    return described[_COLOR_VALUE_AT:] == _SYCC.to_bytes(_SPACE_BYTES)


def jp2_boxes(image: StoredImage, bits: int) -> list[RawChunk]:
    """All that stands between the signature and the codestream."""
    metadata = image.metadata
    height, width, channels = image.page_shape
    depth = bits - 1 + (SIGNED if image.dtype.kind == "i" else 0)
    fields = height, width, channels, depth, _JPEG_2000_COMPRESSION
    header = [(b"ihdr", struct.pack(">IIHBB2x", *fields))]
    header.append((b"colr", _color_box(metadata, channels)))
    if metadata.palette:
        header += _palette_boxes(metadata.palette)
        channels = len(metadata.palette[0])
    alpha = metadata.alpha
    if (metadata.color is None or metadata.palette) and channels in CHANNELS_WITH_ALPHA:
        alpha = alpha or "straight"
    if alpha or channels in CHANNELS_WITH_ALPHA:
        header.append((b"cdef", _definitions_box(metadata.color, alpha, channels)))
    if metadata.resolution and metadata.resolution.unit:
        header.append((b"res ", joined_boxes([(b"resc", _resolution_box(metadata.resolution))])))
    boxes = [(b"ftyp", b"jp2 \0\0\0\0jp2 "), (b"jp2h", joined_boxes(header))]
    for name, data in ((_XMP_UUID, metadata.xmp), (_EXIF_UUID, metadata.exif)):
        if data:
            boxes.append((b"uuid", name + data))
    return boxes + stored_chunks(metadata.native, "boxes", _LAYOUT)


def _definitions_box(color: Color | None, alpha: Alpha | None, channels: int) -> bytes:
    colors = {"grey": 1, "rgb": 3}.get(color or "", channels)
    roles = [
        (index, _COLOR, index + 1) if index < colors else (index, _UNSPECIFIED, _UNSPECIFIED)
        for index in range(channels)
    ]
    if alpha:
        kind = _OPACITY if alpha == "straight" else _PREMULTIPLIED_OPACITY
        roles[-1] = (channels - 1, kind, _WHOLE_IMAGE)
    return channels.to_bytes(_CDEF_COUNT_BYTES) + np.array(roles, ">u2").tobytes()


def _color(path: Path, header: dict[bytes, bytes], channels: int) -> Metadata:
    described = header.get(b"colr", _enumerated(_UNKNOWN))
    method = described[0]
    value = described[_COLOR_VALUE_AT:]
    profile = value if method in (_RESTRICTED_ICC, _ANY_ICC) else None
    if profile:
        space = {b"GRAY": _GREY, b"RGB ": _SRGB, b"CMYK": _CMYK}.get(profile[_ICC_SPACE], -1)
    else:
        space = int.from_bytes(value[:_SPACE_BYTES])
    native: dict[str, Any] = {}
    if not profile and space not in (_CMYK, _SRGB, _GREY):
        native["color_space"] = described.decode("latin-1")
    palette = _palette(path, header) if b"pclr" in header else None
    alpha = _alpha(path, header.get(b"cdef"), len(palette[0]) if palette else channels)
    if palette:
        return Metadata(".jp2", "palette", palette=palette, icc_profile=profile, native=native)

    usual: Color = "grey" if channels < 3 else "rgb"
    spaces: dict[int, Color] = {_CMYK: "cmyk", _SRGB: "rgb", _SYCC: "rgb", _GREY: "grey"}
    is_picture = channels <= MAX_PICTURE_CHANNELS
    spaces[_UNKNOWN] = usual if is_picture else "grey"
    color: Color | None = spaces.get(space, "other")
    # Many programs write alpha and don't say so.
    has_alpha = alpha == "straight" or b"cdef" not in header
    is_usual_alpha = has_alpha if channels in CHANNELS_WITH_ALPHA else alpha is None
    if color == usual and is_picture and is_usual_alpha:
        color, alpha = None, None
    return Metadata(".jp2", color, alpha, icc_profile=profile, native=native)


def _alpha(path: Path, definitions: bytes | None, channels: int) -> Alpha | None:
    alpha = None
    for channel, role, color in struct.iter_unpack(
        ">HHH", (definitions or b"")[_CDEF_COUNT_BYTES:]
    ):
        is_in_place = color in (channel + 1, _WHOLE_IMAGE, _UNSPECIFIED)
        if role in _ALPHAS and channel == channels - 1:
            alpha = _ALPHAS[role]
        elif role in _ALPHAS or (role == _COLOR and not is_in_place):
            raise unsupported(path, "its channels in an unusual order")
    return alpha


def _color_box(metadata: Metadata, channels: int) -> bytes:
    if metadata.icc_profile:
        return bytes([_RESTRICTED_ICC, 0, 0]) + metadata.icc_profile
    if "color_space" in metadata.native:
        with checking_native():
            return metadata.native["color_space"].encode("latin-1")
    color = metadata.color or ("rgb" if channels in (3, 4) else "grey")
    spaces = {"grey": _GREY, "rgb": _SRGB, "palette": _SRGB, "cmyk": _CMYK}
    return _enumerated(spaces.get(color, _UNKNOWN))


def _enumerated(space: int) -> bytes:
    return bytes([_ENUMERATED, 0, 0]) + space.to_bytes(_SPACE_BYTES)


def _palette(path: Path, header: dict[bytes, bytes]) -> list[list[int]]:
    table = header[b"pclr"]
    count, columns = _PALETTE_HEADER.unpack_from(table)
    entries_at = _PALETTE_HEADER.size + columns
    depths = set(table[_PALETTE_HEADER.size : entries_at])
    is_rgb = columns in (3, 4) and depths in ({_DEPTH_8}, {_DEPTH_16})
    if not is_rgb or header[b"cmap"] != _mapping(columns):
        raise unsupported(path, "an unusual palette")
    dtype, scale = ("u1", WIDEN_TO_16_BITS) if depths == {_DEPTH_8} else (">u2", 1)
    colors = np.frombuffer(table, dtype, count * columns, entries_at).astype(int) * scale
    return colors.reshape(count, columns).tolist()


def _palette_boxes(palette: list[list[int]]) -> list[RawChunk]:
    with checking_native():
        colors = np.array(palette, ">u2")
        count, columns = colors.shape
    if not (colors % WIDEN_TO_16_BITS).any():
        colors = (colors // WIDEN_TO_16_BITS).astype(np.uint8)
    depths = bytes([8 * colors.itemsize - 1] * columns)
    table = _PALETTE_HEADER.pack(count, columns) + depths + colors.tobytes()
    return [(b"pclr", table), (b"cmap", _mapping(columns))]


def _mapping(columns: int) -> bytes:
    """The cmap box that takes each colour from the first channel, through the palette."""
    return b"".join(struct.pack(">HBB", 0, _PALETTE_MAPPING, column) for column in range(columns))


def _resolution(box: bytes) -> Resolution | None:
    down, down_divisor, across, across_divisor, down_power, across_power = _RESOLUTION.unpack(box)
    if 0 in (down, down_divisor, across, across_divisor):
        return None
    across = float(Fraction(across, across_divisor) * Fraction(10) ** across_power)
    down = float(Fraction(down, down_divisor) * Fraction(10) ** down_power)
    dots = np.array([across, down]) * METERS_PER_INCH
    if np.allclose(dots, dots.round(), rtol=_WHOLE_DPI_TOLERANCE, atol=0):
        return Resolution(round(dots[0]), round(dots[1]), "inch")
    return Resolution(across, down, "meter")


def _resolution_box(resolution: Resolution) -> bytes:
    across, down = (_as_fraction(density) for density in in_meters(resolution))
    return _RESOLUTION.pack(*down[:2], *across[:2], down[2], across[2])


def _as_fraction(density: float) -> tuple[int, int, int]:
    """The nearest numerator, denominator and power of ten. Trying all finds the source's own."""
    with checking_native():
        magnitude = math.floor(math.log10(density))
        if abs(magnitude) > _LARGEST_POWER:
            raise ValueError(density)
    powers = np.arange(magnitude - _FRACTION_DIGITS, magnitude + _FRACTION_DIGITS + 1)[:, None]
    denominators = np.arange(1, MAX_UINT16 + 1)
    wanted = density / 10.0**powers
    numerators = (wanted * denominators).round().clip(1, MAX_UINT16)
    errors = abs(numerators / denominators / wanted - 1).clip(min=_EQUAL_FRACTIONS)
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return int(numerators[row, column]), int(denominators[column]), int(powers[row, 0])
