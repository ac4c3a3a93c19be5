"""Which channels of an image make a picture, and which of its pixels are missing."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array
from patchica.common.layouts import RGB_CHANNELS
from patchica.images.formats.quantities import Quantity
from patchica.images.formats.stored import CHANNELS_WITH_ALPHA, StoredImage, row_blocks
from patchica.images.preparing import is_missing


class Page(NamedTuple):
    samples: Array  # (H, W, C)
    masked: Array | None = None  # It broadcasts to the samples.
    output: Array | None = None  # a copy of the samples, if the caller has one


@dataclass(frozen=True)
class MeasuredImage:
    """An image, and what its numbers measure."""

    stored: StoredImage
    quantity: Quantity = field(default_factory=Quantity)

    @property
    def has_alpha(self) -> bool:
        metadata, channels = self.stored.metadata, self.stored.page_shape[2]
        if metadata.color is None:
            return channels in CHANNELS_WITH_ALPHA and self.stored.axes.endswith("c")
        return bool(metadata.alpha) or self.quantity.has_unnamed_alpha

    @property
    def channel_count(self) -> int:
        """Without alpha."""
        return self.stored.page_shape[2] - self.has_alpha

    @property
    def pictures(self) -> list[slice]:
        """The channels of each: RGB is one picture, and any other channel is its own."""
        color, count = self.stored.metadata.color, self.channel_count
        is_rgb = count == RGB_CHANNELS if color is None else color == "rgb"
        first = RGB_CHANNELS if is_rgb and count >= RGB_CHANNELS else 1
        return [slice(0, first), *(slice(c, c + 1) for c in range(first, count))]

    def missing(self, page: Page, picture: slice) -> Array:
        samples = page.samples[..., picture]
        missing = not_numbers(samples)
        missing |= self.quantity.no_data(samples, picture.start)
        if page.masked is not None:
            missing |= np.broadcast_to(page.masked, page.samples.shape)[..., picture]
        if self.has_alpha:
            missing |= page.samples[..., -1:] == 0
        return missing

    def step_off_marker(self, page: Page, picture: slice, clean: Array) -> None:
        """A value that has become the no-data value goes one level back towards what it was."""
        if (is_marker := self.quantity.no_data(clean, picture.start)).any():
            samples = page.samples[..., picture]
            changed = is_marker & (clean != samples)
            markers = clean[changed].astype(np.float64)
            clean[changed] = np.clip(samples[changed], markers - 1, markers + 1)


def not_numbers(samples: Array) -> Array:
    """NaN, infinite or a fill value."""
    missing = np.zeros(samples.shape, bool)
    if samples.dtype.kind == "f":
        for rows in row_blocks(samples):
            missing[rows] = is_missing(samples[rows])
    return missing
