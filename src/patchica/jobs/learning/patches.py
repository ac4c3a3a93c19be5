"""The patches that a basis is fitted to: cut from images, or given by the user."""

import math
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from patchica.blocks.base import Backend, Blocks, TaskResult
from patchica.common.arrays import Array, group_sizes
from patchica.common.errors import InputError
from patchica.common.layouts import RGB_CHANNELS, Shape, spelt_size
from patchica.common.progress import Progress
from patchica.common.settings import MAX_PATCH_SIZE, MAX_PATCH_VALUES, Preparation, Reading
from patchica.ica.normalization import without_means
from patchica.images.appearance import full_scale
from patchica.images.composites import planes_of
from patchica.images.cutting import Cutting, ImageUse
from patchica.images.preparing import LARGEST_VALUE, SMALLEST_VALUE, is_missing
from patchica.images.sampling import cut_in_batches
from patchica.images.sources import ImageSet
from patchica.images.videos import require_real
from patchica.jobs.learning.settings import LearningSettings

_ONLY_FOR_IMAGES = ("scramble", *(each.name for each in (*fields(Preparation), *fields(Reading))))


@dataclass(frozen=True)
class Patches:
    blocks: Blocks  # a patch in each row, in random order
    shape: Shape
    inputs: list[ImageUse]
    remarks: list[str]  # as in `SampleInfo`
    white: int | None = None  # their full scale, if they are integers


def cut_blocks(
    images: ImageSet, cutting: Cutting, backend: Backend, progress: Progress, notes: list[str]
) -> Patches:
    """Adds to `notes` which images were left out."""
    if backend.remote:
        images = images.with_absolute_paths()
    blocks, sample = cut_in_batches(images, cutting, backend.build, backend.workers, progress)
    notes += sample.left_out
    return Patches(blocks, cutting.shape, sample.images, sample.remarks)


def stacked_cutting(images: ImageSet, settings: LearningSettings, notes: list[str]) -> Cutting:
    """With as many channels as the first image has."""
    if not settings.is_stacked:
        return Cutting.of(settings)
    first, side = images.sources[0], settings.patch_size
    channels = len(planes_of(first.pixels())) * (RGB_CHANNELS if settings.color else 1)
    shape = (side, side, channels) if channels > 1 else (side, side)
    if math.prod(shape) > MAX_PATCH_VALUES:
        raise InputError(
            f"A patch of {first.name} would have {spelt_size(shape)} values, and the limit is "
            f"{MAX_PATCH_VALUES:,}. Use a smaller `patch_size`, or fewer channels or frames."
        )
    if settings.channels and channels == settings.frames:
        notes.append(
            f"`channels=True` finds only one in {first.name}. Channels in files of their own must "
            "first be merged into one."
        )
    return Cutting.of(settings, shape=shape, shaped_by=first.name)


class _SettingsOfGiven(LearningSettings):
    fixed = frozenset({"patch_size"})


@dataclass(frozen=True)
class GivenPatches:
    """Patches that are used as they are, in their own units."""

    array: Array  # (n, *shape), which may be a memory map
    settings: LearningSettings  # as they describe these patches
    has_levels: bool  # whether the user calls them channels, each with a level of its own

    @classmethod
    def of(cls, patches: ArrayLike, settings: LearningSettings) -> Self:
        for name in _ONLY_FOR_IMAGES:
            if getattr(settings, name) != getattr(LearningSettings, name):
                raise InputError(f"`{name}` is for `images`, and given `patches` stay as they are.")
        array = patches if isinstance(patches, np.ndarray) else np.asarray(patches)
        require_real(array, "`patches`")
        shape = _patch_shape(array.shape, settings)
        if settings.patch_size not in (LearningSettings.patch_size, max(shape[:2])):
            raise InputError(
                f"`patches` holds patches of {spelt_size(shape)}. Leave out `patch_size`."
            )
        plain_channels = settings.frames * (RGB_CHANNELS if settings.color else 1)
        described = settings.only(
            _SettingsOfGiven,
            patches=len(array),
            patch_size=max(shape[:2]),
            downscale=1,
            channels=math.prod(shape[2:]) != plain_channels,
        )
        return cls(array.reshape(len(array), *shape), described, settings.channels)

    @property
    def shape(self) -> Shape:
        return self.array.shape[1:]

    def stored(self, backend: Backend, notes: list[str]) -> Patches:
        """Adds to `notes` how many were left out."""
        count, array = len(self.array), self.array
        order = np.random.default_rng([self.settings.seed, count]).permutation(count)
        groups = np.split(order, np.cumsum(group_sizes(count, math.prod(self.shape)))[:-1])
        tasks = [partial(_usable_rows, array, rows) for rows in groups]
        blocks, _ = backend.build(tasks, lambda _: None)
        if not blocks.rows:
            raise InputError("Every patch holds a masked, NaN or infinite value.")
        if blocks.rows < count:
            notes.append(
                f"{count - blocks.rows:,} of {count:,} patches hold a masked, NaN or infinite "
                "value, and were left out."
            )
        white = full_scale(array.dtype) if array.dtype.kind in "iu" else None
        return Patches(blocks, self.shape, [], [], white)


def _patch_shape(stack: Shape, settings: LearningSettings) -> Shape:
    """Flat rows are squares, as `sample_patches` gives them."""
    shape, per_frame = stack[1:], RGB_CHANNELS if settings.color else 1
    channels = settings.frames * per_frame
    if len(shape) == 1:
        side = math.isqrt(shape[0] // channels)
        if side * side * channels == shape[0]:
            shape = (side, side, channels) if channels > 1 else (side, side)
    if len(shape) not in (2, 3) or 0 in stack:
        raise InputError(
            f"`patches` has shape {stack}. Reshape it to (n, h, w) or (n, h, w, c), with any "
            "frames and channels in the last axis."
        )
    if not 2 <= max(shape[:2]) <= MAX_PATCH_SIZE or math.prod(shape) > MAX_PATCH_VALUES:
        raise InputError(
            f"`patches` has shape {stack}, and a patch has 2 to {MAX_PATCH_SIZE} pixels along its "
            f"longer side and at most {MAX_PATCH_VALUES:,} values. For other data, use "
            "`patchica.ICA`."
        )
    found = math.prod(shape[2:])
    if found % channels or (settings.color and found != channels):
        raise InputError(
            f"`patches` has {found} channels, which `color` and `frames` do not describe. Leave "
            "them out."
        )
    return shape


def _usable_rows(array: Array, rows: Array) -> TaskResult:
    taken = array[rows].reshape(len(rows), -1)
    values = np.asarray(np.ma.getdata(taken))
    missing = np.ma.getmaskarray(taken) | (values.dtype.kind == "f" and is_missing(values))
    values = values[~missing.any(1)]
    if not np.can_cast(values.dtype, np.float32):  # An offset would use up float32's digits.
        values = without_means(values.astype(np.float64))
    size = float(np.abs(values, dtype=float).max(initial=0))
    if size and not SMALLEST_VALUE < size < LARGEST_VALUE:
        raise InputError(f"`patches` has values of {size:.0e}, beyond float32. Rescale them.")
    return [values.astype(np.float32)], None
