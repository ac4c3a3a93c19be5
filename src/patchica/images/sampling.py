"""Seeded sampling of distinct patch positions from a collection of images."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, TypeVar

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import (
    InputError,
    collected_notes,
    require_whole,
    some_names,
    warn_about,
)
from patchica.common.layouts import RGB_CHANNELS, spelt_size
from patchica.common.options import about
from patchica.common.progress import Progress, silent
from patchica.common.settings import (
    Downscale,
    PatchSizes,
    Picturing,
    Reading,
    Scrambling,
    Seeding,
)
from patchica.common.signatures import takes
from patchica.images.batches import Batch, fair_shares, first_shares, plan_batches
from patchica.images.copies import Copies
from patchica.images.cutting import Cutting, ImageFindings, ImageUse
from patchica.images.sources import ImageInput, ImageSet, gather_sources

# Copies in other formats mostly keep the names, such as imk00152.tif.
_VAN_HATEREN = re.compile(r"\.im[lc]$|\bimk\d{5}", re.IGNORECASE)

Patches = TypeVar("Patches")  # however they are stored: in lists, on disk or on a cluster
BatchRunner = Callable[
    [Sequence[Batch], Callable[[float], None]], tuple[Patches, list[dict[int, ImageFindings]]]
]
"""Runs the batches, reports the share that is done, and returns their patches and findings."""


@dataclass(frozen=True)
class SampleInfo:
    """Where the patches came from, and what the user should know of them."""

    images: list[ImageUse]
    indices: list[int]  # of the `images` among those gathered, as copies are left out
    left_out: list[str]  # notes on the images that gave no patches
    remarks: list[str]  # on the patches; an error about too few or flat ones would repeat them

    @property
    def notes(self) -> list[str]:
        return [*self.left_out, *self.remarks]


@dataclass(frozen=True)
class Sample(SampleInfo):
    """Patches in memory, in random order."""

    patches: Array
    origins: Array  # (patches, 3): the image among those gathered, and the corner's row and column


@dataclass(frozen=True)
class _Arguments(Scrambling, Picturing, Reading, ImageInput):
    size: Annotated[int, about(PatchSizes, "patch_size")] = PatchSizes.patch_size
    count: Annotated[int, about(PatchSizes, "patches")] = PatchSizes.patches
    seed: Annotated[int, about(Seeding, "seed")] = Seeding.seed
    _: KW_ONLY
    downscale: Downscale = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`size`", self.size, 1)
        require_whole("`count`", self.count, 1)


@takes(_Arguments)
def sample_patches(arguments: _Arguments) -> Array:
    """Cut square patches at distinct random positions.

    Images contribute equally, up to the positions that they have. If they have fewer than `count`
    in all, every position is used and a `DataWarning` says so. Identical images count once.

    Returns
    -------
    ndarray of shape (count, size * size)
        In float32 and in random order. With `color`, a row is a flattened (size, size, 3). Integer
        full scale is 1. An image whose offset would leave float32 few digits for its detail is
        shifted to start at 0.

    Examples
    --------
    >>> import patchica
    >>> patchica.sample_patches(patchica.sample_photographs(), size=8, count=1000).shape
    (1000, 64)
    """
    size = arguments.size
    cutting = arguments.only(
        Cutting,
        shape=(size, size, RGB_CHANNELS) if arguments.color else (size, size),
        patches=arguments.count,
        fixed=frozenset({"patch_size"}),  # Here it is called `size`.
    )
    return cut_for_user(gather_sources(arguments.images, arguments), cutting)


def cut_for_user(images: ImageSet, cutting: Cutting) -> Array:
    """Only the patches, with all notes as warnings."""
    with collected_notes(images.notes) as notes:
        sample = draw_sample(images, cutting)
    warn_about([*notes, *sample.notes])
    return sample.patches


def draw_sample(images: ImageSet, cutting: Cutting, progress: Progress = silent) -> Sample:
    """Cut the patches into memory, and shuffle them across their groups."""
    (patches, origins), info = cut_in_batches(images, cutting, _run_in_memory, 1, progress)
    # The key gives a stream of its own, apart from those of the images and of the groups.
    rng = np.random.default_rng(np.random.SeedSequence(cutting.seed, spawn_key=[0, 0]))
    order = rng.permutation(sum(map(len, patches)))
    places = _mixed(origins, order)
    places[:, 0] = np.take(info.indices, places[:, 0])
    return Sample(**vars(info), patches=_mixed(patches, order), origins=places)


def cut_in_batches(
    images: ImageSet,
    cutting: Cutting,
    run_batches: BatchRunner[Patches],
    workers: int,
    progress: Progress,
) -> tuple[Patches, SampleInfo]:
    """Have the patches cut and stored, with only a few images in memory at a time.

    Reading may show that an image is a copy, or has fewer positions than its share. The shares are
    then set anew, and all is cut again.
    """
    indices = list(range(len(images.sources)))
    shares = first_shares(len(indices), cutting)
    notes = []
    while True:
        progress("Reading images", 0.0)
        sources = [images.sources[index] for index in indices]
        batches = plan_batches(sources, shares, cutting, workers)
        patches, by_batch = run_batches(batches, lambda done: progress("Reading images", done))
        by_image = {index: found for batch in by_batch for index, found in batch.items()}
        findings = [by_image[index] for index in range(len(shares))]
        if all(each.lacks_color for each in findings):
            raise _all_grey(cutting)
        kept, copies = _without_copies(findings)
        indices = [indices[place] for place in kept]
        findings = [findings[place] for place in kept]
        notes += copies.notes
        uses = [each.use for each in findings]
        fair = fair_shares(np.array([use.positions for use in uses]), cutting)
        if not fair.any():
            with collected_notes([*notes, *_grey_notes(findings, cutting)]):
                raise _nothing_to_cut(findings, cutting)
        if np.array_equal(fair, shares):
            left_out = [*notes, *_left_out(findings, cutting)]
            return patches, SampleInfo(uses, indices, left_out, _remarks(findings, cutting))
        shares = fair
        del patches  # before the next round needs the memory


def _without_copies(findings: list[ImageFindings]) -> tuple[list[int], Copies]:
    """Images of a single patch all stay: they are observations, and their frequency is data."""
    copies = Copies()
    kept = [
        index
        for index, each in enumerate(findings)
        if each.use.positions <= 1 or copies.is_new(each.use.name, each.digest)
    ]
    return kept, copies


def _run_in_memory(
    batches: Sequence[Batch], advance: Callable[[float], None]
) -> tuple[tuple[list[Array], list[Array]], list[dict[int, ImageFindings]]]:
    patches, origins, findings = [], [], []
    for batch in batches:
        own_patches, own_origins, own_findings = batch.cut()
        patches += own_patches
        origins += own_origins
        findings.append(own_findings)
        advance(len(findings) / len(batches))
    return (patches, origins), findings


def _mixed(groups: list[Array], order: Array) -> Array:
    """All the groups in one matrix, with their n-th row at `order[n]`."""
    whole = np.empty((len(order), groups[0].shape[1]), groups[0].dtype)
    ends = np.cumsum([len(group) for group in groups])
    for rows, group in zip(np.split(order, ends[:-1]), groups, strict=True):
        whole[rows] = group
    return whole


def _all_grey(cutting: Cutting) -> InputError:
    if "color" in cutting.fixed:
        return InputError("All the images are grey, and the basis is in colour. Use colour images.")
    return InputError("All the images are grey. Leave out `color=True`.")


def _nothing_to_cut(findings: list[ImageFindings], cutting: Cutting) -> InputError:
    size = spelt_size(cutting.shape[:2])
    uses = [each.use for each in findings if not each.lacks_color]
    largest = max(uses, key=lambda use: min(use.height, use.width) // use.downscale)
    width, height = largest.width // largest.downscale, largest.height // largest.downscale
    if height >= cutting.shape[0] and width >= cutting.shape[1]:
        return InputError(
            f"Every {size} patch holds transparent or NaN pixels, in {largest.name} for "
            "one. Use images with opaque areas. If its alpha is a band of data, save it as a TIFF "
            "with photometric minisblack."
        )
    smaller = "" if "patch_size" in cutting.fixed else " or a smaller `patch_size`"
    downscaled = " after `downscale`" if largest.downscale > 1 else ""
    return InputError(
        f"The images are smaller than a {size} patch: the largest, {largest.name}, is "
        f"{width}×{height}{downscaled}. Use larger images{smaller}."
    )


def _left_out(findings: list[ImageFindings], cutting: Cutting) -> list[str]:
    hidden = [each.use.name for each in findings if not (each.use.positions or each.lacks_color)]
    return [
        *_naming("No patch fits into the visible part of", hidden),
        *_grey_notes(findings, cutting),
    ]


def _grey_notes(findings: list[ImageFindings], cutting: Cutting) -> list[str]:
    grey = [each.use.name for each in findings if each.lacks_color]
    cause = "A basis in colour" if "color" in cutting.fixed else "`color=True`"
    return _naming(f"{cause} leaves out the grey", grey)


def _naming(remark: str, names: list[str]) -> list[str]:
    return [f"{remark} {some_names(names)}."] if names else []


def _remarks(findings: list[ImageFindings], cutting: Cutting) -> list[str]:
    notes = _naming("There is no contrast in", [each.use.name for each in findings if each.flat])
    if not (cutting.log or "log" in cutting.fixed):
        notes += _naming(
            "Pass `log=True` for van Hateren's images, whose values are linear in light:",
            [each.use.name for each in findings if _VAN_HATEREN.search(each.use.name)],
        )
    found = sum(each.use.patches for each in findings)
    if found < cutting.patches:
        notes.append(
            f"The images have only {found:,} patch positions, fewer than the "
            f"{cutting.patches:,} asked for. All of them are used."
        )
    return notes
