"""The compiled loops of the learned filter, which takes out block edges and ringing.

A small network sees a window of a plane's fine detail, in units of the step, and what was coded
there. It corrects the square in the window's middle, whose side is the stride between windows.
Squares start half a stride before a multiple of it, so that they straddle the blocks' edges.
"""

from typing import NamedTuple

from patchica.codec.format.integers import clipped, rounded, within
from patchica.codec.format.transform.contexts import bucket
from patchica.codec.format.transform.layers import MAX_ACTIVATION, IntegerLayer, run_layer
from patchica.codec.format.transform.layout import CELL, CELL_BITS, DENSITY, MODE, STEP_BITS
from patchica.common.arrays import Array
from patchica.common.jit import inner, kernel, unsigned

# Fractional bits: of the network's inputs and outputs, which are in steps, and of a plane's gain.
DETAIL_BITS, OUTPUT_BITS, GAIN_BITS = 5, 7, 4
CORRECTION_BITS = OUTPUT_BITS + STEP_BITS + GAIN_BITS  # of output · step · gain, in samples
_RECIPROCAL_BITS = 30  # A multiplication stands in for each division by the step.
_MAX_DETAIL = 255  # just under 8 steps

# After a window's details come three groups of four inputs. Their factors bring them to about the
# size of the details.
CELL_INPUTS = 12
_DENSITIES, _LEVELS, _EDGES = range(0, CELL_INPUTS, 4)
_DENSITY_FACTOR, _LEVEL_FACTOR, _EDGE_FACTOR = 2, 16, 32


class FilterNetwork(NamedTuple):
    stride: int
    window: int
    widths: Array  # of the inputs, and then of each layer
    weights: Array  # for each layer, as `IntegerLayer` has them
    biases: Array


class FilterView(NamedTuple):
    """What the windows over one area of a plane see."""

    details: Array  # (1 or 2, rows, columns), of the plane and its guide, from the first window on
    cells: Array  # of the whole plane
    mode_levels: Array
    top: int  # of the area
    left: int


@kernel
def measure_detail(samples: Array, step: int, top: int, left: int, detail: Array) -> None:
    """Each sample less the mean of its four neighbours, in steps. Edge samples repeat outwards."""
    bottom, right = samples.shape[0] - 1, samples.shape[1] - 1
    reciprocal = (1 << (_RECIPROCAL_BITS + STEP_BITS + DETAIL_BITS)) // (4 * step)
    for row in range(detail.shape[0]):
        above = samples[within(top + row - 1, bottom)]
        line = samples[within(top + row, bottom)]
        below = samples[within(top + row + 1, bottom)]
        before, here = line[within(left - 1, right)], line[within(left, right)]
        for column in range(detail.shape[1]):
            x = within(left + column, right)
            after = line[within(left + column + 1, right)]
            change = 4 * here - before - after - above[x] - below[x]
            in_steps = rounded(change * reciprocal, _RECIPROCAL_BITS)
            detail[row, column] = clipped(in_steps, _MAX_DETAIL)
            before, here = here, after


@inner
def _nearest_cell(coordinate: int, cells: int) -> int:
    return unsigned(within(coordinate >> CELL_BITS, cells - 1))


@kernel
def gather_inputs(
    view: FilterView, stride: int, window: int, row: int, first: int, inputs: Array
) -> None:
    """The inputs of one row of windows, from its `first` on, into the rows of `inputs`."""
    position = unsigned(0)
    for detail in view.details:
        for down in range(window):
            source = detail[row * stride + down, first * stride :]
            for across in range(unsigned(window)):
                for index in range(unsigned(len(inputs))):
                    inputs[index, position] = source[index * unsigned(stride) + across]
                position += unsigned(1)

    # The cells under the four corners of the square around (y, x).
    y = view.top + row * stride
    half = stride // 2
    upper = view.cells[_nearest_cell(y - half, len(view.cells))]
    lower = view.cells[_nearest_cell(y + half - 1, len(view.cells))]
    for index in range(len(inputs)):
        x = view.left + (first + index) * stride
        left, right = _nearest_cell(x - half, len(upper)), _nearest_cell(x + half - 1, len(upper))
        target = inputs[index, position:]
        for corner, cell in enumerate((upper[left], upper[right], lower[left], lower[right])):
            level = view.mode_levels[unsigned(cell[MODE])]
            target[_DENSITIES + corner] = _DENSITY_FACTOR * bucket(cell[DENSITY])
            target[_LEVELS + corner] = _LEVEL_FACTOR * level
        # Whether an edge of the last corner's block runs through (y, x), or two samples further on.
        mask = (CELL << level) - 1
        target[_EDGES] = _EDGE_FACTOR * ((y & mask) == 0)
        target[_EDGES + 1] = _EDGE_FACTOR * ((x & mask) == 0)
        target[_EDGES + 2] = _EDGE_FACTOR * (((y + 2) & mask) == 0)
        target[_EDGES + 3] = _EDGE_FACTOR * (((x + 2) & mask) == 0)


@kernel
def run_network(
    network: FilterNetwork, view: FilterView, activations: Array, outputs: Array
) -> None:
    """Fill `outputs`, which starts half a stride before the area.

    `activations` is scratch space of shape (2, windows at once, MAX_WIDTH). Each layer reads one
    half of it and writes the other.
    """
    stride, widths = network.stride, network.widths
    columns = outputs.shape[1] // stride
    layers = len(widths) - 1
    at_once = activations.shape[1]
    for row in range(len(outputs) // stride):
        for first in range(0, columns, at_once):
            count = min(at_once, columns - first)
            gather_inputs(view, stride, network.window, row, first, activations[0, :count])
            for depth in range(layers):
                floor = -MAX_ACTIVATION if depth == layers - 1 else 0
                layer = IntegerLayer(
                    network.weights[depth], network.biases[depth], widths[depth] // 2, floor
                )
                source, result = activations[depth & 1], activations[1 - (depth & 1)]
                run_layer(layer, widths[depth + 1], source, result, count)
            squares = activations[layers & 1]
            for down in range(stride):
                target = outputs[row * stride + down, first * stride :]
                for across in range(stride):
                    for index in range(count):
                        target[index * stride + across] = squares[index, down * stride + across]
