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
from patchica.images.formats.pages import Run, stored_pages
from patchica.images.formats.pictures.png_pixels import packed_rows
from patchica.images.formats.pictures.reading import (
    SCALED_UP,
    Data,
    Flaw,
    covering,
    decoding,
    exactly,
    finished,
    mapped,
    per_meter,
    pillow_pixels,
    still,
    wide_palette,
)
from patchica.images.formats.pictures.writing import (
    Format,
    left_out,
    narrow_palette,
    untrusted,
    whole_density,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, StoredImage

_BMP = Format(
    "BMP",
    suffixes={".bmp"},
    dtypes={"bool", "uint8"},
    channels={1, 3, 4},
    longest_side=2**31 - 1,
    features={"palette"},
)
_FILE = struct.Struct("<2sI4xII")  # and the length of the header that follows
_INFO = struct.Struct("<iiHHIIiiI4x")
_FILE_LENGTH, _OLDEST, _PLAIN, _NEWEST = 14, 12, 40, 124
_UNCOMPRESSED, _MASKED = 0, 3
_MASKS = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
_EMBEDDED, _LINKED = b"DEBM", b"KNIL"
_COLOR_SPACE = slice(56, 112)  # of the header: the kind, end points, gammas and intent
_COLOR_SPACE_LENGTH = _COLOR_SPACE.stop - _COLOR_SPACE.start
_GREYS = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)
_BLACK_AND_WHITE = _GREYS[[0, 255]]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = mapped(path)
        magic, _, start, length = _FILE.unpack(exactly(data, 0, _FILE.size))
        if magic != b"BM":
            raise Flaw("it does not start as a BMP file does")
        header = exactly(data, _FILE_LENGTH, length)
        if length == _OLDEST:
            width, height, _, bits = struct.unpack_from("<4H", header, 4)
            compression = across = down = count = 0
        else:
            fields = _INFO.unpack_from(header.ljust(_PLAIN, b"\0"), 4)
            width, height, _, bits, compression, _, across, down, count = fields
        check_pixels(path, width, abs(height))
        metadata, lost = _color_space(data, header)
        metadata = replace(metadata, resolution=per_meter(across, down))

        table_start, entry = _FILE_LENGTH + length, 3 if length == _OLDEST else 4
        table = exactly(data, table_start, entry * (count or 2**bits)) if bits <= 8 else b""
        # Pillow takes the depth from a palette of greys, and misreads the rows if that is wrong.
        if table:
            masked = data[:table_start] + b"\1" * len(table) + data[table_start + len(table) :]
        with io.BytesIO(masked) if table else path.open("rb") as file:
            pixels = _decoded(path, file)
        if table:
            colors = np.frombuffer(table, np.uint8).reshape(-1, entry)[:256, 2::-1]
            if bits == 1 and np.array_equal(colors, _BLACK_AND_WHITE):
                pixels = pixels.astype(bool)
            elif not np.array_equal(colors, _GREYS):
                palette = wide_palette(covering(colors, pixels))
                metadata = replace(metadata, color="palette", palette=palette)
        elif bits == 16:
            lost.append(SCALED_UP)
        elif (bits, compression) == (32, _UNCOMPRESSED) and pixels.shape[2] == 3:
            unused = data[start + 3 : start + 4 * width * abs(height) : 4]
            if unused.strip(b"\0") and unused.strip(b"\xff"):
                lost.append("the fourth byte of each pixel, which the file calls unused")
        return [finished(still(pixels, metadata), strip, lost)]


def list_pages(path: Path) -> list[Run]:
    return [Run(partial(stored_pages, read))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Pillow would leave out alpha and the colour space."""
    image, lost = _BMP.only_image(images)
    metadata, (height, width, channels) = image.metadata, image.page_shape
    colors, bits = _GREYS if channels == 1 else _GREYS[:0], 8 * channels
    if metadata.palette:
        colors, rounded = narrow_palette(metadata.palette)
        if (colors[:, 3] != 255).any():
            raise _BMP.refusal("a palette with transparency", ".png")
        lost += rounded
        # With 1 bit, black and white would come back as bool.
        bits = 4 if len(colors) <= 16 else 8
        if len(colors) == 2 and not np.array_equal(colors[:, :3], _BLACK_AND_WHITE):
            bits = 1
    elif image.dtype == bool:
        colors, bits = _BLACK_AND_WHITE, 1
    table = np.insert(colors[:, 2::-1], 3, 0, axis=1).tobytes()
    density, held = None, ["icc_profile"]
    if metadata.resolution and metadata.resolution.unit:
        density, rounded = whole_density(metadata.resolution)
        lost += rounded
        held.append("resolution")
    with untrusted():
        space = metadata.native.get("color_space", "").encode("latin-1")
        if len(space) not in (0, _COLOR_SPACE_LENGTH):
            raise ValueError(space)
    profile = metadata.icc_profile or b""
    if profile:
        space = _EMBEDDED + space[len(_EMBEDDED) :]

    (page,) = _BMP.pages(image)
    rows = _rows(page, bits)
    length = _NEWEST if channels == 4 or space else _PLAIN
    start = _FILE_LENGTH + length + len(table)
    if start + len(rows) + len(profile) >= 2**32:
        raise _BMP.refusal("more than 4 GB")
    compression = _MASKED if channels == 4 else _UNCOMPRESSED
    header = _FILE.pack(b"BM", start + len(rows) + len(profile), start, length)
    header += _INFO.pack(
        width, height, 1, bits, compression, len(rows), *(density or (0, 0)), len(colors)
    )
    if length == _NEWEST:
        profile_start = start - _FILE_LENGTH + len(rows) if profile else 0
        header += _MASKS + space.ljust(_COLOR_SPACE_LENGTH, b"\0")
        header += struct.pack("<II4x", profile_start, len(profile))
    path.write_bytes(header + table + rows + profile)
    return lost + left_out(metadata, held)


def _decoded(path: Path, source: IO[bytes]) -> Array:
    try:
        file = BmpImagePlugin.BmpImageFile(source)
    except OSError as error:
        if "Unsupported" in str(error):
            raise unsupported(path, "an unusual depth, layout or compression") from error
        raise
    with file:
        return pillow_pixels(file)


def _color_space(data: Data, header: bytes) -> tuple[Metadata, list[str]]:
    space, profile = header[_COLOR_SPACE] if len(header) >= 108 else b"", None
    if space.startswith(_LINKED):
        return Metadata(".bmp"), ["the link to a colour profile"]
    if space.startswith(_EMBEDDED):
        start, length = struct.unpack_from("<II", header, _COLOR_SPACE.stop)
        profile = exactly(data, _FILE_LENGTH + start, length) or None
        space = bytes(len(_EMBEDDED)) + space[len(_EMBEDDED) :]
    space = space.ljust(_COLOR_SPACE_LENGTH, b"\0")
    native = {"color_space": space.decode("latin-1")} if any(space) else {}
    return Metadata(".bmp", icc_profile=profile, native=native), []


def _rows(page: Array, bits: int) -> bytes:
    """From the bottom up, blue first, and each padded to whole words."""
    if page.shape[2] > 1:
        page = page[..., [2, 1, 0, 3][: page.shape[2]]]
    rows = packed_rows(page[..., 0], bits) if bits < 8 else page.reshape(len(page), -1)
    return np.pad(rows[::-1], ((0, 0), (0, -rows.shape[1] % 4))).tobytes()
