"""The network's operations in NumPy, on a thread for each core."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from patchica.common.arrays import Area, Array, tile_areas, with_margin
from patchica.common.threads import map_in_order
from patchica.denoising.network import TAPS, Layer

_PIECE = 64, 128  # places
_MARGIN = 4  # A round reaches 3 places, and an even number fits the next coarser scale.
_GATHERED_VALUES = 1 << 18  # so that the surroundings of a few rows stay in the cache


class NumpyOperations:
    """On the (H, W, channels) float32 maps of one picture."""

    def mix(self, maps: Array, layer: Layer) -> Array:
        mixed = maps.reshape(-1, maps.shape[2]) @ layer.weights.T
        if layer.bias is not None:
            mixed += layer.bias
        return mixed.reshape(*maps.shape[:2], -1)

    def convolve(self, maps: Array, layer: Layer, repeat_edges: bool = False) -> Array:
        if layer.bias is None and not repeat_edges and len(layer.weights) < maps.shape[2]:
            return _by_spreading(maps, layer.weights)
        height, width, channels = maps.shape
        padded = np.pad(maps, ((1, 1), (1, 1), (0, 0)), "edge" if repeat_edges else "constant")
        around = sliding_window_view(padded, (3, 3, channels))[:, :, 0]
        convolved = np.empty((height * width, len(layer.weights)), maps.dtype)
        step = max(1, _GATHERED_VALUES // (width * TAPS * channels))
        for top in range(0, height, step):
            gathered = around[top : top + step].reshape(-1, TAPS * channels)
            np.matmul(gathered, layer.weights.T, out=convolved[top * width : (top + step) * width])
        if layer.bias is not None:
            convolved += layer.bias
        return convolved.reshape(height, width, -1)

    def join(self, first: Array, second: Array) -> Array:
        return np.concatenate([first, second], -1)

    def log_energy(self, maps: Array) -> Array:
        energies = np.square(maps)
        energies += 1
        return np.log(energies, out=energies)

    def rectify(self, maps: Array) -> Array:
        return np.maximum(maps, 0, out=maps)

    def sigmoid(self, maps: Array) -> Array:
        maps *= 0.5
        np.tanh(maps, out=maps)
        maps += 1
        maps *= 0.5
        return maps

    def locally(
        self, function: Callable[..., Sequence[Array]], first: Array, *others: Array | None
    ) -> Sequence[Array]:
        """Piece by piece, so that a round's many passes stay in one core's cache."""
        height, width = first.shape[:2]

        def run(area: Area) -> list[Array]:
            window, inside = with_margin(area, _MARGIN)
            results = function(*(_part(maps, window, width) for maps in (first, *others)))
            return [result[inside] for result in results]

        areas = tile_areas(height, width, *_PIECE)
        wholes: list[Array] = []
        for area, parts in zip(areas, map_in_order(run, areas), strict=True):
            wholes = wholes or [np.empty((height, width, p.shape[2]), p.dtype) for p in parts]
            for whole, part in zip(wholes, parts, strict=True):
                whole[area] = part
        return wholes


def _by_spreading(maps: Array, weights: Array) -> Array:
    """A convolution to few outputs. Moving these to the neighbours beats gathering the inputs."""
    height, width, channels = maps.shape
    products = weights.reshape(-1, channels) @ maps.reshape(-1, channels).T
    products = products.reshape(len(weights), 3, 3, height, width)
    sums = np.zeros((len(weights), height + 2, width + 2), maps.dtype)
    for row, column in np.ndindex(3, 3):
        top, left = 2 - row, 2 - column
        sums[:, top : top + height, left : left + width] += products[:, row, column]
    return np.moveaxis(sums[:, 1:-1, 1:-1], 0, -1)


def _part(maps: Array | None, window: Area, width: int) -> Array | None:
    """The window is on a grid of this width. The maps may have a finer or a coarser one."""
    if maps is None:
        return None
    ratio = maps.shape[1] / width
    rows, columns = (slice(int(ratio * side.start), int(ratio * side.stop)) for side in window)
    return maps[rows, columns]
