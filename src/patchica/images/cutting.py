"""Patches at distinct random positions of one image."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter

from patchica.common.arrays import Array
from patchica.common.settings import Sampling
from patchica.images.copies import digest_of
from patchica.images.preparing import (
    downscale_factor,
    has_color,
    into_float32,
    log_luminance,
    may_exceed_float32,
    stretch_contrast,
    suits_float32,
    to_picture,
)
from patchica.images.sources import ImageSource


@dataclass(frozen=True)
class ImageUse:
    """What one image gave. Height and width are those before downscaling."""

    name: str
    sha256: str
    height: int
    width: int
    downscale: int
    positions: int  # at which a patch fits without a masked pixel
    patches: int


@dataclass(frozen=True)
class ImageFindings:
    """What reading an image showed."""

    use: ImageUse
    flat: bool  # whether it has no contrast
    lacks_color: bool
    digest: bytes  # of the prepared picture, which is the same however the image was saved


def prepared_picture(source: ImageSource, pixels: Array, sampling: Sampling) -> Array:
    """The picture that patches are cut from, with NaN where it is masked."""
    factor = downscale_factor(sampling.downscale, *pixels.shape[:2])
    convert = partial(to_picture, pixels, factor, source.filler, sampling.color)
    picture = convert(dtype=np.float32)
    is_extreme = may_exceed_float32(pixels.dtype) and not suits_float32(picture)
    if is_extreme:
        picture = convert(dtype=np.float64)
    if sampling.log:
        picture = log_luminance(picture, source.name)
    if sampling.stretch:
        picture = stretch_contrast(picture)
    return into_float32(picture, source.name) if is_extreme else picture


def cut_patches(
    source: ImageSource, sampling: Sampling, index: int, share: int, part: slice
) -> tuple[Array, Array, ImageFindings]:
    """Choose `share` positions in the image of this `index`, and cut those that `part` selects.

    Returns the patches, the row and column of each one's top-left corner, and the findings.
    """
    pixels = source.pixels()
    height, width = pixels.shape[:2]
    picture = prepared_picture(source, pixels, sampling)

    # Grey patches crowd into a third of the dimensions, which would distort the whitening.
    lacks_color = sampling.color and not has_color(pixels)
    free = _free_corners(np.atleast_3d(picture)[..., 0], sampling.patch_size)
    if lacks_color:
        free[:] = False
    corners = np.flatnonzero(free)
    # The keys that start with 0 are for the choices that concern all the images.
    rng = np.random.default_rng(np.random.SeedSequence(sampling.seed, spawn_key=[1 + index]))
    chosen = rng.choice(corners, min(share, len(corners)), replace=False)
    rows, columns = np.divmod(chosen[part], max(1, free.shape[1]))
    patches = np.empty((0, math.prod(sampling.shape)), np.float32)
    if len(rows):
        patches = sliding_window_view(picture, sampling.shape)[rows, columns].reshape(len(rows), -1)

    factor = downscale_factor(sampling.downscale, height, width)
    use = ImageUse(
        name=source.name,
        sha256=source.sha256(pixels),
        height=height,
        width=width,
        downscale=factor,
        positions=len(corners),
        patches=len(chosen),
    )
    flat = bool(len(corners) and np.nanmin(picture) == np.nanmax(picture))
    findings = ImageFindings(use, flat, lacks_color, digest_of([picture]))
    return patches, np.column_stack([rows, columns]), findings


def _free_corners(picture: Array, size: int) -> Array:
    """For each top-left corner at which a patch fits, whether the patch has no masked pixel."""
    masked = np.isnan(picture)
    if masked.any():
        masked = maximum_filter(masked, size, origin=-(size // 2))
    rows, columns = (max(0, side - size + 1) for side in picture.shape)
    return ~masked[:rows, :columns]
