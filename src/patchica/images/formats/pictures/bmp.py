"""BMP files."""

import io
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from PIL import BmpImagePlugin

from patchica.common.arrays import Array
from patchica.images.formats.pages import PageSequence, stored_pages
from patchica.images.formats.pictures.png_pixels import packed_rows
from patchica.images.formats.pictures.reading import (
    MAX_PALETTE_COLORS,
    OPAQUE,
    SCALED_UP,
    DamagedDataError,
    FileData,
    decoding,
    finish_reading,
    mapped_file,
    metric_resolution,
    padded_palette,
    pillow_pixels,
    read_exactly,
    still_image,
    wide_palette,
)
from patchica.images.formats.pictures.writing import (
    FormatLimits,
    checking_native,
    fields_left_out,
    narrow_palette,
    whole_density,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import MAX_INT32, MAX_UINT32, Metadata, StoredImage

_BMP = FormatLimits(
    "BMP",
    suffixes={".bmp"},
    dtypes={"bool", "uint8"},
    channels={1, 3, 4},
    longest_side=MAX_INT32,
    features={"palette"},
)
# A file has BITMAPFILEHEADER, one of several longer headers, a colour table and the rows.
_FILE_HEADER_BYTES = 14
_OPENING = struct.Struct("<2sI4xII")  # the file header, and the length of the one that follows
# That length tells its kind: BITMAPCOREHEADER, BITMAPINFOHEADER, BITMAPV4HEADER, BITMAPV5HEADER.
_CORE_BYTES, _INFO_BYTES, _V4_BYTES, _V5_BYTES = 12, 40, 108, 124
_FIELDS_AT = _OPENING.size - _FILE_HEADER_BYTES
_CORE = struct.Struct("<HHHH")  # width, height, planes, bits
# The same, and the compression, the rows' size, pixels a metre across and down, and colours used.
_INFO = struct.Struct("<iiHHIIiiI4x")
_PROFILE_PLACE = struct.Struct("<II4x")  # its offset and length, which end BITMAPV5HEADER
_BI_RGB, _BI_BITFIELDS = 0, 3  # compressions
_RGBA_MASKS = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
_PROFILE_EMBEDDED, _PROFILE_LINKED = b"DEBM", b"KNIL"  # kinds of colour space
_COLOR_SPACE = slice(56, 112)  # of the header: the kind, end points, gammas and intent
_COLOR_SPACE_BYTES = _COLOR_SPACE.stop - _COLOR_SPACE.start
_RGBTRIPLE_BYTES, _RGBQUAD_BYTES = 3, 4  # blue, green and red, and in the second an unused byte
_ROW_ALIGNMENT = 4

_GREYS = np.arange(MAX_PALETTE_COLORS, dtype=np.uint8).repeat(3).reshape(-1, 3)
_BLACK_AND_WHITE = _GREYS[[0, -1]]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = mapped_file(path)
        magic, _, start, length = _OPENING.unpack(read_exactly(data, 0, _OPENING.size))
        if magic != b"BM":
            raise DamagedDataError("it does not start as a BMP file does")
        header = read_exactly(data, _FILE_HEADER_BYTES, length)
        if length == _CORE_BYTES:
            width, height, _, bits = _CORE.unpack_from(header, _FIELDS_AT)
            compression = across = down = count = 0
        else:
            fields = _INFO.unpack_from(header.ljust(_INFO_BYTES, b"\0"), _FIELDS_AT)
            width, height, _, bits, compression, _, across, down, count = fields
        height = abs(height)  # It is negative if the rows run from the top.
        check_pixels(path, width, height)
        metadata, lost = _color_space(data, header)
        metadata = replace(metadata, resolution=metric_resolution(across, down))

        if bits <= 8:
            pixels, colors = _indices_and_colors(path, data, length, count or 2**bits)
            if bits == 1 and np.array_equal(colors, _BLACK_AND_WHITE):
                pixels = pixels.astype(bool)
            elif not np.array_equal(colors, _GREYS):
                palette = wide_palette(padded_palette(colors, pixels))
                metadata = replace(metadata, color="palette", palette=palette)
        else:
            with path.open("rb") as file:
                pixels = _decoded(path, file)
        if bits == 16:
            lost.append(SCALED_UP)
        elif bits == 32 and compression == _BI_RGB and pixels.shape[2] == 3:
            end = start + _RGBQUAD_BYTES * width * height
            unused = data[start + _RGBTRIPLE_BYTES : end : _RGBQUAD_BYTES]
            if unused.strip(b"\0") and unused.strip(b"\xff"):
                lost.append("the fourth byte of each pixel, which the file calls unused")
        return [finish_reading(still_image(pixels, metadata), strip, lost)]


def list_pages(path: Path) -> list[PageSequence]:
    return [PageSequence(partial(stored_pages, read))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Pillow would leave out alpha and the colour space."""
    image, lost = _BMP.only_image(images)
    metadata = image.metadata
    height, width, channels = image.page_shape
    colors, bits, rounded = _colors_and_depth(image)
    lost += rounded
    table = np.insert(colors[:, 2::-1], _RGBTRIPLE_BYTES, 0, axis=1).tobytes()
    density = None
    held = ["icc_profile"]
    if metadata.resolution and metadata.resolution.unit:
        density, rounded = whole_density(metadata.resolution)
        lost += rounded
        held.append("resolution")
    with checking_native():
        space = metadata.native.get("color_space", "").encode("latin-1")
        if len(space) not in (0, _COLOR_SPACE_BYTES):
            raise ValueError(space)
    profile = metadata.icc_profile or b""
    if profile:
        space = _PROFILE_EMBEDDED + space[len(_PROFILE_EMBEDDED) :]

    (page,) = _BMP.pages(image)
    rows = _rows(page, bits)
    length = _V5_BYTES if channels == 4 or space else _INFO_BYTES
    start = _FILE_HEADER_BYTES + length + len(table)
    if start + len(rows) + len(profile) > MAX_UINT32:
        raise _BMP.refusal("more than 4 GB")
    compression = _BI_BITFIELDS if channels == 4 else _BI_RGB
    header = _OPENING.pack(b"BM", start + len(rows) + len(profile), start, length)
    header += _INFO.pack(
        width, height, 1, bits, compression, len(rows), *(density or (0, 0)), len(colors)
    )
    if length == _V5_BYTES:
        profile_start = start - _FILE_HEADER_BYTES + len(rows) if profile else 0
        header += _RGBA_MASKS + space.ljust(_COLOR_SPACE_BYTES, b"\0")
        header += _PROFILE_PLACE.pack(profile_start, len(profile))
    path.write_bytes(header + table + rows + profile)
    return lost + fields_left_out(metadata, held)


def _colors_and_depth(image: StoredImage) -> tuple[Array, int, list[str]]:
    """The colour table to write, the bits of a pixel, and what the table loses."""
    channels = image.page_shape[2]
    if not image.metadata.palette:
        if image.dtype == bool:
            return _BLACK_AND_WHITE, 1, []
        return _GREYS if channels == 1 else _GREYS[:0], 8 * channels, []
    colors, rounded = narrow_palette(image.metadata.palette)
    if (colors[:, 3] != OPAQUE).any():
        raise _BMP.refusal("a palette with transparency", ".png")
    # With 1 bit, a palette of black and white would come back as bool.
    if len(colors) == 2 and not np.array_equal(colors[:, :3], _BLACK_AND_WHITE):
        return colors, 1, rounded
    return colors, 4 if len(colors) <= 2**4 else 8, rounded


def _indices_and_colors(
    path: Path, data: FileData, header_bytes: int, color_count: int
) -> tuple[Array, Array]:
    start = _FILE_HEADER_BYTES + header_bytes
    entry_bytes = _RGBTRIPLE_BYTES if header_bytes == _CORE_BYTES else _RGBQUAD_BYTES
    table = read_exactly(data, start, entry_bytes * color_count)
    # Pillow takes the depth from a palette of greys, and misreads the rows if that is wrong. So it
    # is shown a table that it cannot take for one.
    with io.BytesIO(data[:start] + b"\1" * len(table) + data[start + len(table) :]) as file:
        indices = _decoded(path, file)
    blue_first = np.frombuffer(table, np.uint8).reshape(-1, entry_bytes)
    return indices, blue_first[:MAX_PALETTE_COLORS, 2::-1]


def _decoded(path: Path, source: IO[bytes]) -> Array:
    try:
        file = BmpImagePlugin.BmpImageFile(source)
    except OSError as error:
        if "Unsupported" in str(error):
            raise unsupported(path, "an unusual depth, layout or compression") from error
        raise
    with file:
        return pillow_pixels(file)


def _color_space(data: FileData, header: bytes) -> tuple[Metadata, list[str]]:
    space = header[_COLOR_SPACE] if len(header) >= _V4_BYTES else b""
    profile = None
    if space.startswith(_PROFILE_LINKED):
        return Metadata(".bmp"), ["the link to a colour profile"]
    if space.startswith(_PROFILE_EMBEDDED):
        start, length = struct.unpack_from("<II", header, _COLOR_SPACE.stop)
        profile = read_exactly(data, _FILE_HEADER_BYTES + start, length) or None
        space = bytes(len(_PROFILE_EMBEDDED)) + space[len(_PROFILE_EMBEDDED) :]
    space = space.ljust(_COLOR_SPACE_BYTES, b"\0")
    native = {"color_space": space.decode("latin-1")} if any(space) else {}
    return Metadata(".bmp", icc_profile=profile, native=native), []


def _rows(page: Array, bits: int) -> bytes:
    """From the bottom up, blue first, and each padded to whole words."""
    if page.shape[2] > 1:
        page = page[..., [2, 1, 0, 3][: page.shape[2]]]
    rows = packed_rows(page[..., 0], bits) if bits < 8 else page.reshape(len(page), -1)
    return np.pad(rows[::-1], ((0, 0), (0, -rows.shape[1] % _ROW_ALIGNMENT))).tobytes()
