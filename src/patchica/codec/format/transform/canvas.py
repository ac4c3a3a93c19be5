"""An image's decoded planes, from the tiles that fill them to filtered pixels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.transform.colors import Colors, FilteredArea, mix_channel
from patchica.codec.format.transform.filtering import correction
from patchica.codec.format.transform.layout import CELL, empty_cells
from patchica.codec.format.transform.tiles import Tile
from patchica.common.arrays import Area, Array, tile_areas

_FILTERED_AT_ONCE = (64, 1024)  # rows and columns, few enough to stay in the processor's cache


@dataclass(frozen=True)
class Canvas:
    """The planes of a whole picture. The filter runs across tiles, so that no seams show."""

    samples: Array  # (planes, H, W)
    cells: Array
    step: int
    model: Model

    @classmethod
    def empty(cls, planes: int, height: int, width: int, step: int, model: Model) -> "Canvas":
        samples = np.zeros((planes, height, width), np.int32)
        return cls(samples, empty_cells(planes, height, width), step, model)

    @property
    def areas(self) -> list[Area]:
        """The parts that are filtered one at a time."""
        return tile_areas(self.samples.shape[1], self.samples.shape[2], *_FILTERED_AT_ONCE)

    def place(self, tile: Tile, area: Area) -> None:
        self.samples[:, *area] = tile.samples
        rows, columns = (slice(part.start // CELL, math.ceil(part.stop / CELL)) for part in area)
        self.cells[:, rows, columns] = tile.cells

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
        strengths = self.step * np.array(gains, np.int64)
        filtered = FilteredArea(self.samples, area[0].start, area[1].start, corrections, strengths)
        peak = np.iinfo(pixels.dtype).max
        channel = np.empty(corrections.shape[1:], np.int64)
        for index, (center, axis) in enumerate(zip(colors.centers, colors.axes, strict=True)):
            mix_channel(filtered, axis, center, peak, channel)
            pixels[*area, index] = channel
