"""From pixels to the picture that patches are cut from.

The steps are mask, grey, downscale, log and stretch. A masked pixel is NaN from the first step on.
"""

import math
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.settings import Downscale
from patchica.images.appearance import full_scale
from patchica.images.formats.colors import REC_601
from patchica.images.formats.stored import CHANNELS_WITH_ALPHA

# No data is recorded behind the limits in this module.
AUTO_PIXELS = 2_000_000  # the most that `downscale="auto"` leaves

# The work is done in float64 on strips of about this many pixels, so a large image isn't copied.
_STRIP_PIXELS = 2**18

# Resampling leaves a few negative pixels in real luminance; more than this share is signed data.
_STRAY_NEGATIVES = 0.01

# Programs fill missing pixels with these, declared or not: the ends of the float types, whose
# neighbours ISIS uses too, and netCDF's default.
_FILLS = (float(np.finfo(np.float32).max), float(np.finfo(np.float64).max), 9.96921e36)
_FILL_TOLERANCE = 1e-5  # relative, since a fill value may have been written with six digits

# Sizes that leave float32 room for sums, and all its digits:
LARGEST_VALUE, SMALLEST_VALUE = 1e33, 1e-38
# Limits on a picture's range, relative to the size of its values:
_FAINT_RANGE = 2.0**-16  # Below this, the detail gets only 8 of float32's 24 bits.
_ROUNDING_RANGE = 1e-13  # Below this, it is no more than the rounding of float64.


def downscale_factor(downscale: Downscale, height: int, width: int) -> int:
    """The factor asked for; for "auto", the smallest that leaves at most two megapixels."""
    if downscale != "auto":
        return downscale
    factor = 1
    while (height // factor) * (width // factor) > AUTO_PIXELS:
        factor += 1
    return factor


def to_picture(
    pixels: Array, factor: int = 1, filler: int = 0, color: bool = False, dtype: type = np.float32
) -> Array:
    """Masked, grey or RGB, and averaged over blocks of `factor` pixels a side; white is 1.

    Pixels that are not fully opaque, not finite, fill values or within `filler` of an edge are
    masked, and so is each block that holds one. Rows and columns that fill no block are cut off.
    """
    full_height, full_width = pixels.shape[:2]
    height, width = full_height // factor, full_width // factor
    picture: Array = np.empty((height, width, 3) if color else (height, width), dtype)
    step = max(1, _STRIP_PIXELS // max(1, full_width * factor))
    for top in range(0, height, step):
        rows = picture[top : top + step]
        strip = _masked_values(
            pixels[top * factor : (top + len(rows)) * factor, : width * factor], color
        )
        if factor > 1:
            blocks = strip.reshape(len(rows), factor, width, factor, *strip.shape[2:])
            strip = blocks.sum(1).sum(2) / factor**2
        with np.errstate(over="ignore"):  # The caller learns of it from `suits_float32`.
            rows[:] = strip
    if filler:
        first = math.ceil(filler / factor)
        picture[:first] = picture[(full_height - filler) // factor :] = np.nan
        picture[:, :first] = picture[:, (full_width - filler) // factor :] = np.nan
    return picture


def _masked_values(pixels: Array, color: bool) -> Array:
    """Grey or RGB in float64, with white at 1 and NaN where a pixel is masked."""
    white = full_scale(pixels.dtype)
    samples = np.atleast_3d(np.ma.getdata(pixels))
    channels = samples.shape[2]
    weights = REC_601 if channels >= 3 else (1.0,)
    grey = np.zeros(samples.shape[:2])
    with np.errstate(invalid="ignore", over="ignore"):  # Infinities and fills are masked below.
        for index, weight in enumerate(weights):
            grey += np.multiply(samples[..., index], weight, dtype=np.float64)
    if pixels.dtype.kind == "f" and not float(np.abs(samples).max(initial=0)) < LARGEST_VALUE:
        grey[is_missing(samples).any(2)] = np.nan
    if np.ma.is_masked(pixels):
        grey[np.atleast_3d(np.ma.getmaskarray(pixels)).any(2)] = np.nan
    if channels in CHANNELS_WITH_ALPHA:
        grey[samples[..., -1] < white] = np.nan
    if color:
        colors = np.divide(samples[..., : len(weights)], white, dtype=np.float64)
        return np.where(np.isnan(grey)[..., None], np.nan, colors)
    return grey / white


def is_missing(samples: Array) -> Array:
    """Infinite, NaN or a fill value."""
    sizes = np.abs(samples)
    missing = ~(sizes < np.float64(LARGEST_VALUE))
    huge = sizes[missing].astype(np.float64)
    is_fill = np.any([np.abs(huge / fill - 1) < _FILL_TOLERANCE for fill in _FILLS], axis=0)
    missing[missing] = is_fill | ~np.isfinite(huge)
    return missing


def may_exceed_float32(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize >= np.dtype(np.float32).itemsize


def suits_float32(picture: Array) -> bool:
    """False for huge or tiny values, as in erg/s, and for a faint signal on a large offset."""
    low, high = _value_range(picture)
    size = max(-low, high)
    return SMALLEST_VALUE < size < LARGEST_VALUE and high - low > _FAINT_RANGE * size


def into_float32(picture: Array, name: str) -> Array:
    """Round to float32. An offset that would use up the digits is first taken away."""
    low, high = _value_range(picture)
    size = max(-low, high)
    if size >= LARGEST_VALUE:
        raise InputError(
            f"{name} has values of up to {size:.0e}, too large for float32. Pass `stretch=True`, "
            "or set them to NaN if they mark missing pixels."
        )
    if low < high and size <= SMALLEST_VALUE:
        raise InputError(
            f"{name} has values of only {size:.0e}, too small for float32. Pass `stretch=True`."
        )
    if _ROUNDING_RANGE * size < high - low <= _FAINT_RANGE * size:
        picture = picture - low
    return picture.astype(np.float32)


def _value_range(picture: Array) -> tuple[float, float]:
    """The lowest and the highest visible value; NaN without any."""
    low, high = (end.reduce(picture, None, initial=np.nan) for end in (np.fmin, np.fmax))
    return float(low), float(high)


def has_color(pixels: Array) -> bool:
    """False also for a grey picture that is saved as RGB."""
    rgb = np.atleast_3d(pixels)[..., :3]
    return rgb.shape[2] == 3 and not np.array_equal(rgb[..., 1:], rgb[..., :2], equal_nan=True)


def log_luminance(picture: Array, name: str) -> Array:
    """The natural logarithm, with zeros raised to half the picture's smallest positive value.

    Such a floor follows the picture's own scale and bit depth. A fixed tiny one would turn each
    black pixel into a spike that outweighs the rest of its patch.
    """
    if np.count_nonzero(picture < 0) > _STRAY_NEGATIVES * picture.size:
        raise InputError(
            f"{name} has negative values, so it is not luminance, and has no logarithm. Leave it "
            "out, or learn without `log=True`."
        )
    positive = picture[picture > 0]
    floor = max(positive.min() / 2, np.finfo(picture.dtype).tiny) if positive.size else 1.0
    return np.log(np.maximum(picture, floor))


def stretch_contrast(picture: Array) -> Array:
    """Map the darkest pixel to 0 and the brightest to 1. A flat picture becomes 0."""
    visible = picture[~np.isnan(picture)]
    if not visible.size:
        return picture
    return (picture - visible.min()) / (np.ptp(visible) or 1)
