"""A small network that goes on learning from the samples that it has coded."""

import numpy as np

from patchica.codec.format.predictive.arithmetic import clipped_lanes
from patchica.codec.format.predictive.lanes import (
    LANES,
    at_least,
    at_most,
    load,
    store,
    store_pairs,
)
from patchica.codec.format.predictive.layout import (
    BATCH,
    LAYERS,
    UNIT_STARTS,
    UNITS,
    WEIGHT_STARTS,
    WIDTHS,
    Record,
)
from patchica.codec.format.predictive.products import multiply, pair_rows
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner

# Fractional bits. A weight has SPARE_BITS more while it learns than in a product, and the
# outputs have as many as their deltas.
ACTIVATION_BITS, FACTOR_BITS, SPARE_BITS, DELTA_BITS = 7, 11, 12, 10
MAX_UNIT, MAX_FACTOR, MAX_DELTA = 2047, 8191, 4095  # So a sum stays below 2³¹.
OUTPUTS = UNIT_STARTS[LAYERS]

# Once it has settled, learning from a third of the samples does nearly as well.
_EAGER_SAMPLES, _LATER_STRIDE = 1 << 15, 3
_EAGER_RATE_BITS, _LATER_RATE_BITS = 5, 6


def set_weights(state: Record, factors: Array) -> None:
    """`factors` has each layer's (inputs, units), flat and one after another."""
    state["weights"] = factors.astype(np.int32) << SPARE_BITS
    for layer in range(LAYERS):
        own = slice(WEIGHT_STARTS[layer], WEIGHT_STARTS[layer + 1])
        matrix = factors[own].reshape(WIDTHS[layer], -1)
        for name, rows in (("forward", matrix), ("backward", matrix.T)):
            state[name][own] = rows.reshape(-1, 2, rows.shape[1]).swapaxes(1, 2).ravel()


@inner
def run_network(state: Record) -> None:
    """From the inputs in the batch's next row to the outputs in `sums`."""
    activations, sums, row = state.activations, state.sums, state.batched * UNITS
    for layer in range(LAYERS):
        inputs = activations, row + UNIT_STARTS[layer], 2
        units, start = WIDTHS[layer + 1], row + UNIT_STARTS[layer + 1]
        multiply(inputs, (state.forward, WEIGHT_STARTS[layer], units), (sums, 0), WIDTHS[layer])
        for unit in range(0, units, LANES):
            values = (load(sums, unit) + (1 << (FACTOR_BITS - 1))) >> FACTOR_BITS
            store(activations, start + unit, at_most(at_least(values, 0), MAX_UNIT))


@inlined
def output(state: Record, index: int) -> int:
    return state.sums[index] >> (ACTIVATION_BITS + FACTOR_BITS - DELTA_BITS)


@inner
def find_gradients(state: Record) -> None:
    """Of a whole batch, from its outputs' deltas. They go back through the first weights."""
    activations, deltas, sums = state.activations, state.deltas, state.sums
    for layer in range(LAYERS - 1, -1, -1):
        inputs, units, start = WIDTHS[layer], WIDTHS[layer + 1], WEIGHT_STARTS[layer]
        below, above = UNIT_STARTS[layer], UNIT_STARTS[layer + 1]
        pair_rows((activations, below, UNITS), BATCH, inputs, state.paired_activations)
        pair_rows((deltas, above, UNITS), BATCH, units, state.paired_deltas)
        for unit in range(inputs):
            multiply(
                (state.paired_activations, 2 * unit, 2 * inputs),
                (state.paired_deltas, 0, units),
                (state.gradients, start + unit * units),
                BATCH,
            )
        for row in range(0, BATCH * UNITS if layer else 0, UNITS):
            multiply((deltas, row + above, 2), (state.backward, start, inputs), (sums, 0), units)
            for unit in range(0, inputs, LANES):
                values = (load(sums, unit) + (1 << (FACTOR_BITS - 1))) >> FACTOR_BITS
                active = load(activations, row + below + unit) > 0
                store(deltas, row + below + unit, clipped_lanes(values, MAX_DELTA) * active)


@inlined
def is_lesson(state: Record) -> bool:
    """Count a sample, and say whether to learn from it."""
    state.seen += 1
    return state.seen <= _EAGER_SAMPLES or state.seen % _LATER_STRIDE == 0


@inner
def learn(state: Record) -> None:
    """Keep a sample whose deltas are set. A whole batch makes one step of gradient ascent."""
    state.batched += 1
    if state.batched < BATCH:
        return
    state.batched = 0
    find_gradients(state)
    weights, limit = state.weights, MAX_FACTOR << SPARE_BITS
    shift = _EAGER_RATE_BITS if state.seen <= _EAGER_SAMPLES else _LATER_RATE_BITS
    for index in range(0, len(weights), LANES):
        step = (load(state.gradients, index) + (1 << (shift - 1))) >> shift
        store(weights, index, clipped_lanes(load(weights, index) + step, limit))
    for layer in range(LAYERS):
        units = WIDTHS[layer + 1]
        for row in range(WEIGHT_STARTS[layer], WEIGHT_STARTS[layer + 1], 2 * units):
            for unit in range(0, units, LANES):
                upper, lower = load(weights, row + unit), load(weights, row + units + unit)
                store_pairs(state.forward, row + 2 * unit, upper >> SPARE_BITS, lower >> SPARE_BITS)
