"""Running a network over a picture of any size, in the picture's own units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Area, Array, ceil_div, tile_areas, with_margin
from patchica.common.progress import Progress
from patchica.denoising.flats import in_flat_areas
from patchica.denoising.holes import PERIOD, fill_holes
from patchica.denoising.network import Layer, Network, find_noise, size_step
from patchica.denoising.operations import NumpyOperations
from patchica.denoising.storing import Channel, Store

STAGE = "Denoising"

_TILE = 768  # pixels a side, at most
_MARGIN = PERIOD  # The network reaches further, but too faintly to leave a seam.
_LARGEST_VALUE = 1e6  # deviations from a tile's median. Beyond it, float32 rounds off the noise.
_LEAST_VARIANCE = 0.05  # that any mix of channels is taken to have, where each has 1


def denoise_channels(
    network: Network, channels: Sequence[Channel], correlation: Array, progress: Progress
) -> bool:
    """Returns whether any had to be dithered."""
    variances, axes = np.linalg.eigh(correlation)
    coloring = (axes * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))) @ axes.T
    height, width = channels[0].pixels.shape
    areas = tile_areas(height, width, _tile_side(height), _tile_side(width))
    stores = [Store(channel) for channel in channels]

    def run() -> None:
        for done, area in enumerate(areas):
            progress(STAGE, done / len(areas))
            window, inside = with_margin(area, _MARGIN)
            tiles = [_Tile.of(channel, window) for channel in channels]
            found = _noise_in(tiles, network, coloring)[inside]
            for index, tile in enumerate(tiles):
                clean = channels[index].noise.restored(tile.values[inside] - found[..., index])
                stores[index].put(clean, area, ~tile.is_kept[inside])

    run()
    mended = [store.mend_flux() for store in stores]
    if any(mended):
        run()
    progress(STAGE, 1.0)
    return any(store.dithers for store in stores)


class _Tile(NamedTuple):
    values: Array  # float64, in deviations of the noise
    missing: Array
    is_kept: Array  # missing, or without noise

    @classmethod
    def of(cls, channel: Channel, window: Area) -> "_Tile":
        missing = channel.missing[window]
        pixels = np.where(missing, 0, channel.pixels[window]).astype(np.float64)
        is_flat = in_flat_areas(pixels, missing)
        if is_flat.any():
            is_flat &= ~channel.noise.may_be_flat(pixels)
        return cls(channel.noise.stabilized(pixels), missing, missing | is_flat)

    def centered(self) -> Array:
        """As float32."""
        others = self.values[~self.is_kept]
        center = np.median(others[:: 1 + len(others) // 1000]) if len(others) else 0
        return (self.values - center).clip(-_LARGEST_VALUE, _LARGEST_VALUE).astype(np.float32)


def _noise_in(tiles: Sequence[_Tile], network: Network, coloring: Array) -> Array:
    """(H, W, channels). `coloring` turns white noise into that of the channels."""
    picture = np.dstack([tile.centered() for tile in tiles])
    if all(tile.is_kept.all() for tile in tiles):
        return np.zeros_like(picture)
    if any(tile.missing.any() for tile in tiles):
        fill_holes(picture, np.dstack([tile.missing for tile in tiles]), coloring)
    height, width, _ = picture.shape
    step = size_step(network)
    padded = np.pad(picture, ((0, -height % step), (0, -width % step), (0, 0)), "reflect")
    operations = NumpyOperations()
    whitened = operations.mix(padded, Layer(np.linalg.inv(coloring).astype(np.float32)))
    found = find_noise(network, whitened, operations)
    return operations.mix(found, Layer(coloring.astype(np.float32)))[:height, :width]


def _tile_side(length: int) -> int:
    """The fewest tiles, of nearly equal size."""
    return PERIOD * ceil_div(length, PERIOD * ceil_div(length, _TILE))
