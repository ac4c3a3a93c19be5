"""The network's operations in NumPy, on a thread for each core."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from patchica.common.arrays import Area, Array, tile_areas, with_margin
from patchica.common.threads import map_in_order
from patchica.denoising.network import TAPS, Layer

_PIECE = 64, 128  # places
_MARGIN = 4  # A round reaches 3 places, and an even number fits the next coarser scale.
_GATHERED_VALUES = 1 << 17  # so that the surroundings of a few rows stay in the cache


class NumpyOperations:
    """On the (H, W, channels) float32 maps of one picture."""

    def mix(self, maps: Array, layer: Layer) -> Array:
        mixed = maps.reshape(-1, maps.shape[2]) @ layer.weights.T
        if layer.bias is not None:
            mixed += layer.bias
        return mixed.reshape(*maps.shape[:2], -1)

    def convolve(self, maps: Array, layer: Layer, repeat_edges: bool = False) -> Array:
        height, width, channels = maps.shape
        padded = np.pad(maps, ((1, 1), (1, 1), (0, 0)), "edge" if repeat_edges else "constant")
        around = sliding_window_view(padded, (3, 3, channels))[:, :, 0]
        convolved = np.empty((height, width, len(layer.weights)), maps.dtype)
        step = max(1, _GATHERED_VALUES // (width * TAPS * channels))
        for top in range(0, height, step):
            gathered = around[top : top + step].reshape(-1, width, TAPS * channels)
            convolved[top : top + step] = self.mix(gathered, layer)
        return convolved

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


def _part(maps: Array | None, window: Area, width: int) -> Array | None:
    """The window is on a grid of this width. The maps may have a finer or a coarser one."""
    if maps is None:
        return None
    ratio = maps.shape[1] / width
    rows, columns = (slice(int(ratio * side.start), int(ratio * side.stop)) for side in window)
    return maps[rows, columns]
