"""The filter's networks, trained by Adam to predict what quantisation took away."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from patchica.codec.format.model import Model
from patchica.codec.format.transform.filter_loops import (
    CELL_INPUTS,
    DETAIL_BITS,
    OUTPUT_BITS,
    gather_inputs,
)
from patchica.codec.format.transform.filtering import view_of
from patchica.codec.format.transform.layers import (
    BIAS_SHIFT,
    LAYER_BITS,
    MAX_ACTIVATION,
    MAX_WEIGHT,
)
from patchica.codec.format.transform.layout import STEP_BITS
from patchica.codec.format.transform.tables import filter_layers, filter_name
from patchica.codec.training.blank import to_fixed_point
from patchica.codec.training.examples import CodedCrop
from patchica.common.arrays import Array

# The integers that stand for 1 in the inputs, the hidden layers and the outputs.
_INPUT_ONE, _HIDDEN_ONE, _OUTPUT_ONE = 2**DETAIL_BITS, 64, 2**OUTPUT_BITS

_MOST_WINDOWS = 4_000_000  # They are all held in memory.
_BATCH = 512
_LAST_LAYER_SCALE = 0.05  # A new network starts by changing almost nothing.

_NEW_RATE, _ADAPTING_RATE = 4e-3, 1e-3
_MEAN_RATE, _SQUARE_RATE, _EPSILON = 0.1, 0.005, 1e-4  # Adam's 1 − β₁, 1 − β₂ and ε
_WARM_UP_STEPS = 500  # They stand in for Adam's correction of its first averages.
_GRADIENT_OFFSET = 1e-9  # It keeps averages from decaying to subnormal numbers, which are slow.


class _Windows(NamedTuple):
    inputs: Array  # (windows, inputs), as the decoder's integers
    targets: Array  # (windows, stride²): the errors in each one's square, in steps


def fit_network(
    crops: Sequence[CodedCrop],
    model: Model,
    name: str,
    hidden: Sequence[int],
    steps: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Go on from the model's own network, or start one with these `hidden` widths."""
    if not steps:
        return {}
    windows = _sample_windows(crops, model, name, rng)
    if windows is None:
        return {}
    known = filter_layers(model.arrays, name)
    if known:
        scales = _integer_scales(known)
        layers = [layer / scale for layer, scale in zip(known, scales, strict=True)]
    else:
        widths = [windows.inputs.shape[1], *hidden, windows.targets.shape[1]]
        layers = [
            rng.normal(0, inputs**-0.5, (units, inputs + 1)) for inputs, units in pairwise(widths)
        ]
        layers[-1] *= _LAST_LAYER_SCALE
        scales = _integer_scales(layers)
    layers = [layer.astype(np.float32) for layer in layers]
    limits = [(MAX_WEIGHT / scale).astype(np.float32) for scale in scales]
    _train(layers, limits, windows, steps, _ADAPTING_RATE if known else _NEW_RATE, rng)
    return {
        f"{name}_layer_{index}": to_fixed_point(layer * scale, 0, MAX_WEIGHT)
        for index, (layer, scale) in enumerate(zip(layers, scales, strict=True))
    }


def _integer_scales(layers: list[Array]) -> list[Array]:
    """For each layer, the factors from its columns in floating point to the model's integers."""
    ones = [_INPUT_ONE, *[_HIDDEN_ONE] * (len(layers) - 1), _OUTPUT_ONE]
    scales = []
    for layer, (input_one, output_one) in zip(layers, pairwise(ones), strict=True):
        scale = np.full(layer.shape[1], 2**LAYER_BITS * output_one / input_one)
        scale[-1] = 2 ** (LAYER_BITS - BIAS_SHIFT) * output_one
        scales.append(scale)
    return scales


def _sample_windows(
    crops: Sequence[CodedCrop], model: Model, name: str, rng: np.random.Generator
) -> _Windows | None:
    """Random rows of windows from the planes that this filter serves, if they fill a batch."""
    stride, window = model.arrays[f"{name}_window"].tolist()
    planes = [
        (crop, plane)
        for crop in crops
        for plane in range(len(crop.source))
        if filter_name(plane) == name
    ]
    share = _MOST_WINDOWS * stride**2 / max(sum(crop.source[0].size for crop, _ in planes), 1)
    inputs, targets = [], []
    for crop, plane in planes:
        tile = crop.tile
        whole = (slice(0, crop.source.shape[1]), slice(0, crop.source.shape[2]))
        view, (rows, columns) = view_of(tile.samples, tile.cells, plane, tile.step, model, whole)
        errors = (crop.source[plane] - tile.samples[plane]) * (2**STEP_BITS / tile.step)
        squares = sliding_window_view(np.pad(errors, (stride // 2, stride)), (stride, stride))
        for row in np.flatnonzero(rng.random(rows) < share).tolist():
            row_inputs = np.empty((columns, len(view.details) * window**2 + CELL_INPUTS), np.int16)
            gather_inputs(view, stride, window, row, 0, row_inputs)
            inputs.append(row_inputs)
            row_squares = squares[stride * row, ::stride][:columns]
            targets.append(row_squares.reshape(columns, -1).astype(np.float32))
    if sum(map(len, inputs)) < _BATCH:
        return None
    return _Windows(np.concatenate(inputs), np.concatenate(targets))


def _train(
    layers: list[Array],
    limits: list[Array],
    windows: _Windows,
    steps: int,
    peak_rate: float,
    rng: np.random.Generator,
) -> None:
    """Change `layers` in place, within ±`limits`. The rate rises, and then falls linearly to 0."""
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    for step in range(steps):
        batch = rng.integers(len(windows.inputs), size=_BATCH)
        inputs = windows.inputs.take(batch, 0) / np.float32(_INPUT_ONE)
        gradients = _gradients(layers, inputs, windows.targets.take(batch, 0))
        rate = np.float32(peak_rate * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps))
        for layer, gradient, mean, square, limit in zip(
            layers, gradients, means, squares, limits, strict=True
        ):
            gradient += _GRADIENT_OFFSET
            mean += _MEAN_RATE * (gradient - mean)
            square += _SQUARE_RATE * (gradient * gradient - square)
            layer -= rate * mean / (np.sqrt(square) + _EPSILON)
            np.maximum(layer, -limit, out=layer)
            np.minimum(layer, limit, out=layer)


def _gradients(layers: list[Array], inputs: Array, targets: Array) -> list[Array]:
    """Those of half the summed squared error, by backpropagation."""
    activations = [inputs]
    for layer in layers:
        outputs = activations[-1] @ layer[:, :-1].T
        outputs += layer[:, -1]
        if layer is not layers[-1]:
            np.clip(outputs, 0, MAX_ACTIVATION / _HIDDEN_ONE, out=outputs)
        activations.append(outputs)

    error = activations.pop() - targets
    ones = np.ones(len(inputs), np.float32)
    gradients = []
    for layer in reversed(layers):
        below = activations.pop()
        gradients.append(np.column_stack([error.T @ below, ones @ error]))
        if activations:
            error = error @ layer[:, :-1]
            error *= below > 0
    return gradients[::-1]
