"""From stored samples to the picture that they stand for: upright, grey or RGB, at full scale."""

from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.colors import look_up, palette_colors
from patchica.images.formats.exif import turned
from patchica.images.formats.pages import COLOR_CHANNELS, Page
from patchica.images.formats.stored import Metadata, strips


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of white: an integer type's largest, and otherwise 1."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def appearance(page: Page) -> Array:
    """(H, W) or (H, W, 2 to 4). Missing pixels are NaN, or masked where the dtype has no NaN."""
    pixels = _grey_or_rgb(np.ma.getdata(page.samples), page.metadata)
    if np.ma.is_masked(page.samples):
        missing = np.ma.getmaskarray(page.samples).any(2, keepdims=True)
        if pixels.dtype.kind == "f":
            np.copyto(pixels, np.nan, where=missing)
        else:
            pixels = np.ma.array(pixels, mask=missing.repeat(pixels.shape[2], 2))
    return turned(pixels[..., 0] if pixels.shape[2] == 1 else pixels, page.orientation)


def _grey_or_rgb(samples: Array, metadata: Metadata) -> Array:
    """Works in place where it can."""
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
        for rows in strips(colors):
            colors[rows] = 1 - colors[rows] if dtype.kind == "f" else ~colors[rows]
    if metadata.color == "cmyk":
        colors = _darkened(colors)
    if colors.shape[2] + bool(metadata.alpha) == pixels.shape[2]:
        return pixels
    return np.dstack([colors, pixels[..., -1]]) if metadata.alpha else colors


def _rescaled(samples: Array, maximum: int | None, dtype: np.dtype[Any]) -> Array:
    """With white at the full scale of `dtype`."""
    if samples.dtype == bool:
        return samples.astype(dtype) * dtype.type(full_scale(dtype))
    white = maximum or full_scale(samples.dtype)
    if (white, samples.dtype) == (full_scale(dtype), dtype):
        return samples
    scaled, limits = np.empty(samples.shape, dtype), np.iinfo(dtype)
    for rows in strips(samples):
        scaled[rows] = np.rint(samples[rows] * (limits.max / white)).clip(limits.min, limits.max)
    return scaled


def _darkened(light: Array) -> Array:
    """RGB from the light that each of four inks lets through. Black dims all colours alike."""
    colors = np.empty_like(light[..., :3], order="C")
    for rows in strips(light):
        share = light[rows, :, 3] / full_scale(light.dtype)
        for channel in range(3):
            product = light[rows, :, channel] * share
            colors[rows, :, channel] = product if light.dtype.kind == "f" else np.rint(product)
    return colors
