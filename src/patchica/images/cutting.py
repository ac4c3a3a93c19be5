"""Patches at distinct random positions of one image."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.layouts import Shape
from patchica.common.settings import Picturing, Sampling, Scrambling, Seeding, Stacking
from patchica.images.composites import planes_of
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
from patchica.images.scrambling import scrambled
from patchica.images.sources import ImageSource


@dataclass(frozen=True, kw_only=True)
class Cutting(Scrambling, Stacking, Picturing, Seeding):
    """All that decides which patches are cut. What a job has no option for keeps its default."""

    shape: Shape  # of a patch: (h, w), or (h, w, c) with all channels of all frames
    patches: int
    fixed: frozenset[str] = frozenset()
    shaped_by: str = "the basis"  # what a message blames for the number of channels

    @classmethod
    def of(cls, settings: Sampling, **changes: Any) -> Self:
        return settings.only(cls, **{"shape": settings.shape, "fixed": settings.fixed} | changes)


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


def prepared_picture(source: ImageSource, pixels: Array, settings: Picturing) -> Array:
    """The picture that patches are cut from, with NaN in all channels where it is masked."""
    planes = planes_of(pixels)
    factor = downscale_factor(settings.downscale, *planes[0].shape[:2])

    def convert(dtype: type) -> Array:
        parts = [to_picture(each, factor, source.filler, settings.color, dtype) for each in planes]
        if len(parts) == 1:
            return parts[0]
        stacked = np.dstack(parts)
        stacked[np.isnan(stacked).any(2)] = np.nan
        return stacked

    picture = convert(np.float32)
    is_extreme = may_exceed_float32(pixels.dtype) and not suits_float32(picture)
    if is_extreme:
        picture = convert(np.float64)
    if settings.log:
        picture = log_luminance(picture, source.name)
    if settings.stretch:
        picture = stretch_contrast(picture)
    return into_float32(picture, source.name) if is_extreme else picture


def fitted_picture(source: ImageSource, pixels: Array, cutting: Cutting) -> Array:
    """The prepared picture, with the channel axis that a patch has."""
    picture = prepared_picture(source, pixels, cutting)
    found, wanted = (math.prod(shape[2:]) for shape in (picture.shape, cutting.shape))
    if found != wanted:
        raise InputError(
            f"The images differ in their channels: {source.name} has {found // cutting.frames}, "
            f"and {cutting.shaped_by} has {wanted // cutting.frames}. Use images with the same "
            "channels."
        )
    return picture.reshape(picture.shape[:2] + cutting.shape[2:])


def cut_patches(
    source: ImageSource, cutting: Cutting, index: int, share: int, part: slice
) -> tuple[Array, Array, ImageFindings]:
    """Choose `share` positions in the image of this `index`, and cut those that `part` selects.

    Returns the patches, the row and column of each one's top-left corner, and the findings.
    """
    pixels = source.pixels()
    planes = planes_of(pixels)
    height, width = planes[0].shape[:2]
    picture = fitted_picture(source, pixels, cutting)

    # Grey patches crowd into a third of the dimensions, which would distort the whitening.
    lacks_color = cutting.color and not any(map(has_color, planes))
    free = free_corners(picture, cutting.shape)
    if lacks_color:
        free[:] = False
    corners = np.flatnonzero(free)
    # The keys that start with 0 are for the choices that concern all the images.
    rng = np.random.default_rng(np.random.SeedSequence(cutting.seed, spawn_key=[1 + index]))
    chosen = rng.choice(corners, min(share, len(corners)), replace=False)
    rows, columns = np.divmod(chosen[part], max(1, free.shape[1]))
    patches = np.empty((0, math.prod(cutting.shape)), np.float32)
    if len(rows):
        shown = scrambled(picture, rng) if cutting.scramble else picture
        patches = sliding_window_view(shown, cutting.shape)[rows, columns].reshape(len(rows), -1)

    factor = downscale_factor(cutting.downscale, height, width)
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


def free_corners(picture: Array, shape: Shape) -> Array:
    """For each top-left corner at which a patch fits, whether the patch has no masked pixel."""
    masked, sides = np.isnan(np.atleast_3d(picture)[..., 0]), shape[:2]
    if masked.any():
        masked = maximum_filter(masked, sides, origin=[-(side // 2) for side in sides])
    rows, columns = np.maximum(np.subtract(masked.shape, sides) + 1, 0)
    return ~masked[:rows, :columns]
