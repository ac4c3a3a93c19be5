"""TGA files."""

import io
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, TgaImagePlugin

from patchica.images.formats.pages import Run, stored_pages
from patchica.images.formats.pictures.reading import (
    SCALED_UP,
    Data,
    covering,
    decoding,
    exactly,
    finished,
    mapped,
    pillow_pixels,
    still,
    wide_palette,
)
from patchica.images.formats.pictures.writing import Format, left_out, narrow_palette, untrusted
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, StoredImage

_TGA = Format(
    "TGA",
    suffixes={".tga"},
    dtypes={"bool", "uint8"},
    channels={1, 2, 3, 4},
    longest_side=65535,
    features={"palette", "premultiplied"},
)
_HEADER = struct.Struct("<xBB4xB4xHHBB")
_FOOTER = struct.Struct("<II18s")
_SIGNATURE = b"TRUEVISION-XFILE.\0"
_TRUE_COLOR, _RUN_LENGTHS, _ALPHA_BITS = 2, 8, 15

# The extension area: its length, then text, times and a key colour; the pixels' aspect ratio
# and the gamma; three offsets to tables; and what alpha means.
_EXTENSION = struct.Struct("<H472s8s12sB")
_STRAIGHT, _PREMULTIPLIED = 3, 4


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = mapped(path)
        has_palette, kind, entry_bits, width, height, bits, flags = _HEADER.unpack_from(data)
        check_pixels(path, width, height)
        if 15 in (bits, entry_bits) or (kind % _RUN_LENGTHS, bits) == (1, 16):
            raise unsupported(path, "an unusual depth")
        with TgaImagePlugin.TgaImageFile(path) as file:
            pixels = pillow_pixels(file)
            colors = file.getpalette("RGBA") if file.mode == "P" else None
            name = file.info.get("id_section", b"")
        metadata, alpha, lost_tags = _extension(data)
        metadata.native["name"] = name.decode("latin-1")
        packed = (kind % _RUN_LENGTHS, bits) == (_TRUE_COLOR, 16)
        if has_palette and colors:
            palette = wide_palette(covering(np.array(colors, np.uint8).reshape(-1, 4), pixels))
            metadata = replace(metadata, color="palette", palette=palette)
        elif pixels.dtype == bool:
            pixels = pixels.view(np.uint8) != 0  # Pillow's True is 255.
        elif pixels.shape[2:] in ((2,), (4,)) and alpha == _PREMULTIPLIED:
            grey = pixels.shape[2] == 2
            metadata = replace(metadata, color="grey" if grey else "rgb", alpha="premultiplied")
        elif pixels.shape[2:] == (4,) and not flags & _ALPHA_BITS:
            # What would be alpha is only padding, unless a program fills it and doesn't say so.
            pixels = pixels if pixels[..., 3].any() and not packed else pixels[..., :3]
        return [finished(still(pixels, metadata), strip, [SCALED_UP] if packed else [], lost_tags)]


def list_pages(path: Path) -> list[Run]:
    return [Run(partial(stored_pages, read))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _TGA.only_image(images)
    metadata, channels = image.metadata, image.page_shape[2]
    with untrusted():
        name, notes, color = (
            metadata.native.get(key, "").encode("latin-1")
            for key in ("name", "notes", "color_space")
        )
        if len(name) > 255:
            raise ValueError(name)
    (page,) = _TGA.pages(image)
    picture = Image.fromarray(page[..., 0] if channels == 1 else page)
    if metadata.palette:
        colors, rounded = narrow_palette(metadata.palette)
        lost += rounded
        mode = "RGB" if (colors[:, 3] == 255).all() else "RGBA"
        picture = Image.fromarray(page[..., 0].astype(np.uint8))
        picture.putpalette(colors[:, : len(mode)].tobytes(), mode)
    file = io.BytesIO()
    picture.save(file, "TGA", id_section=name, rle=picture.mode != "1")
    data = file.getvalue()
    premultiplied = metadata.alpha == "premultiplied"
    if notes or color or premultiplied:
        alpha = _PREMULTIPLIED if premultiplied else _STRAIGHT if channels in (2, 4) else 0
        data = data[: -_FOOTER.size]
        extension = _EXTENSION.pack(_EXTENSION.size, notes, color, b"", alpha)
        data += extension + _FOOTER.pack(len(data), 0, _SIGNATURE)
    path.write_bytes(data)
    return lost + left_out(metadata, ())


def _extension(data: Data) -> tuple[Metadata, int, list[str]]:
    """Also what alpha means, and the names of what is not read."""
    if data[-len(_SIGNATURE) :] != _SIGNATURE:
        return Metadata(".tga"), _STRAIGHT, []
    start, developer_start, _ = _FOOTER.unpack(data[-_FOOTER.size :])
    lost = ["the developer area"] if developer_start else []
    if not start:
        return Metadata(".tga"), _STRAIGHT, lost
    _, notes, color, offsets, alpha = _EXTENSION.unpack(exactly(data, start, _EXTENSION.size))
    for offset, name in ((offsets[:4], "colour correction table"), (offsets[4:8], "thumbnail")):
        if any(offset):
            lost.append(f"the {name}")
    native = {
        "notes": notes.rstrip(b"\0").decode("latin-1"),
        "color_space": color.rstrip(b"\0").decode("latin-1"),
    }
    return Metadata(".tga", native=native), alpha, lost
