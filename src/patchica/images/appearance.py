"""From stored samples to the picture that they stand for: upright, grey or RGB, at full scale."""

from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.colors import look_up, palette_colors
from patchica.images.formats.exif import turned_upright
from patchica.images.formats.pages import COLOR_CHANNELS, DecodedPage
from patchica.images.formats.stored import Metadata, row_blocks


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of white: an integer type's largest, and otherwise 1."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def appearance(page: DecodedPage) -> Array:
    """(H, W) or (H, W, 2 to 4). Missing pixels are NaN, or masked where the dtype has no NaN."""
    pixels = _grey_or_rgb(np.ma.getdata(page.samples), page.metadata)
    if np.ma.is_masked(page.samples):
        missing = np.ma.getmaskarray(page.samples).any(2, keepdims=True)
        if pixels.dtype.kind == "f":
            np.copyto(pixels, np.nan, where=missing)
        else:
            pixels = np.ma.array(pixels, mask=missing.repeat(pixels.shape[2], 2))
    return turned_upright(pixels[..., 0] if pixels.shape[2] == 1 else pixels, page.orientation)


def _grey_or_rgb(samples: Array, metadata: Metadata) -> Array:
    """With alpha last, if there is any. It may overwrite `samples`."""
    if metadata.palette:
        colors = look_up(palette_colors(metadata.palette), samples[..., 0])
        if not metadata.alpha:
            return colors
        alpha = _rescaled(samples[..., -1], metadata.maximum, colors.dtype)
        return np.dstack([colors[..., :3], alpha])
    dtype = np.dtype(np.uint8) if samples.dtype == bool else samples.dtype
    pixels = _rescaled(samples, metadata.maximum, dtype)
    if metadata.color is None:
        return pixels
    colors = pixels[..., : COLOR_CHANNELS[metadata.color]]
    if metadata.color in ("inverted", "cmyk"):
        for rows in row_blocks(colors):
            colors[rows] = 1 - colors[rows] if dtype.kind == "f" else ~colors[rows]
    if metadata.color == "cmyk":
        colors = _rgb_from_inks(colors)
    if colors.shape[2] + metadata.alpha_channels == pixels.shape[2]:
        return pixels
    return np.dstack([colors, pixels[..., -1]]) if metadata.alpha else colors


def _rescaled(samples: Array, maximum: int | None, dtype: np.dtype[Any]) -> Array:
    """With white at the full scale of `dtype`."""
    if samples.dtype == bool:
        return samples.astype(dtype) * dtype.type(full_scale(dtype))
    white = maximum or full_scale(samples.dtype)
    if samples.dtype == dtype and white == full_scale(dtype):
        return samples
    scaled = np.empty(samples.shape, dtype)
    limits = np.iinfo(dtype)
    for rows in row_blocks(samples):
        scaled[rows] = np.rint(samples[rows] * (limits.max / white)).clip(limits.min, limits.max)
    return scaled


def _rgb_from_inks(light: Array) -> Array:
    """`light` is what each of the four inks lets through. Black, the last, dims all colours."""
    colors = np.empty_like(light[..., :3], order="C")
    for rows in row_blocks(light):
        share = light[rows, :, 3] / full_scale(light.dtype)
        for channel in range(3):
            product = light[rows, :, channel] * share
            colors[rows, :, channel] = product if light.dtype.kind == "f" else np.rint(product)
    return colors
