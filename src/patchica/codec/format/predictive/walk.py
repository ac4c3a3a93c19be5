"""The order of a plane's decisions. One walk reads and writes, so the two cannot disagree."""

from typing import NamedTuple

from patchica.codec.format.integers import rounded, within
from patchica.codec.format.predictive import regression
from patchica.codec.format.predictive.bisection import code_cell
from patchica.codec.format.predictive.candidates import (
    CHANCE_BITS,
    NONE,
    count_candidates,
    find_candidates,
)
from patchica.codec.format.predictive.cells import Cells, edge_below, first_value, middle_value
from patchica.codec.format.predictive.features import local_scale, set_inputs, set_other_inputs
from patchica.codec.format.predictive.histograms import Histograms, choose_histograms, count_sample
from patchica.codec.format.predictive.layout import FRACTION_BITS, RUN, WIDTHS, Plane, Record
from patchica.codec.format.predictive.mixer import choose_weights
from patchica.codec.format.predictive.mixture import EDGE_BITS, set_deltas, set_mixture
from patchica.codec.format.predictive.neighbors import Taps, fetch, subtract_parents
from patchica.codec.format.predictive.network import is_lesson, learn, run_network
from patchica.codec.format.predictive.regression import Regression
from patchica.codec.format.rangecoder import PROBABILITY_BITS, narrow
from patchica.common.arrays import Array
from patchica.common.jit import borrowed, inlined, kernel

# A sure candidate is asked about first, which spares all else. A likely one centres the cells.
_SURE, _LIKELY = 63 << (CHANCE_BITS - 6), 3 << (CHANCE_BITS - 2)
_SPREAD_BITS = 4  # A column's spread forgets a sixteenth with each sample.
_INPUTS = WIDTHS[0]


class Surroundings(NamedTuple):
    """What a plane starts afresh."""

    taps: Taps
    regression: Regression
    histograms: Histograms
    spreads: Array  # for each column, the mean error far around it
    log: Array  # For training, each sample's inputs, edges and scale. Otherwise it has no rows.


@kernel
def code_plane(
    coder: tuple[Array, Array], states: Array, plane: Plane, around: Surroundings
) -> None:
    """Code all samples. A writer's are replaced by those that a reader will get."""
    coder, plane, around = borrowed(coder), borrowed(plane), borrowed(around)
    registers, stream = coder
    state = states[0]
    for y in range(plane.height):
        for first in range(0, plane.width, RUN):
            opened = False
            for x in range(first, min(first + RUN, plane.width)):
                here = plane.start + y * plane.width + x
                fetch(plane, around.taps, plane.samples, y, x, state.near)
                best = find_candidates(state, around.taps)
                chance, sample, repeated = state.chances[best], state.candidates[best], 0
                if not 0 <= sample <= plane.top:  # It may come from another channel.
                    chance = 0
                if chance >= _SURE:
                    fits = abs(plane.samples[here] - sample) <= plane.bound
                    probability = chance >> (CHANCE_BITS - PROBABILITY_BITS)
                    repeated = narrow(registers, stream, probability, int(fits))
                if not repeated:
                    if not opened:
                        regression.open_run(state, around.regression, first // RUN)
                        opened = True
                    sample = _code_sample(coder, state, plane, around, (y, x), (sample, chance))
                plane.samples[here] = sample
                count_candidates(state, sample)
            if opened:
                regression.close_run(state, around.regression, first // RUN)


@inlined
def _code_sample(
    coder: tuple[Array, Array],
    state: Record,
    plane: Plane,
    around: Surroundings,
    place: tuple[int, int],
    candidate: tuple[int, int],
) -> int:
    (y, x), (likeliest, chance) = place, candidate
    taps, spreads, here = around.taps, around.spreads, plane.start + y * plane.width + x
    fetch(plane, taps, plane.errors, y, x, state.errors)
    subtract_parents(state, taps)
    prediction, scale = regression.predict(state, plane.top), local_scale(state, taps, plane.bound)
    spread = (spreads[max(x - 1, 0)] + spreads[min(x + 2, plane.width - 1)]) // 2
    set_inputs(state, taps, prediction, scale)
    set_other_inputs(state, plane, place, prediction, scale, spread >> _SPREAD_BITS)
    run_network(state)
    mean = (prediction << (EDGE_BITS - FRACTION_BITS)) + set_mixture(state, scale)

    center, refuted = within(rounded(mean, EDGE_BITS), plane.top), NONE
    if chance >= _SURE:
        refuted = likeliest
    elif chance >= _LIKELY and abs(likeliest - center) <= plane.bound:
        center = likeliest  # Within a bound, this lets areas stay flat.
    cells = Cells(center, plane.bound, plane.top, prediction)
    choose_histograms(state, around.histograms, x, plane.top)
    choose_weights(state, around.histograms, y, x, plane.top, chance)
    cell = code_cell(coder, state, around.histograms, cells, refuted, plane.samples[here])
    sample = middle_value(cells, cell)

    low = edge_below(cells, first_value(cells, cell))
    high = edge_below(cells, first_value(cells, cell + 1))
    if len(around.log):
        entry = around.log[y * plane.width + x]
        for index in range(_INPUTS):
            entry[index] = state.activations[state.batched, index]
        entry[_INPUTS], entry[_INPUTS + 1], entry[_INPUTS + 2] = low, high, scale
    if is_lesson(state):
        set_deltas(state, low, high, scale)
        learn(state)
    error = (sample << FRACTION_BITS) - prediction
    plane.errors[here], spreads[x] = error, spread + abs(error) - (spread >> _SPREAD_BITS)
    regression.add_row(state, x % RUN, sample, (3 * scale + abs(error)) // 4)
    count_sample(state, around.histograms, x, sample)
    return sample
