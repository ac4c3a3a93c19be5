"""Seeded sampling of distinct patch positions from a collection of images."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, Unpack

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_whole, some_names, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Downscale, ReadingOptions, Sampling
from patchica.images.copies import Copies
from patchica.images.cutting import ImageUse, Survey
from patchica.images.dealing import Batch, fair_shares, first_shares, plan_batches
from patchica.images.sources import Gathering, Images, gather_sources

# Copies in other formats mostly keep the names, such as imk00152.tif.
_VAN_HATEREN = re.compile(r"\.im[lc]$|\bimk\d{5}", re.IGNORECASE)

Held = TypeVar("Held")
Hold = Callable[[Sequence[Batch], Callable[[float], None]], tuple[Held, list[dict[int, Survey]]]]
"""Runs the batches, tells the share that is done, and returns their patches and surveys."""


@dataclass(frozen=True)
class Account:
    """Where the patches came from, and what the user should know of them."""

    images: list[ImageUse]
    notes: list[str]
    indices: list[int]  # of the `images` among those gathered, as copies are left out


@dataclass(frozen=True)
class Sample(Account):
    """Patches in memory, in random order."""

    patches: Array
    origins: Array  # (patches, 3): the image among those gathered, and the corner's row and column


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
    **reading: Unpack[ReadingOptions],
) -> Array:
    """Cut square patches at distinct random positions.

    Images contribute equally, up to the positions that they have. If they have fewer than `count`
    in all, every position is used and a `DataWarning` says so. Identical images count once.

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
    reading : key and axes, for array files, and skip_damaged

    Returns
    -------
    float32 array of shape (count, size * size), rows in random order. Integer full scale is 1.
    An image whose offset would leave float32 few digits for its detail is shifted to start at 0.
    """
    for name, value, minimum in (("size", size, 1), ("count", count, 1), ("seed", seed, 0)):
        require_whole(name, value, minimum)
    sampling = Sampling(size, count, seed, downscale, log, stretch, color, **reading)
    sample = draw_sample(gather_sources(images, sampling), sampling)
    warn_about(sample.notes)
    return sample.patches


def draw_sample(images: Gathering, sampling: Sampling, progress: Progress = silent) -> Sample:
    (patches, origins), account = deal_patches(images, sampling, _hold_here, 1, progress)
    rng = np.random.default_rng(np.random.SeedSequence(sampling.seed, spawn_key=[0, 0]))
    order = rng.permutation(sum(map(len, patches)))
    places = _mixed(origins, order)
    places[:, 0] = np.take(account.indices, places[:, 0])
    return Sample(account.images, account.notes, account.indices, _mixed(patches, order), places)


def deal_patches(
    images: Gathering, sampling: Sampling, hold: Hold[Held], hands: int, progress: Progress
) -> tuple[Held, Account]:
    """Have the patches cut and held, with only a few images in memory at a time."""
    indices = list(range(len(images.sources)))
    shares, notes = first_shares(len(indices), sampling), list(images.notes)
    while True:
        progress("Reading images", 0.0)
        sources = [images.sources[index] for index in indices]
        batches = plan_batches(sources, shares, sampling, hands)
        held, found = hold(batches, lambda done: progress("Reading images", done))
        by_index = {index: survey for each in found for index, survey in each.items()}
        surveys = [by_index[index] for index in range(len(shares))]
        if all(survey.lacks_color for survey in surveys):
            raise InputError("All the images are grey. Leave out --color.")
        kept, copies = _distinct(surveys)
        indices, surveys = [indices[i] for i in kept], [surveys[i] for i in kept]
        notes += copies.notes
        fair = fair_shares(np.array([survey.use.positions for survey in surveys]), sampling)
        if not fair.any():
            raise _nothing_to_cut([survey.use for survey in surveys], sampling.patch_size)
        if np.array_equal(fair, shares):
            notes += _notes(surveys, sampling)
            return held, Account([survey.use for survey in surveys], notes, indices)
        shares = fair
        del held


def _distinct(surveys: list[Survey]) -> tuple[list[int], Copies]:
    """Images of a single patch are observations, and how often each occurs is data."""
    copies = Copies()
    kept = [
        index
        for index, survey in enumerate(surveys)
        if survey.use.positions <= 1 or copies.is_new(survey.use.name, survey.digest)
    ]
    return kept, copies


def _hold_here(
    batches: Sequence[Batch], advance: Callable[[float], None]
) -> tuple[tuple[list[Array], list[Array]], list[dict[int, Survey]]]:
    patches, origins, surveys = [], [], []
    for batch in batches:
        own_patches, own_origins, own_surveys = batch.cut()
        patches += own_patches
        origins += own_origins
        surveys.append(own_surveys)
        advance(len(surveys) / len(batches))
    return (patches, origins), surveys


def _mixed(groups: list[Array], order: Array) -> Array:
    whole = np.empty((len(order), groups[0].shape[1]), groups[0].dtype)
    ends = np.cumsum([len(group) for group in groups])
    for rows, group in zip(np.split(order, ends[:-1]), groups, strict=True):
        whole[rows] = group
    return whole


def _nothing_to_cut(uses: list[ImageUse], size: int) -> InputError:
    largest = max(uses, key=lambda use: min(use.height, use.width) // use.downscale)
    width, height = largest.width // largest.downscale, largest.height // largest.downscale
    if min(width, height) >= size:
        return InputError(
            f"Every {size}×{size} patch holds transparent or NaN pixels, in {largest.name} for "
            "one. Use images with opaque areas. If its alpha is a band of data, save it as a TIFF "
            "with photometric minisblack."
        )
    downscaled = " after --downscale" if largest.downscale > 1 else ""
    return InputError(
        f"The images are smaller than a {size}×{size} patch: the largest, {largest.name}, is "
        f"{width}×{height}{downscaled}. Use larger images or a smaller --patch-size."
    )


def _notes(surveys: list[Survey], sampling: Sampling) -> list[str]:
    remarks = {
        "No patch fits into the visible part of": [
            each.use.name for each in surveys if not (each.use.positions or each.lacks_color)
        ],
        "--color leaves out the grey": [each.use.name for each in surveys if each.lacks_color],
        "There is no contrast in": [each.use.name for each in surveys if each.flat],
        "Pass --log for van Hateren's images, whose values are linear in light:": [
            each.use.name
            for each in surveys
            if _VAN_HATEREN.search(each.use.name) and not sampling.log
        ],
    }
    notes = [f"{remark} {some_names(names)}." for remark, names in remarks.items() if names]
    found = sum(each.use.patches for each in surveys)
    if found < sampling.patches:
        notes.append(
            f"The images have only {found:,} patch positions, fewer than the "
            f"{sampling.patches:,} asked for. All of them are used."
        )
    return notes
