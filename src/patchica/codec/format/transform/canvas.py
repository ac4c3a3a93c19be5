"""An image's decoded planes, from the tiles that fill them to filtered pixels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.transform.filtering import correction
from patchica.codec.format.transform.finishing import mix_channel
from patchica.codec.format.transform.layout import CELL
from patchica.codec.format.transform.tiles import Tile
from patchica.common.arrays import Area, Array, tile_areas

_FILTERED_AT_ONCE = (64, 1024)


@dataclass(frozen=True)
class Colors:
    centers: Array  # (channels,), in pixel values
    axes: Array  # (channels, planes), with BASIS_BITS fractional bits


@dataclass(frozen=True)
class Canvas:
    """The filter runs over all of it, so that the tiles' seams don't show."""

    samples: Array
    cells: Array
    step: int
    model: Model

    @classmethod
    def empty(cls, planes: int, height: int, width: int, step: int, model: Model) -> "Canvas":
        cells = np.zeros((planes, -(-height // CELL), -(-width // CELL), 3), np.int32)
        return cls(np.zeros((planes, height, width), np.int32), cells, step, model)

    @property
    def areas(self) -> list[Area]:
        """Parts that are small enough to filter in cache."""
        return tile_areas(self.samples.shape[1], self.samples.shape[2], *_FILTERED_AT_ONCE)

    def place(self, tile: Tile, area: Area) -> None:
        self.samples[:, *area] = tile.samples
        self.cells[:, *(slice(part.start // CELL, -(-part.stop // CELL)) for part in area)] = (
            tile.cells
        )

    def corrections(self, area: Area, planes: Iterable[int]) -> Array:
        """The filter's outputs for these planes, and zeros for the others."""
        outputs = np.zeros(self.samples[:, *area].shape, np.int16)
        for plane in planes:
            outputs[plane] = correction(
                self.samples, self.cells, plane, self.step, self.model, area
            )
        return outputs

    def paint(
        self, area: Area, corrections: Array, gains: tuple[int, ...], colors: Colors, pixels: Array
    ) -> None:
        """Fill an area of (H, W, channels) `pixels`."""
        channel, strengths = (
            np.empty(corrections.shape[1:], np.int64),
            self.step * np.array(gains, np.int64),
        )
        peak, top, left = np.iinfo(pixels.dtype).max, area[0].start, area[1].start
        for index, (center, axis) in enumerate(zip(colors.centers, colors.axes, strict=True)):
            mix_channel(
                self.samples, corrections, strengths, axis, center, peak, top, left, channel
            )
            pixels[*area, index] = channel
