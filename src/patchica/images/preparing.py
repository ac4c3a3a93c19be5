"""From pixels to the picture that patches are cut from.

The steps are mask, grey, downscale, log and stretch. A masked pixel is NaN from the first step on.
"""

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.settings import Downscale
from patchica.images.appearance import full_scale
from patchica.images.formats.colors import REC_601

AUTO_PIXELS = 2_000_000

# The work is done in float64 on strips of about this many pixels, so a large image isn't copied.
_STRIP_PIXELS = 1 << 18

# Resampling leaves a few negative pixels in real luminance; more than this share is signed data.
_STRAY_NEGATIVES = 0.01


def downscale_factor(downscale: Downscale, height: int, width: int) -> int:
    """The factor asked for; for "auto", the smallest that leaves at most two megapixels."""
    if downscale != "auto":
        return downscale
    factor = 1
    while (height // factor) * (width // factor) > AUTO_PIXELS:
        factor += 1
    return factor


def to_picture(pixels: Array, factor: int = 1, filler: int = 0, color: bool = False) -> Array:
    """Masked, grey or RGB, and averaged over blocks of `factor` pixels a side; float32, white at 1.

    Pixels that are not fully opaque, not finite or within `filler` of an edge are masked, and
    so is each block that holds one. Rows and columns that fill no block are cut off.
    """
    full_height, full_width = pixels.shape[:2]
    height, width = full_height // factor, full_width // factor
    picture = np.empty((height, width, 3) if color else (height, width), np.float32)
    step = max(1, _STRIP_PIXELS // max(1, full_width * factor))
    for top in range(0, height, step):
        rows = picture[top : top + step]
        strip = _values(pixels[top * factor : (top + len(rows)) * factor, : width * factor], color)
        if factor > 1:
            blocks = strip.reshape(len(rows), factor, width, factor, *strip.shape[2:])
            strip = blocks.sum(1).sum(2) / factor**2
        rows[:] = strip
    if filler:
        first = -(-filler // factor)
        picture[:first] = picture[(full_height - filler) // factor :] = np.nan
        picture[:, :first] = picture[:, (full_width - filler) // factor :] = np.nan
    return picture


def _values(pixels: Array, color: bool) -> Array:
    white = full_scale(pixels.dtype)
    samples = np.atleast_3d(np.ma.getdata(pixels))
    channels = samples.shape[2]
    weights = REC_601 if channels >= 3 else (1.0,)
    grey = np.zeros(samples.shape[:2])
    with np.errstate(invalid="ignore"):  # Infinities of both signs are masked like any other.
        for index, weight in enumerate(weights):
            grey += np.multiply(samples[..., index], weight, dtype=np.float64)
    if pixels.dtype.kind == "f":
        grey[~np.isfinite(samples).all(2)] = np.nan
    if np.ma.is_masked(pixels):
        grey[np.atleast_3d(np.ma.getmaskarray(pixels)).any(2)] = np.nan
    if channels in (2, 4):
        grey[samples[..., -1] < white] = np.nan
    if color:
        colors = np.divide(samples[..., : len(weights)], white, dtype=np.float64)
        return np.where(np.isnan(grey)[..., None], np.nan, colors)
    return grey / white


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
            f"{name} has negative values, so it is not luminance. Leave out --log, or the image."
        )
    positive = picture[picture > 0]
    floor = max(positive.min() / 2, np.finfo(np.float32).tiny) if positive.size else 1.0
    return np.log(np.maximum(picture, floor))


def stretch_contrast(picture: Array) -> Array:
    """Map the darkest pixel to 0 and the brightest to 1. A flat picture becomes 0."""
    visible = picture[~np.isnan(picture)]
    if not visible.size:
        return picture
    return (picture - visible.min()) / (np.ptp(visible) or 1)
