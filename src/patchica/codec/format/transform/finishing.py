"""From decoded planes to pixels: the learned filter, and the colour axes.

The filter takes out block edges and ringing. A small network sees a window of a plane's fine
detail, in units of the step, and what was coded there. It corrects the square in the window's
middle. Squares start half their side before a multiple of it, so they straddle the blocks' edges.
"""

from typing import NamedTuple

from patchica.codec.format.integers import clipped, rounded, within
from patchica.codec.format.transform.contexts import bucket
from patchica.codec.format.transform.layers import MAX_ACTIVATION, run_layer
from patchica.codec.format.transform.layout import (
    BASIS_BITS,
    CELL,
    DENSITY,
    MODE,
    SAMPLE_BITS,
    STEP_BITS,
)
from patchica.common.arrays import Array
from patchica.common.jit import inner, kernel, unsigned

DETAIL_BITS, OUTPUT_BITS, GAIN_BITS = 5, 7, 4
CELL_INPUTS = 12
_MAX_DETAIL = 255


class Network(NamedTuple):
    stride: int
    window: int
    widths: Array  # of the inputs, and then of each layer
    weights: Array  # for each layer, as `run_layer` takes them
    biases: Array


class View(NamedTuple):
    """What the windows of one area of a plane see."""

    details: Array  # (1 or 2, rows, columns), of the plane and its guide, from the first window on
    cells: Array  # of the whole plane
    mode_levels: Array
    top: int  # of the area
    left: int


@kernel
def measure_detail(samples: Array, step: int, top: int, left: int, detail: Array) -> None:
    """Each sample less the mean of its four neighbours, in steps. Edge samples repeat outwards."""
    bottom, right = samples.shape[0] - 1, samples.shape[1] - 1
    reciprocal = (1 << (30 + STEP_BITS + DETAIL_BITS - 2)) // step
    for row in range(detail.shape[0]):
        y = top + row
        above, line, below = (
            samples[within(y - 1, bottom)],
            samples[within(y, bottom)],
            samples[within(y + 1, bottom)],
        )
        before, here = line[within(left - 1, right)], line[within(left, right)]
        for column in range(detail.shape[1]):
            x, after = within(left + column, right), line[within(left + column + 1, right)]
            change = 4 * here - before - after - above[x] - below[x]
            detail[row, column] = clipped(rounded(change * reciprocal, 30), _MAX_DETAIL)
            before, here = here, after


@inner
def _cell(coordinate: int, cells: int) -> int:
    return unsigned(within(coordinate >> 2, cells - 1))


@kernel
def gather_inputs(
    view: View, stride: int, window: int, row: int, first: int, inputs: Array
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

    # The cells under the square's corners, and where the square lies in the last one's block.
    y, cells, half = view.top + row * stride, view.cells, stride // 2
    upper, lower = cells[_cell(y - half, len(cells))], cells[_cell(y + half - 1, len(cells))]
    for index in range(len(inputs)):
        x, target = view.left + (first + index) * stride, inputs[index, position:]
        left, right = _cell(x - half, len(upper)), _cell(x + half - 1, len(upper))
        for corner, cell in enumerate((upper[left], upper[right], lower[left], lower[right])):
            level = view.mode_levels[unsigned(cell[MODE])]
            target[corner], target[4 + corner] = 2 * bucket(cell[DENSITY]), 16 * level
        last = (CELL << level) - 1
        target[8], target[9] = 32 * (y & last == 0), 32 * (x & last == 0)
        target[10], target[11] = 32 * ((y + 2) & last == 0), 32 * ((x + 2) & last == 0)


@kernel
def run_network(network: Network, view: View, room: Array, outputs: Array) -> None:
    """`outputs` starts half a stride before the area. `room` is (2, windows at once, MAX_WIDTH)."""
    stride, widths = network.stride, network.widths
    columns, layers = outputs.shape[1] // stride, len(widths) - 1
    for row in range(len(outputs) // stride):
        for first in range(0, columns, room.shape[1]):
            count = min(room.shape[1], columns - first)
            gather_inputs(view, stride, network.window, row, first, room[0, :count])
            for layer in range(layers):
                run_layer(
                    network.weights[layer],
                    network.biases[layer],
                    widths[layer] // 2,
                    widths[layer + 1],
                    -MAX_ACTIVATION if layer == layers - 1 else 0,
                    room[layer & 1],
                    room[1 - (layer & 1)],
                    count,
                )
            for down in range(stride):
                target = outputs[row * stride + down, first * stride :]
                for across in range(stride):
                    for index in range(count):
                        target[index * stride + across] = room[
                            layers & 1, index, down * stride + across
                        ]


@kernel
def mix_channel(
    samples: Array,
    outputs: Array,
    strengths: Array,
    axis: Array,
    center: int,
    peak: int,
    top: int,
    left: int,
    channel: Array,
) -> None:
    """One channel of an area. A plane's `strengths` entry is the step times its gain."""
    for row in range(len(channel)):
        totals = channel[row]
        for column in range(len(totals)):
            totals[column] = 0
        for plane in range(len(samples)):
            line, changes = samples[plane, top + row, left:], outputs[plane, row]
            strength, factor = strengths[plane], axis[plane]
            for column in range(len(totals)):
                change = rounded(changes[column] * strength, OUTPUT_BITS + STEP_BITS + GAIN_BITS)
                totals[column] += factor * (line[column] + change)
        for column in range(len(totals)):
            totals[column] = within(
                center + rounded(totals[column], BASIS_BITS + SAMPLE_BITS), peak
            )
