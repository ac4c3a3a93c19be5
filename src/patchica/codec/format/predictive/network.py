"""A small network that goes on learning from the samples that it has coded."""

import numpy as np

from patchica.codec.format.predictive.arithmetic import clipped_lanes
from patchica.codec.format.predictive.layout import (
    BATCH_SIZE,
    LAYERS,
    UNIT_STARTS,
    UNITS,
    WEIGHT_STARTS,
    WIDTHS,
    Learner,
)
from patchica.codec.format.predictive.products import multiply, pair_rows
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner
from patchica.common.lanes import (
    LANES,
    at_least,
    at_most,
    load,
    store,
    store_pairs,
)

# Fractional bits. A product takes only a weight's leading bits, its factor; the weight itself has
# SPARE_BITS more, for small steps to add up in. A delta is the gradient with respect to a unit.
# The outputs have as many bits as their deltas.
ACTIVATION_BITS, FACTOR_BITS, SPARE_BITS, DELTA_BITS = 7, 11, 12, 10
MAX_UNIT, MAX_FACTOR, MAX_DELTA = 2047, 8191, 4095  # So a sum stays below 2³¹.
OUTPUTS = UNIT_STARTS[LAYERS]  # where they start among the units

# The network learns from each of its first samples. Once it has settled, every third one does
# nearly as well, at half the rate.
_WARM_UP_SAMPLES, _LATER_STRIDE = 1 << 15, 3
_WARM_UP_RATE_BITS, _LATER_RATE_BITS = 5, 6


def set_weights(learner: Learner, factors: Array) -> None:
    """`factors` has each layer's (inputs, units), flat and one after another."""
    learner["weights"] = factors.astype(np.int32) << SPARE_BITS
    for layer in range(LAYERS):
        of_layer = slice(WEIGHT_STARTS[layer], WEIGHT_STARTS[layer + 1])
        matrix = factors[of_layer].reshape(WIDTHS[layer], -1)
        for name, rows in (("forward", matrix), ("backward", matrix.T)):
            in_pairs = rows.reshape(-1, 2, rows.shape[1]).swapaxes(1, 2)
            learner[name][of_layer] = in_pairs.ravel()


@inner
def run_network(learner: Learner) -> None:
    """From the inputs in the batch's next row to the outputs in `sums`."""
    activations, sums = learner.activations, learner.sums
    row = learner.batched * UNITS
    for layer in range(LAYERS):
        inputs = activations, row + UNIT_STARTS[layer], 2
        units = WIDTHS[layer + 1]
        start = row + UNIT_STARTS[layer + 1]
        multiply(inputs, (learner.forward, WEIGHT_STARTS[layer], units), (sums, 0), WIDTHS[layer])
        for unit in range(0, units, LANES):
            values = (load(sums, unit) + (1 << (FACTOR_BITS - 1))) >> FACTOR_BITS
            store(activations, start + unit, at_most(at_least(values, 0), MAX_UNIT))


@inlined
def output(learner: Learner, index: int) -> int:
    return learner.sums[index] >> (ACTIVATION_BITS + FACTOR_BITS - DELTA_BITS)


@inner
def find_gradients(learner: Learner) -> None:
    """Backpropagate a whole batch from its outputs' deltas, through the initial weights."""
    activations, deltas, sums = learner.activations, learner.deltas, learner.sums
    for layer in range(LAYERS - 1, -1, -1):
        inputs, units = WIDTHS[layer], WIDTHS[layer + 1]
        start = WEIGHT_STARTS[layer]
        below, above = UNIT_STARTS[layer], UNIT_STARTS[layer + 1]
        pair_rows((activations, below, UNITS), BATCH_SIZE, inputs, learner.paired_activations)
        pair_rows((deltas, above, UNITS), BATCH_SIZE, units, learner.paired_deltas)
        for unit in range(inputs):
            multiply(
                (learner.paired_activations, 2 * unit, 2 * inputs),
                (learner.paired_deltas, 0, units),
                (learner.gradients, start + unit * units),
                BATCH_SIZE,
            )
        if layer == 0:  # The network's inputs need no deltas.
            break
        for row in range(0, BATCH_SIZE * UNITS, UNITS):
            multiply((deltas, row + above, 2), (learner.backward, start, inputs), (sums, 0), units)
            for unit in range(0, inputs, LANES):
                values = (load(sums, unit) + (1 << (FACTOR_BITS - 1))) >> FACTOR_BITS
                active = load(activations, row + below + unit) > 0
                store(deltas, row + below + unit, clipped_lanes(values, MAX_DELTA) * active)


@inlined
def should_learn(learner: Learner) -> bool:
    """Count a sample, and say whether to learn from it."""
    learner.seen += 1
    return learner.seen <= _WARM_UP_SAMPLES or learner.seen % _LATER_STRIDE == 0


@inner
def learn(learner: Learner) -> None:
    """Keep a sample whose deltas are set. A whole batch makes one step of gradient ascent."""
    learner.batched += 1
    if learner.batched < BATCH_SIZE:
        return
    learner.batched = 0
    find_gradients(learner)
    weights = learner.weights
    limit = MAX_FACTOR << SPARE_BITS
    shift = _WARM_UP_RATE_BITS if learner.seen <= _WARM_UP_SAMPLES else _LATER_RATE_BITS
    for index in range(0, len(weights), LANES):
        step = (load(learner.gradients, index) + (1 << (shift - 1))) >> shift
        store(weights, index, clipped_lanes(load(weights, index) + step, limit))
    for layer in range(LAYERS):
        units = WIDTHS[layer + 1]
        for row in range(WEIGHT_STARTS[layer], WEIGHT_STARTS[layer + 1], 2 * units):
            for unit in range(0, units, LANES):
                upper, lower = load(weights, row + unit), load(weights, row + units + unit)
                store_pairs(
                    learner.forward, row + 2 * unit, upper >> SPARE_BITS, lower >> SPARE_BITS
                )
