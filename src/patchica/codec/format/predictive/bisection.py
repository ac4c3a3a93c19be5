"""A sample as a series of binary decisions, each of which parts the cells that it may lie in.

The mixture, the candidates and each histogram have a voice in a decision: the log of the ratio of
what they hold in its two parts.
"""

from patchica.codec.format.predictive.arithmetic import MASS_BITS, log2
from patchica.codec.format.predictive.candidates import NONE, candidates_below, weigh_candidates
from patchica.codec.format.predictive.cells import Cells, cell_of, edge_below, first_value
from patchica.codec.format.predictive.histograms import Histograms, count_below
from patchica.codec.format.predictive.lanes import bit_length
from patchica.codec.format.predictive.layout import (
    HISTOGRAMS,
    REPEATED,
    SMOOTH,
    STAGES,
    VOICES,
    Record,
)
from patchica.codec.format.predictive.mixer import decide
from patchica.codec.format.predictive.mixture import EDGE_BITS, mass_below
from patchica.common.arrays import Array
from patchica.common.jit import inlined, unsigned

_MASS_FLOOR = 1 << 10  # It limits what a wild sample can cost.
_LOW, _SPLIT, _HIGH = range(3)  # `below` has what each voice holds below these three values.
_OUTWARD_STAGES = 3


@inlined
def code_cell(
    coder: tuple[Array, Array],
    state: Record,
    histograms: Histograms,
    cells: Cells,
    refuted: int,
    sample: int,
) -> int:
    """Steps go outwards from the centre until they pass the sample, and then by halves.

    `refuted` is a candidate that the sample is known not to be, or NONE.
    """
    below, refuted_mass = state.below, 0
    if refuted != NONE and cells.bound == 0:
        refuted_mass = mass_below(state, edge_below(cells, refuted + 1))
        refuted_mass -= mass_below(state, edge_below(cells, refuted))
    weigh_candidates(state, refuted)
    for voice in range(VOICES):
        below[_LOW, voice] = 0
    for which in range(HISTOGRAMS):
        below[_HIGH, which] = state.totals[which]
    below[_HIGH, SMOOTH] = (1 << MASS_BITS) - refuted_mass
    below[_HIGH, REPEATED] = candidates_below(state, cells.top + 1)

    low, high = cell_of(cells, 0), cell_of(cells, cells.top) + 1
    cells_in_width = (state.width >> (EDGE_BITS - 1)) // (2 * cells.bound + 1)
    stride = 1 << max(bit_length(cells_in_width) - 1, 0)
    middle, steps, rose, fell = min(1, high - 1), 0, False, False
    while high - low > 1:
        stage = min(steps, _OUTWARD_STAGES - 1)
        if (rose and fell) or not low < middle < high:
            middle, rose, fell = (low + high) >> 1, True, True
            stage = min(_OUTWARD_STAGES - 1 + bit_length(high - low - 1), STAGES - 1)
        split = first_value(cells, middle)
        for which in range(HISTOGRAMS):
            place = state.shifts[which] + split
            below[_SPLIT, which] = count_below(histograms, state.trees[which], place)
        mass = mass_below(state, edge_below(cells, split))
        below[_SPLIT, SMOOTH] = mass - refuted_mass * (refuted < split)
        below[_SPLIT, REPEATED] = candidates_below(state, split)
        _set_logits(state)

        bit = decide(coder, state, stage, int(sample >= split))
        for voice in range(VOICES):
            below[unsigned(_LOW if bit else _HIGH), voice] = below[_SPLIT, voice]
        if steps > 1:
            stride *= 2
        if bit:
            low, middle, rose = middle, middle + stride, True
        else:
            high, middle, fell = middle, middle - stride, True
        steps += 1
    return low


@inlined
def _set_logits(state: Record) -> None:
    for which in range(HISTOGRAMS):
        lower, upper = _parts(state, which)
        state.logits[which] = log2(2 * upper + 1) - log2(2 * lower + 1)
    lower, upper = _parts(state, SMOOTH)
    lower, upper = max(lower, 0) + _MASS_FLOOR, max(upper, 0) + _MASS_FLOOR
    state.logits[SMOOTH] = log2(upper) - log2(lower)
    more_lower, more_upper = _parts(state, REPEATED)
    with_candidates = log2(upper + more_upper) - log2(lower + more_lower)
    state.logits[REPEATED] = with_candidates - state.logits[SMOOTH]


@inlined
def _parts(state: Record, voice: int) -> tuple[int, int]:
    below = state.below
    return below[_SPLIT, voice] - below[_LOW, voice], below[_HIGH, voice] - below[_SPLIT, voice]
