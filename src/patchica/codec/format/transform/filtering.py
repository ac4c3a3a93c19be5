"""Running a model's filter on an area of decoded planes."""

import math
from functools import lru_cache

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.transform.filter_loops import (
    FilterNetwork,
    FilterView,
    measure_detail,
    run_network,
)
from patchica.codec.format.transform.layers import (
    BIAS_SHIFT,
    LAYER_BITS,
    MAX_WIDTH,
    UNITS_AT_ONCE,
    WINDOWS_AT_ONCE,
)
from patchica.codec.format.transform.tables import FILTERS, filter_layers, filter_name
from patchica.common.arrays import Area, Array

_WINDOWS_IN_CACHE = 6 * WINDOWS_AT_ONCE  # Their activations take 24 kB, within a first-level cache.


def view_of(
    samples: Array, cells: Array, plane: int, step: int, model: Model, area: Area
) -> tuple[FilterView, list[int]]:
    """What the windows over an area see, and how many rows and columns of them there are."""
    stride, window = model.arrays[f"{filter_name(plane)}_window"].tolist()
    counts = [math.ceil((part.stop - part.start + stride // 2) / stride) for part in area]
    height, width = ((count - 1) * stride + window for count in counts)
    sources = (plane, 0) if plane else (0,)  # A chroma plane's filter sees the guide too.
    details = np.empty((len(sources), height, width), np.int16)
    top, left = area[0].start, area[1].start
    for source, detail in zip(sources, details, strict=True):
        measure_detail(samples[source], step, top - window // 2, left - window // 2, detail)
    return FilterView(details, cells[plane], model.tables.mode_levels, top, left), counts


def correction(
    samples: Array, cells: Array, plane: int, step: int, model: Model, area: Area
) -> Array:
    """The network's output for each sample of the area."""
    height, width = (part.stop - part.start for part in area)
    network = _packed_network(model, filter_name(plane))
    if network is None:
        return np.zeros((height, width), np.int16)
    view, counts = view_of(samples, cells, plane, step, model, area)
    outputs = np.empty([count * network.stride for count in counts], np.int16)
    run_network(network, view, np.zeros((2, _WINDOWS_IN_CACHE, MAX_WIDTH), np.int16), outputs)
    margin = network.stride // 2
    return outputs[margin : margin + height, margin : margin + width]


@lru_cache(maxsize=2 * len(FILTERS))
def _packed_network(model: Model, name: str) -> FilterNetwork | None:
    layers = filter_layers(model.arrays, name)
    if not layers:
        return None
    weights = np.zeros((len(layers), MAX_WIDTH, MAX_WIDTH), np.int16)
    biases = np.zeros((len(layers), MAX_WIDTH), np.int32)
    for index, layer in enumerate(layers):
        weights[index, : len(layer), : layer.shape[1] - 1] = layer[:, :-1]
        biases[index, : len(layer)] = layer[:, -1]
    grouped = weights.reshape(len(layers), -1, UNITS_AT_ONCE, MAX_WIDTH // 2, 2).swapaxes(2, 3)
    widths = np.array([layers[0].shape[1] - 1, *map(len, layers)])
    stride, window = model.arrays[f"{name}_window"].tolist()
    half = 1 << (LAYER_BITS - 1)  # With it, a layer's shift rounds to the nearest.
    return FilterNetwork(stride, window, widths, grouped.copy(), (biases << BIAS_SHIFT) + half)
