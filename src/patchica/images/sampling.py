"""Seeded sampling of distinct patch positions from a collection of images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter

from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_whole, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Downscale, Sampling
from patchica.common.threads import map_in_order
from patchica.images.preparing import (
    downscale_factor,
    has_color,
    log_luminance,
    stretch_contrast,
    to_picture,
)
from patchica.images.sources import Images, Source, gather_sources


@dataclass(frozen=True)
class ImageUse:
    """What one image gave. Height and width are those before downscaling."""

    name: str
    sha256: str
    height: int
    width: int
    downscale: int
    positions: int
    patches: int


@dataclass(frozen=True)
class Sample:
    """Patches in random order, where they came from, and what the user should know of them."""

    patches: Array
    origins: Array  # (patches, 3): the index of the image, and the row and column of the corner
    images: list[ImageUse]
    notes: list[str]


@dataclass(frozen=True)
class _Cut:
    patches: Array
    corners: Array
    use: ImageUse
    flat: bool
    lacks_color: bool
    more_pages: bool


def sample_patches(
    images: Images,
    size: int = 12,
    count: int = 200_000,
    seed: int = 0,
    *,
    downscale: Downscale = 1,
    log: bool = False,
    stretch: bool = False,
    color: bool = False,
) -> Array:
    """Cut square patches at distinct random positions.

    Images contribute equally, up to the positions that they have. If they have fewer than `count`
    in all, every position is used and a `DataWarning` says so.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    size : the side of a patch in pixels
    count : how many patches
    seed : the same seed and images give the same patches
    downscale : first average blocks of this side; "auto" leaves at most two megapixels an image
    log : take the logarithm of the luminance, for linear images
    stretch : map each image's range to 0..1
    color : keep RGB, so that a row is a flattened (size, size, 3); grey images are left out

    Returns
    -------
    float32 array of shape (count, size * size), rows in random order. Integer full scale is 1.
    """
    for name, value, minimum in (("size", size, 1), ("count", count, 1), ("seed", seed, 0)):
        require_whole(name, value, minimum)
    sampling = Sampling(size, count, seed, downscale, log, stretch, color)
    sample = draw_sample(gather_sources(images), sampling)
    warn_about(sample.notes)
    return sample.patches


def draw_sample(
    sources: Sequence[Source], sampling: Sampling, progress: Progress = silent
) -> Sample:
    """Cut the patches, with only a few images in memory at a time."""
    mixing_seed, *image_seeds = np.random.SeedSequence(sampling.seed).spawn(1 + len(sources))
    rng = np.random.default_rng(mixing_seed)
    priority = rng.permutation(len(sources))

    # An image's positions are known only once it is read, as masks take some away. So start as
    # if each had enough, and cut again only where that changes the share.
    def cut(index: int) -> _Cut:
        return _cut(sources[index], sampling, shares[index], image_seeds[index])

    shares = _equal_shares(sampling.patches, np.full(len(sources), sampling.patches), priority)
    cuts = []
    for result in map_in_order(cut, range(len(sources))):
        cuts.append(result)
        progress("Reading images", len(cuts) / len(sources))
    shares = _equal_shares(sampling.patches, np.array([c.use.positions for c in cuts]), priority)
    changed = [index for index, share in enumerate(shares) if share != cuts[index].use.patches]
    for index, result in zip(changed, map_in_order(cut, changed), strict=True):
        cuts[index] = result

    if all(c.lacks_color for c in cuts):
        raise InputError("All the images are grey. Leave out --color.")
    if not shares.any():
        raise _nothing_to_cut([c.use for c in cuts], sampling.patch_size)
    patches = np.empty((shares.sum(), math.prod(sampling.shape)), np.float32)
    places = np.split(rng.permutation(len(patches)), np.cumsum(shares)[:-1])
    origins = np.empty((len(patches), 3), np.int32)
    for index, (rows, result) in enumerate(zip(places, cuts, strict=True)):
        patches[rows], origins[rows, 0], origins[rows, 1:] = result.patches, index, result.corners
    return Sample(patches, origins, [c.use for c in cuts], _notes(cuts, sampling))


def _equal_shares(count: int, capacities: Array, priority: Array) -> Array:
    """Split `count` evenly within `capacities`; `priority` decides who gets the odd ones."""
    shares = np.zeros(len(capacities), np.int64)
    for served, index in enumerate(np.lexsort((priority, capacities))):
        shares[index] = min(capacities[index], count // (len(capacities) - served))
        count -= shares[index]
    return shares


def prepared_picture(source: Source, sampling: Sampling) -> Array:
    """The picture that patches are cut from, with NaN where it is masked."""
    return _prepare(source, source.pixels(), sampling)


def _prepare(source: Source, pixels: Array, sampling: Sampling) -> Array:
    factor = downscale_factor(sampling.downscale, *pixels.shape[:2])
    picture = to_picture(pixels, factor, source.filler, sampling.color)
    if sampling.log:
        picture = log_luminance(picture, source.name)
    return stretch_contrast(picture) if sampling.stretch else picture


def _cut(source: Source, sampling: Sampling, share: int, seed: np.random.SeedSequence) -> _Cut:
    pixels = source.pixels()
    height, width = pixels.shape[:2]
    factor = downscale_factor(sampling.downscale, height, width)
    picture = _prepare(source, pixels, sampling)

    size = sampling.patch_size
    # Grey patches crowd into a third of the dimensions, which would distort the whitening.
    lacks_color = sampling.color and not has_color(pixels)
    free = _free_corners(np.atleast_3d(picture)[..., 0], size) & (not lacks_color)
    corners = np.flatnonzero(free)
    chosen = np.random.default_rng(seed).choice(corners, min(share, len(corners)), replace=False)
    places = np.divmod(chosen, max(1, free.shape[1]))
    patches = np.empty((0, math.prod(sampling.shape)), np.float32)
    if len(chosen):
        patches = sliding_window_view(picture, sampling.shape)[places].reshape(len(chosen), -1)
    return _Cut(
        patches,
        np.column_stack(places),
        ImageUse(source.name, source.sha256(), height, width, factor, len(corners), len(chosen)),
        flat=bool(len(corners) and np.nanmin(picture) == np.nanmax(picture)),
        lacks_color=lacks_color,
        more_pages=source.has_more_pages(),
    )


def _free_corners(picture: Array, size: int) -> Array:
    """For each top-left corner at which a patch fits, whether the patch has no masked pixel."""
    masked = np.isnan(picture)
    if masked.any():
        masked = maximum_filter(masked, size, origin=-(size // 2))
    rows, columns = (max(0, side - size + 1) for side in picture.shape)
    return ~masked[:rows, :columns]


def _nothing_to_cut(uses: list[ImageUse], size: int) -> InputError:
    largest = max(uses, key=lambda use: min(use.height, use.width) // use.downscale)
    width, height = largest.width // largest.downscale, largest.height // largest.downscale
    if min(width, height) >= size:
        return InputError(
            f"Every {size}×{size} patch holds transparent or NaN pixels, in {largest.name} for "
            "one. Use images with opaque areas."
        )
    downscaled = " after --downscale" if largest.downscale > 1 else ""
    return InputError(
        f"The images are smaller than a {size}×{size} patch: the largest, {largest.name}, is "
        f"{width}×{height}{downscaled}. Use larger images or a smaller --patch-size."
    )


def _notes(cuts: list[_Cut], sampling: Sampling) -> list[str]:
    remarks = {
        "No patch fits into the visible part of": [
            c for c in cuts if not (c.use.positions or c.lacks_color)
        ],
        "--color leaves out the grey": [c for c in cuts if c.lacks_color],
        "There is no contrast in": [c for c in cuts if c.flat],
        "Only the first page is used of": [c for c in cuts if c.more_pages],
    }
    notes = [f"{remark} {_some_names(which)}." for remark, which in remarks.items() if which]
    found = sum(c.use.patches for c in cuts)
    if found < sampling.patches:
        notes.append(
            f"The images have only {found:,} patch positions, fewer than the "
            f"{sampling.patches:,} asked for. All of them are used."
        )
    return notes


def _some_names(cuts: list[_Cut], most: int = 5) -> str:
    names = ", ".join(c.use.name for c in cuts[:most])
    return f"{names} and {len(cuts) - most} more" if len(cuts) > most else names
