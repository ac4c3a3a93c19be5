"""Images that are made of several planes: the channels of a frame, or the frames of a clip.

Their pixels are one array of shape (planes, H, W, C), in which each plane is an ordinary image.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.layouts import in_standard_order, spelt_size
from patchica.images.appearance import full_scale
from patchica.images.formats.stored import CHANNELS_WITH_ALPHA
from patchica.images.reading import FilePage
from patchica.images.stacks import StackPage

Page = FilePage | StackPage
Frame = list[Page]  # the pages that hold the channels of one moment

_COMPOSITE_AXES = 4


def planes_of(pixels: Array) -> Sequence[Array]:
    """An ordinary image is its own single plane."""
    return list(pixels) if pixels.ndim == _COMPOSITE_AXES else [pixels]


def stacked_planes(planes: Sequence[Array], name: str) -> Array:
    kinds = dict.fromkeys(f"{spelt_size(each.shape)} of {each.dtype}" for each in planes)
    if len(kinds) > 1:
        raise InputError(
            f"The pages of {name} cannot form one patch, as they differ: {' and '.join(kinds)}. "
            "Use pages of one size and type."
        )
    stacked = np.ma.stack(planes) if any(map(np.ma.is_masked, planes)) else np.stack(planes)
    return stacked.reshape(*stacked.shape[:3], -1)


def single_channels(pixels: Array) -> list[Array]:
    return [pixels] if pixels.ndim == 2 else list(np.moveaxis(pixels, 2, 0))


class RecentPages(threading.local):
    """Keeps each thread's last clip. The next one overlaps it, and a decoder cannot step back."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Path, Page], Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecentPages, ()  # A cluster's worker gets an empty one.

    def read(self, path: Path, frames: list[Frame]) -> list[list[Array]]:
        keys = [(path, page) for frame in frames for page in frame]
        self._kept = {key: self._kept[key] for key in keys if key in self._kept}
        for key in keys:
            if key not in self._kept:
                self._kept[key] = key[1].pixels(path)
        return [[self._kept[path, page] for page in frame] for frame in frames]


@dataclass(frozen=True)
class CompositePage:
    """Pages of a file that form one image."""

    frames: list[Frame]
    splits_channels: bool  # whether each channel is a plane, and not each page
    recent: RecentPages = field(repr=False, compare=False)
    page_axes: str | None = None  # of its only frame's grey pages, if taken as one array

    def pixels(self, path: Path) -> Array:
        if self.page_axes:
            array = stacked_planes(self.recent.read(path, self.frames)[0], str(path))[..., 0]
            return stacked_planes(
                single_channels(in_standard_order(array, self.page_axes)), str(path)
            )
        planes = []
        may_have_alpha = isinstance(self.frames[0][0], FilePage)  # A bare array declares none.
        for pages in self.recent.read(path, self.frames):
            planes += _channels(pages, may_have_alpha) if self.splits_channels else pages
        return stacked_planes(planes, str(path))


def _channels(pages: list[Array], may_have_alpha: bool) -> list[Array]:
    """Programs write a second view or a fourth stain as alpha, so only a clean cut is a mask."""
    channels, alpha = [], None
    for page in pages:
        own = single_channels(page)
        if may_have_alpha and len(own) in CHANNELS_WITH_ALPHA:
            alpha = own.pop()  # The bands of a grey image each bring the same one.
        channels += own
    if alpha is None:
        return channels
    opaque = np.ma.getdata(alpha) == full_scale(alpha.dtype)
    if opaque.any() and np.all(opaque | (alpha == 0)):
        return [np.ma.masked_where(~opaque, channel, copy=False) for channel in channels]
    return [*channels, alpha]
