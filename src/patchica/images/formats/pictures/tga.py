"""TGA files."""

import io
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, TgaImagePlugin

from patchica.images.formats.pages import PageSequence, stored_pages
from patchica.images.formats.pictures.reading import (
    OPAQUE,
    SCALED_UP,
    FileData,
    decoding,
    finish_reading,
    mapped_file,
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
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import (
    CHANNELS_WITH_ALPHA,
    MAX_UINT8,
    MAX_UINT16,
    Metadata,
    StoredImage,
)

_TGA = FormatLimits(
    "TGA",
    suffixes={".tga"},
    dtypes={"bool", "uint8"},
    channels={1, 2, 3, 4},
    longest_side=MAX_UINT16,
    features={"palette", "premultiplied"},
)
# The colour map's type, the image's type, the map's depth, width, height, depth and descriptor.
_HEADER = struct.Struct("<xBB4xB4xHHBB")
_FOOTER = struct.Struct("<II18s")  # the offsets of the extension and developer areas; the signature
_SIGNATURE = b"TRUEVISION-XFILE.\0"
_COLOR_MAPPED, _TRUE_COLOR = 1, 2  # image types
_RUN_LENGTH_ENCODED = 8  # added to an image type
_ALPHA_BITS = 0x0F  # of the descriptor
_FIVE_BITS_A_COLOR = 3 * 5  # as a depth
_LONGEST_NAME = MAX_UINT8  # of the image ID field

# The extension area: its length, then text, times and a key colour; the pixels' aspect ratio
# and the gamma; three offsets to tables; and what alpha means.
_EXTENSION = struct.Struct("<H472s8sIIIB")
_NO_ALPHA, _STRAIGHT, _PREMULTIPLIED = 0, 3, 4


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = mapped_file(path)
        has_palette, kind, entry_bits, width, height, bits, flags = _HEADER.unpack_from(data)
        check_pixels(path, width, height)
        kind %= _RUN_LENGTH_ENCODED
        if _FIVE_BITS_A_COLOR in (bits, entry_bits) or (kind == _COLOR_MAPPED and bits == 16):
            raise unsupported(path, "an unusual depth")
        with TgaImagePlugin.TgaImageFile(path) as file:
            pixels = pillow_pixels(file)
            colors = file.getpalette("RGBA") if file.mode == "P" else None
            name = file.info.get("id_section", b"")
        metadata, alpha, lost_tags = _extension(data)
        metadata.native["name"] = name.decode("latin-1")
        packed = kind == _TRUE_COLOR and bits == 16
        channels = np.atleast_3d(pixels).shape[2]
        if has_palette and colors:
            palette = wide_palette(
                padded_palette(np.array(colors, np.uint8).reshape(-1, 4), pixels)
            )
            metadata = replace(metadata, color="palette", palette=palette)
        elif pixels.dtype == bool:
            pixels = pixels.view(np.uint8) != 0  # Pillow's True is 255.
        elif channels in CHANNELS_WITH_ALPHA and alpha == _PREMULTIPLIED:
            grey = channels == 2
            metadata = replace(metadata, color="grey" if grey else "rgb", alpha="premultiplied")
        elif channels == 4 and not flags & _ALPHA_BITS:
            # What would be alpha is only padding, unless a program fills it and doesn't say so.
            pixels = pixels if pixels[..., 3].any() and not packed else pixels[..., :3]
        return [
            finish_reading(
                still_image(pixels, metadata), strip, [SCALED_UP] if packed else [], lost_tags
            )
        ]


def list_pages(path: Path) -> list[PageSequence]:
    return [PageSequence(partial(stored_pages, read))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _TGA.only_image(images)
    metadata = image.metadata
    channels = image.page_shape[2]
    with checking_native():
        name, notes, color = (
            metadata.native.get(key, "").encode("latin-1")
            for key in ("name", "notes", "color_space")
        )
        if len(name) > _LONGEST_NAME:
            raise ValueError(name)
    (page,) = _TGA.pages(image)
    picture = Image.fromarray(page[..., 0] if channels == 1 else page)
    if metadata.palette:
        colors, rounded = narrow_palette(metadata.palette)
        lost += rounded
        mode = "RGB" if (colors[:, 3] == OPAQUE).all() else "RGBA"
        picture = Image.fromarray(page[..., 0].astype(np.uint8))
        picture.putpalette(colors[:, : len(mode)].tobytes(), mode)
    file = io.BytesIO()
    picture.save(file, "TGA", id_section=name, rle=picture.mode != "1")
    data = file.getvalue()
    premultiplied = metadata.alpha == "premultiplied"
    if notes or color or premultiplied:
        alpha = _STRAIGHT if channels in CHANNELS_WITH_ALPHA else _NO_ALPHA
        if premultiplied:
            alpha = _PREMULTIPLIED
        data = data[: -_FOOTER.size]
        extension = _EXTENSION.pack(_EXTENSION.size, notes, color, 0, 0, 0, alpha)
        data += extension + _FOOTER.pack(len(data), 0, _SIGNATURE)
    path.write_bytes(data)
    return lost + fields_left_out(metadata, ())


def _extension(data: FileData) -> tuple[Metadata, int, list[str]]:
    """The extension area's metadata, what it says alpha means, and names for what is not read."""
    if data[-len(_SIGNATURE) :] != _SIGNATURE:
        return Metadata(".tga"), _STRAIGHT, []
    start, developer_start, _ = _FOOTER.unpack(data[-_FOOTER.size :])
    lost = ["the developer area"] if developer_start else []
    if not start:
        return Metadata(".tga"), _STRAIGHT, lost
    fields = _EXTENSION.unpack(read_exactly(data, start, _EXTENSION.size))
    _, notes, color, correction_start, thumbnail_start, _, alpha = fields
    if correction_start:
        lost.append("the colour correction table")
    if thumbnail_start:
        lost.append("the thumbnail")
    native = {
        "notes": notes.rstrip(b"\0").decode("latin-1"),
        "color_space": color.rstrip(b"\0").decode("latin-1"),
    }
    return Metadata(".tga", native=native), alpha, lost
