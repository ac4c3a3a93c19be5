"""The filter's networks, trained by Adam to predict what quantisation took away."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from patchica.codec.format.model import Model
from patchica.codec.format.transform.filtering import view_of
from patchica.codec.format.transform.finishing import (
    CELL_INPUTS,
    DETAIL_BITS,
    OUTPUT_BITS,
    gather_inputs,
)
from patchica.codec.format.transform.layers import (
    BIAS_SHIFT,
    LAYER_BITS,
    MAX_ACTIVATION,
    MAX_WEIGHT,
)
from patchica.codec.format.transform.layout import STEP_BITS
from patchica.codec.format.transform.tables import FILTERS, network
from patchica.codec.training.blank import frozen
from patchica.codec.training.examples import Crop
from patchica.common.arrays import Array

_BATCH = 512
_MOST_WINDOWS = 4_000_000
_UNIT = 2**DETAIL_BITS  # the integer that stands for 1 in the inputs
_HIDDEN_UNIT = 64
_RATE, _TUNING_RATE = 4e-3, 1e-3


def fit_network(
    crops: Sequence[Crop],
    model: Model,
    name: str,
    hidden: Sequence[int],
    steps: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Go on from the model's own network, or start one with these `hidden` widths."""
    if not steps:
        return {}
    inputs, targets = _examples(crops, model, name, rng)
    if len(inputs) < _BATCH:
        return {}
    known = network(model.arrays, name)
    widths = [inputs.shape[1], *([len(each) for each in known] or [*hidden, targets.shape[1]])]
    units = [_UNIT, *[_HIDDEN_UNIT] * (len(widths) - 2), 2**OUTPUT_BITS]
    scales = [
        np.append(np.full(width, 2**LAYER_BITS / below), 2 ** (LAYER_BITS - BIAS_SHIFT)) * above
        for width, (below, above) in zip(widths, pairwise(units), strict=False)
    ]
    if known:
        layers = [layer / scale for layer, scale in zip(known, scales, strict=True)]
    else:
        layers = [rng.normal(0, n**-0.5, (m, n + 1)) for n, m in pairwise(widths)]
        layers[-1] *= 0.05
    layers = [layer.astype(np.float32) for layer in layers]
    limits = [(MAX_WEIGHT / scale).astype(np.float32) for scale in scales]
    _train(layers, limits, inputs, targets, steps, _TUNING_RATE if known else _RATE, rng)
    return {
        f"{name}_layer_{index}": frozen(layer * scale, 0, MAX_WEIGHT)
        for index, (layer, scale) in enumerate(zip(layers, scales, strict=True))
    }


def _examples(
    crops: Sequence[Crop], model: Model, name: str, rng: np.random.Generator
) -> tuple[Array, Array]:
    stride, window = model.arrays[f"{name}_window"].tolist()
    planes = [(c, p) for c in crops for p in range(len(c.source)) if FILTERS[p > 0] == name]
    share = _MOST_WINDOWS * stride**2 / max(sum(crop.source[0].size for crop, _ in planes), 1)
    inputs, targets = [], []
    for crop, plane in planes:
        tile, area = crop.tile, (slice(0, crop.source.shape[1]), slice(0, crop.source.shape[2]))
        view, (rows, columns) = view_of(tile.samples, tile.cells, plane, tile.step, model, area)
        errors = (crop.source[plane] - tile.samples[plane]) * (2**STEP_BITS / tile.step)
        squares = sliding_window_view(np.pad(errors, (stride // 2, stride)), (stride, stride))
        for row in np.flatnonzero(rng.random(rows) < share).tolist():
            inputs.append(
                np.empty((columns, len(view.details) * window**2 + CELL_INPUTS), np.int16)
            )
            gather_inputs(view, stride, window, row, 0, inputs[-1])
            targets.append(
                squares[stride * row, ::stride][:columns].reshape(columns, -1).astype(np.float32)
            )
    return (
        (np.concatenate(inputs), np.concatenate(targets)) if inputs else (np.zeros(0), np.zeros(0))
    )


def _train(
    layers: list[Array],
    limits: list[Array],
    inputs: Array,
    targets: Array,
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> None:
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(steps):
        batch = rng.integers(len(inputs), size=_BATCH)
        gradients = _gradients(
            layers, inputs.take(batch, 0) / np.float32(_UNIT), targets.take(batch, 0)
        )
        # A short warm-up stands in for Adam's correction of its first averages.
        now = np.float32(rate * min((step + 1) / 500, 1 - step / steps))
        for layer, gradient, mean, square, limit in zip(
            layers, gradients, means, squares, limits, strict=True
        ):
            gradient += 1e-9  # Averages that decay to subnormal numbers are very slow.
            mean += 0.1 * (gradient - mean)
            square += 0.005 * (gradient * gradient - square)
            layer -= now * mean / (np.sqrt(square) + 1e-4)
            np.minimum(np.maximum(layer, -limit, out=layer), limit, out=layer)


def _gradients(layers: list[Array], inputs: Array, targets: Array) -> list[Array]:
    values = [inputs]
    for layer in layers:
        values.append(values[-1] @ layer[:, :-1].T)
        values[-1] += layer[:, -1]
        if layer is not layers[-1]:
            np.clip(values[-1], 0, MAX_ACTIVATION / _HIDDEN_UNIT, out=values[-1])
    error, gradients, ones = values.pop() - targets, [], np.ones(len(inputs), np.float32)
    for layer in reversed(layers):
        below = values.pop()
        gradients.append(np.column_stack([error.T @ below, ones @ error]))
        if values:
            error = error @ layer[:, :-1]
            error *= below > 0
    return gradients[::-1]
