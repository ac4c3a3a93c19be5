"""Running a network over a picture of any size, in the picture's own units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Area, Array, ceil_div, tile_areas, with_margin
from patchica.common.progress import Progress
from patchica.denoising.flats import in_flat_areas
from patchica.denoising.holes import PERIOD, fill_holes
from patchica.denoising.network import Layer, Network, find_noise, size_step
from patchica.denoising.noise import Noise
from patchica.denoising.operations import NumpyOperations

STAGE = "Denoising"

_TILE = 1152  # pixels a side, at most
_MARGIN = PERIOD  # The network reaches further, but too faintly to leave a seam.
_LARGEST_VALUE = 1e6  # deviations from a tile's median. Beyond it, float32 rounds off the noise.
_LEAST_VARIANCE = 0.05  # that any mix of channels is taken to have, where each has 1


class Channel(NamedTuple):
    pixels: Array  # (H, W)
    missing: Array
    noise: Noise
    output: Array  # a copy of the pixels, which is changed


def denoise_channels(
    network: Network, channels: Sequence[Channel], correlation: Array, progress: Progress
) -> float:
    """Returns by how much rounding to the dtype has moved a channel's mean, at most."""
    variances, axes = np.linalg.eigh(correlation)
    coloring = (axes * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))) @ axes.T
    ranges = [_range_of(channel) for channel in channels]
    height, width = channels[0].pixels.shape
    areas = tile_areas(height, width, _tile_side(height), _tile_side(width))
    rounding = np.zeros(len(channels))
    for done, area in enumerate(areas):
        progress(STAGE, done / len(areas))
        window, inside = with_margin(area, _MARGIN)
        tiles = [_Tile.of(channel, window) for channel in channels]
        found = _noise_in(tiles, network, coloring)
        for index, (channel, tile) in enumerate(zip(channels, tiles, strict=True)):
            clean = channel.noise.restored(tile.values[inside] - found[(*inside, index)])
            is_open = ~tile.is_kept[inside]
            rounding[index] += _store(clean.clip(*ranges[index]), channel.output[area], is_open)
    progress(STAGE, 1.0)
    return float(np.abs(rounding).max()) / (height * width)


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


def _store(clean: Array, output: Array, is_open: Array) -> float:
    """Returns the sum of what rounding has added."""
    if output.dtype.kind == "f":
        np.copyto(output, clean, where=is_open, casting="same_kind")
        return 0.0
    rounded = np.rint(clean)
    np.copyto(output, rounded, where=is_open, casting="unsafe")
    return float((rounded - clean).sum(where=is_open))


def _range_of(channel: Channel) -> tuple[float, float]:
    """No value leaves it, so all fit the dtype and the file, and no count turns negative."""
    pixels, is_there = channel.pixels, ~channel.missing
    some = pixels.flat[is_there.argmax()]
    low, high = pixels.min(where=is_there, initial=some), pixels.max(where=is_there, initial=some)
    is_rounded_up = float(high) > high.item()  # as 64-bit integers may be, past their dtype
    return float(low), float(np.nextafter(float(high), 0) if is_rounded_up else high)


def _tile_side(length: int) -> int:
    """The fewest tiles, of nearly equal size."""
    return PERIOD * ceil_div(length, PERIOD * ceil_div(length, _TILE))
