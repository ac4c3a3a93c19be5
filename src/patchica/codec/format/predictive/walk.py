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
from patchica.codec.format.predictive.layout import (
    FRACTION_BITS,
    RUN_LENGTH,
    WIDTHS,
    Learner,
    SamplePlane,
)
from patchica.codec.format.predictive.mixer import choose_weights
from patchica.codec.format.predictive.mixture import EDGE_BITS, set_deltas, set_mixture
from patchica.codec.format.predictive.neighbors import Taps, fetch, subtract_parents
from patchica.codec.format.predictive.network import learn, run_network, should_learn
from patchica.codec.format.predictive.regression import Regression
from patchica.codec.format.rangecoder import PROBABILITY_BITS, narrow
from patchica.common.arrays import Array
from patchica.common.jit import inlined, kernel

# A sure candidate is asked about first, which spares all else. A likely one centres the cells.
_SURE = int(63 / 64 * (1 << CHANCE_BITS))
_LIKELY = int(3 / 4 * (1 << CHANCE_BITS))
_SPREAD_BITS = 4  # A column's spread forgets a sixteenth with each sample.
# A sample's typical error is a weighted mean of the local scale and of its own error.
_SCALE_WEIGHT = 3
_INPUTS = WIDTHS[0]


class PlaneState(NamedTuple):
    """What each plane starts afresh, whereas a `Learner` goes on from plane to plane."""

    taps: Taps
    regression: Regression
    histograms: Histograms
    spreads: Array  # for each column, the mean error far around it
    log: Array  # For training, each sample's inputs, edges and scale. Otherwise it has no rows.


@kernel
def code_plane(
    coder: tuple[Array, Array], learners: Array, plane: SamplePlane, state: PlaneState
) -> None:
    """Code all samples. A writer's are replaced by those that a reader will get."""
    # Numba compiles a function anew for each kind of caller, so all are called from inlined ones.
    _code_rows(coder, learners[0], plane, state)


@inlined
def _code_rows(
    coder: tuple[Array, Array], learner: Learner, plane: SamplePlane, state: PlaneState
) -> None:
    registers, stream = coder
    for y in range(plane.height):
        for first in range(0, plane.width, RUN_LENGTH):
            opened = False  # A run of nothing but repeats needs no regression.
            for x in range(first, min(first + RUN_LENGTH, plane.width)):
                here = plane.start + y * plane.width + x
                fetch(plane, state.taps, plane.samples, y, x, learner.near)
                best = find_candidates(learner, state.taps)
                sample = learner.candidates[best]
                chance = learner.chances[best]
                repeated = 0
                if not 0 <= sample <= plane.top:  # It may come from another channel.
                    chance = 0
                if chance >= _SURE:
                    fits = abs(plane.samples[here] - sample) <= plane.bound
                    probability = chance >> (CHANCE_BITS - PROBABILITY_BITS)
                    repeated = narrow(registers, stream, probability, 1 if fits else 0)
                if not repeated:
                    if not opened:
                        regression.open_run(learner, state.regression, first // RUN_LENGTH)
                        opened = True
                    sample = _code_sample(coder, learner, plane, state, (y, x), (sample, chance))
                plane.samples[here] = sample
                count_candidates(learner, sample)
            if opened:
                regression.close_run(learner, state.regression, first // RUN_LENGTH)


@inlined
def _code_sample(
    coder: tuple[Array, Array],
    learner: Learner,
    plane: SamplePlane,
    state: PlaneState,
    place: tuple[int, int],
    candidate: tuple[int, int],
) -> int:
    """Predict a sample, code it and learn from it. Returns it as a reader gets it."""
    y, x = place
    likeliest, chance = candidate
    taps, spreads = state.taps, state.spreads
    here = plane.start + y * plane.width + x
    fetch(plane, taps, plane.errors, y, x, learner.errors)
    subtract_parents(learner, taps)
    prediction = regression.predict(learner, plane.top)
    scale = local_scale(learner, taps, plane.bound)
    spread = (spreads[max(x - 1, 0)] + spreads[min(x + 2, plane.width - 1)]) // 2
    set_inputs(learner, taps, prediction, scale)
    set_other_inputs(learner, plane, place, prediction, scale, spread >> _SPREAD_BITS)
    run_network(learner)
    mean = (prediction << (EDGE_BITS - FRACTION_BITS)) + set_mixture(learner, scale)

    center = within(rounded(mean, EDGE_BITS), plane.top)
    refuted = NONE
    if chance >= _SURE:
        refuted = likeliest
    elif chance >= _LIKELY and abs(likeliest - center) <= plane.bound:
        center = likeliest  # Within a bound, this lets areas stay flat.
    cells = Cells(center, plane.bound, plane.top, prediction)
    choose_histograms(learner, state.histograms, x, plane.top)
    choose_weights(learner, state.histograms, y, x, plane.top, chance)
    cell = code_cell(coder, learner, state.histograms, cells, refuted, plane.samples[here])
    sample = middle_value(cells, cell)

    low = edge_below(cells, first_value(cells, cell))
    high = edge_below(cells, first_value(cells, cell + 1))
    if len(state.log):
        entry = state.log[y * plane.width + x]
        for index in range(_INPUTS):
            entry[index] = learner.activations[learner.batched, index]
        entry[_INPUTS], entry[_INPUTS + 1], entry[_INPUTS + 2] = low, high, scale
    if should_learn(learner):
        set_deltas(learner, low, high, scale)
        learn(learner)
    error = (sample << FRACTION_BITS) - prediction
    plane.errors[here] = error
    spreads[x] = spread + abs(error) - (spread >> _SPREAD_BITS)
    typical_error = (_SCALE_WEIGHT * scale + abs(error)) // (_SCALE_WEIGHT + 1)
    regression.add_row(learner, x % RUN_LENGTH, sample, typical_error)
    count_sample(learner, state.histograms, x, sample)
    return sample
