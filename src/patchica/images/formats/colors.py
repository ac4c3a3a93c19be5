"""Images whose numbers are codes for colours, such as a palette's indices.

Lossy coding would turn one code into an unrelated one, so it first turns them into RGB.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.stored import MAX_UINT16, Metadata, StoredImage, row_blocks

REC_601 = (0.299, 0.587, 0.114)  # the weights of red, green and blue in grey, by ITU-R BT.601

_KEY_CHUNK = "tRNS"  # In an RGB PNG file, it holds the key: the colour that stands for transparent.
_RGB_KEY_BYTES = 3 * 2
_LEAST_SCALE_COLORS, _LARGEST_SCALE_STEP = 16, 1 / 12  # the step as a share of white


def has_color_codes(image: StoredImage) -> bool:
    """A palette's indices, an RGB value that stands for transparent, or a GIF's few colours."""
    metadata = image.metadata
    return bool(metadata.palette) or _color_key(metadata) is not None or metadata.suffix == ".gif"


def is_color_scale(palette: list[list[int]] | None) -> bool:
    """Whether neighbouring indices have like colours, as in a microscope's look-up table."""
    if not palette or len(palette) < _LEAST_SCALE_COLORS:
        return False
    steps = np.abs(np.diff(palette, axis=0))
    return bool(steps.max() <= MAX_UINT16 * _LARGEST_SCALE_STEP)


def without_color_codes(image: StoredImage) -> StoredImage:
    """The same picture as RGB or RGBA."""
    metadata = image.metadata
    if metadata.suffix == ".gif":
        native = {key: value for key, value in metadata.native.items() if key == "animation"}
        metadata = replace(metadata, suffix=".png", native=native)
    if metadata.palette and image.page_shape[2] == 1:
        return _through_palette(image, metadata)
    if (key := _color_key(metadata)) is not None:
        chunks = [chunk for chunk in metadata.native["chunks"] if chunk[0] != _KEY_CHUNK]
        with_alpha = partial(with_key_as_alpha, key=key, opaque=np.iinfo(image.dtype).max)
        metadata = replace(metadata, native=metadata.native | {"chunks": chunks})
        return _mapped(image, with_alpha, 4, image.dtype, metadata)
    return replace(image, metadata=metadata)


def palette_colors(palette: list[list[int]]) -> Array:
    """The colours in uint8 if that loses nothing, and otherwise in uint16."""
    colors = np.array(palette, np.uint16)
    high, low = np.divmod(colors, 2**8)
    is_widened = ((low == 0) | (low == high)).all()  # by a shift, or by repeating the byte
    return high.astype(np.uint8) if is_widened else colors


def look_up(colors: Array, indices: Array) -> Array:
    """`colors[indices]`, a few rows at a time, as NumPy first widens the indices to 64 bits."""
    pixels = np.empty((*indices.shape, *colors.shape[1:]), colors.dtype)
    for rows in row_blocks(indices):
        colors.take(indices[rows], axis=0, out=pixels[rows], mode="clip")
    return pixels


def with_key_as_alpha(page: Array, key: Array, opaque: int) -> Array:
    """With an alpha channel that is 0 where a pixel has the key's colour."""
    is_visible = (page != key).any(2)
    return np.dstack([page, page.dtype.type(opaque) * is_visible])


def _through_palette(image: StoredImage, metadata: Metadata) -> StoredImage:
    colors = palette_colors(metadata.palette or [])
    alpha: Any = "straight" if colors.shape[1] == 4 else None
    metadata = replace(metadata, color="rgb", alpha=alpha, palette=None, maximum=None, no_data=None)
    return _mapped(
        image, lambda page: look_up(colors, page[..., 0]), colors.shape[1], colors.dtype, metadata
    )


def _mapped(
    image: StoredImage,
    change: Callable[[Array], Array],
    channels: int,
    dtype: np.dtype[Any],
    metadata: Metadata,
) -> StoredImage:
    shape = (*image.stack_shape, *image.page_shape[:2], channels)
    axes = "hwc".rjust(len(shape), "k")
    return StoredImage(shape, axes, dtype, lambda: map(change, image.pages()), metadata)


def _color_key(metadata: Metadata) -> Array | None:
    if metadata.suffix != ".png":
        return None
    for kind, contents in metadata.native.get("chunks", []):
        if kind == _KEY_CHUNK and len(contents) == _RGB_KEY_BYTES:
            return np.frombuffer(contents.encode("latin-1"), ">u2")
    return None
