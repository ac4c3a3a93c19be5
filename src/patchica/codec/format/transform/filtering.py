"""Running a model's filter on an area of decoded planes."""

from functools import lru_cache

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.transform.finishing import Network, View, measure_detail, run_network
from patchica.codec.format.transform.layers import BIAS_SHIFT, LAYER_BITS, MAX_WIDTH, UNITS_AT_ONCE
from patchica.codec.format.transform.tables import FILTERS, network
from patchica.common.arrays import Area, Array

_WINDOWS_IN_CACHE = 24


def view_of(
    samples: Array, cells: Array, plane: int, step: int, model: Model, area: Area
) -> tuple[View, list[int]]:
    """What the windows over an area see, and how many rows and columns of them there are."""
    stride, window = model.arrays[f"{FILTERS[plane > 0]}_window"].tolist()
    counts = [-(-(part.stop - part.start + stride // 2) // stride) for part in area]
    sources = (plane, 0) if plane else (0,)
    details = np.empty(
        (len(sources), *((count - 1) * stride + window for count in counts)), np.int16
    )
    top, left = area[0].start, area[1].start
    for source, detail in zip(sources, details, strict=True):
        measure_detail(samples[source], step, top - window // 2, left - window // 2, detail)
    return View(details, cells[plane], model.tables.mode_levels, top, left), counts


def correction(
    samples: Array, cells: Array, plane: int, step: int, model: Model, area: Area
) -> Array:
    """The network's output for each sample of the area."""
    height, width = (part.stop - part.start for part in area)
    packed = _packed(model, FILTERS[plane > 0])
    if packed is None:
        return np.zeros((height, width), np.int16)
    view, counts = view_of(samples, cells, plane, step, model, area)
    outputs = np.empty([count * packed.stride for count in counts], np.int16)
    run_network(packed, view, np.zeros((2, _WINDOWS_IN_CACHE, MAX_WIDTH), np.int16), outputs)
    return outputs[packed.stride // 2 :, packed.stride // 2 :][:height, :width]


@lru_cache(maxsize=4)
def _packed(model: Model, name: str) -> Network | None:
    layers = network(model.arrays, name)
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
    return Network(
        stride, window, widths, grouped.copy(), (biases << BIAS_SHIFT) + (1 << (LAYER_BITS - 1))
    )
