"""Between the boxes of a JP2 file and `Metadata`."""

import math
import struct
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from patchica.images.formats.pictures.boxes import joined_boxes, split_boxes
from patchica.images.formats.pictures.reading import METERS_PER_INCH, Part, as_text
from patchica.images.formats.pictures.writing import in_meters, parts_of, untrusted
from patchica.images.formats.refusals import unsupported
from patchica.images.formats.stored import Alpha, Color, Metadata, Resolution, StoredImage

SIGNATURE = joined_boxes([(b"jP  ", b"\r\n\x87\n")])
SYCC = 18
_UNKNOWN, _CMYK, _SRGB, _GREY = 0, 12, 16, 17
_LAYOUT = {b"jP  ", b"ftyp", b"rreq", b"jp2h", b"jp2c"}
_XMP, _EXIF = bytes.fromhex("be7acfcb97a942e89c71999491e3afac"), b"JpgTiffExif->JP2"
_ALPHAS: dict[int, Alpha] = {1: "straight", 2: "premultiplied"}
_UNSPECIFIED = 65535


def read_boxes(path: Path, boxes: list[Part], channels: int) -> tuple[Metadata, list[str]]:
    header = split_boxes(dict(boxes)[b"jp2h"])
    named = dict(reversed(header))  # Of several colour boxes, the first counts.
    metadata, lost = _color(path, named, channels), []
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
        if kind == b"uuid" and contents.startswith(_XMP) and not metadata.xmp:
            metadata = replace(metadata, xmp=contents[16:])
        elif kind == b"uuid" and contents.startswith(_EXIF) and not metadata.exif:
            metadata = replace(metadata, exif=contents[16:])
        elif kind not in _LAYOUT:
            others.append((kind, contents))
    return replace(metadata, native=metadata.native | {"boxes": as_text(others)}), lost


def jp2_boxes(image: StoredImage, bits: int) -> list[Part]:
    """All that stands between the signature and the codestream."""
    metadata, (height, width, channels) = image.metadata, image.page_shape
    depth = bits - 1 + (128 if image.dtype.kind == "i" else 0)
    header = [(b"ihdr", struct.pack(">IIHBBBB", height, width, channels, depth, 7, 0, 0))]
    header.append((b"colr", _color_box(metadata, channels)))
    if metadata.palette:
        header += _palette_boxes(metadata.palette)
        channels = len(metadata.palette[0])
    alpha = metadata.alpha
    if (metadata.color is None or metadata.palette) and channels in (2, 4):
        alpha = alpha or "straight"
    if alpha or channels in (2, 4):
        colors = {"grey": 1, "rgb": 3}.get(metadata.color or "", channels)
        roles = [(index, 0, index + 1) for index in range(channels)]
        roles[colors:] = [(index, _UNSPECIFIED, _UNSPECIFIED) for index in range(colors, channels)]
        if alpha:
            roles[-1] = (channels - 1, 1 if alpha == "straight" else 2, 0)
        header.append((b"cdef", channels.to_bytes(2) + np.array(roles, ">u2").tobytes()))
    if metadata.resolution and metadata.resolution.unit:
        header.append((b"res ", joined_boxes([(b"resc", _resolution_box(metadata.resolution))])))
    boxes = [(b"ftyp", b"jp2 \0\0\0\0jp2 "), (b"jp2h", joined_boxes(header))]
    for name, data in ((_XMP, metadata.xmp), (_EXIF, metadata.exif)):
        if data:
            boxes.append((b"uuid", name + data))
    return boxes + parts_of(metadata.native, "boxes", _LAYOUT)


def _color(path: Path, header: dict[bytes, bytes], channels: int) -> Metadata:
    described = header.get(b"colr", b"\1\0\0" + bytes(4))
    profile = described[3:] if described[0] in (2, 3) else None
    if profile:
        space = {b"GRAY": _GREY, b"RGB ": _SRGB, b"CMYK": _CMYK}.get(profile[16:20], -1)
    else:
        space = int.from_bytes(described[3:7])
    native: dict[str, Any] = {}
    if not profile and space not in (_CMYK, _SRGB, _GREY):
        native["color_space"] = described.decode("latin-1")
    palette = _palette(path, header) if b"pclr" in header else None
    alpha = _alpha(path, header.get(b"cdef"), len(palette[0]) if palette else channels)
    if palette:
        return Metadata(".jp2", "palette", palette=palette, icc_profile=profile, native=native)

    usual: Color = "grey" if channels < 3 else "rgb"
    spaces: dict[int, Color] = {_CMYK: "cmyk", _SRGB: "rgb", SYCC: "rgb", _GREY: "grey"}
    spaces[_UNKNOWN] = usual if channels < 5 else "grey"
    color: Color | None = spaces.get(space, "other")
    # Many programs write alpha and don't say so.
    has_alpha = alpha == "straight" or b"cdef" not in header
    if color == usual and channels < 5 and (has_alpha if channels in (2, 4) else alpha is None):
        color, alpha = None, None
    return Metadata(".jp2", color, alpha, icc_profile=profile, native=native)


def _alpha(path: Path, definitions: bytes | None, channels: int) -> Alpha | None:
    alpha = None
    for channel, role, color in struct.iter_unpack(">HHH", (definitions or b"")[2:]):
        if role in _ALPHAS and channel == channels - 1:
            alpha = _ALPHAS[role]
        elif role in _ALPHAS or (role == 0 and color not in (channel + 1, 0, _UNSPECIFIED)):
            raise unsupported(path, "its channels in an unusual order")
    return alpha


def _color_box(metadata: Metadata, channels: int) -> bytes:
    if metadata.icc_profile:
        return b"\2\0\0" + metadata.icc_profile
    if "color_space" in metadata.native:
        with untrusted():
            return metadata.native["color_space"].encode("latin-1")
    color = metadata.color or ("rgb" if channels in (3, 4) else "grey")
    spaces = {"grey": _GREY, "rgb": _SRGB, "palette": _SRGB, "cmyk": _CMYK}
    return b"\1\0\0" + spaces.get(color, _UNKNOWN).to_bytes(4)


def _palette(path: Path, header: dict[bytes, bytes]) -> list[list[int]]:
    table = header[b"pclr"]
    count, columns = struct.unpack_from(">HB", table)
    depths = set(table[3 : 3 + columns])
    if columns not in (3, 4) or depths not in ({7}, {15}) or header[b"cmap"] != _mapping(columns):
        raise unsupported(path, "an unusual palette")
    dtype, scale = ("u1", 257) if depths == {7} else (">u2", 1)
    colors = np.frombuffer(table, dtype, count * columns, 3 + columns).astype(int) * scale
    return colors.reshape(count, columns).tolist()


def _palette_boxes(palette: list[list[int]]) -> list[Part]:
    with untrusted():
        colors = np.array(palette, ">u2")
        count, columns = colors.shape
    if not (colors % 257).any():
        colors = (colors // 257).astype(np.uint8)
    depths = bytes([8 * colors.itemsize - 1] * columns)
    table = struct.pack(">HB", count, columns) + depths + colors.tobytes()
    return [(b"pclr", table), (b"cmap", _mapping(columns))]


def _mapping(columns: int) -> bytes:
    return b"".join(struct.pack(">HBB", 0, 1, column) for column in range(columns))


def _resolution(box: bytes) -> Resolution | None:
    down, down_by, across, across_by, down_power, across_power = struct.unpack(">HHHHbb", box)
    if 0 in (down, down_by, across, across_by):
        return None
    across = float(Fraction(across, across_by) * Fraction(10) ** across_power)
    down = float(Fraction(down, down_by) * Fraction(10) ** down_power)
    dots = np.array([across, down]) * METERS_PER_INCH
    if np.allclose(dots, dots.round(), rtol=1e-10, atol=0):
        return Resolution(round(dots[0]), round(dots[1]), "inch")
    return Resolution(across, down, "meter")


def _resolution_box(resolution: Resolution) -> bytes:
    across, down = (_as_fraction(density) for density in in_meters(resolution))
    return struct.pack(">HHHHbb", *down[:2], *across[:2], down[2], across[2])


def _as_fraction(density: float) -> tuple[int, int, int]:
    """The nearest numerator, denominator and power of ten. A search also finds a source's own."""
    with untrusted():
        magnitude = math.floor(math.log10(density))
        if abs(magnitude) > 100:
            raise ValueError(density)
    powers = np.arange(magnitude - 5, magnitude + 6)[:, None]
    below = np.arange(1, 65536)
    wanted = density / 10.0**powers
    above = (wanted * below).round().clip(1, 65535)
    errors = abs(above / below / wanted - 1).clip(min=1e-11)
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return int(above[row, column]), int(below[column]), int(powers[row, 0])
