"""A sample as a series of binary decisions, each of which splits the cells that it may lie in.

The mixture, the candidates and each histogram are experts on a decision. Each gives a logit: the
log of the ratio of the masses that it has above and below the split.
"""

from patchica.codec.format.predictive.arithmetic import MASS_BITS, log2
from patchica.codec.format.predictive.candidates import NONE, candidates_below, weigh_candidates
from patchica.codec.format.predictive.cells import Cells, cell_of, edge_below, first_value
from patchica.codec.format.predictive.histograms import Histograms, count_below
from patchica.codec.format.predictive.layout import (
    BY_CANDIDATES,
    EXPERTS,
    HISTOGRAMS,
    MIXTURE,
    STAGES,
    Learner,
)
from patchica.codec.format.predictive.mixer import decide
from patchica.codec.format.predictive.mixture import EDGE_BITS, mass_below
from patchica.common.arrays import Array
from patchica.common.jit import inlined, unsigned
from patchica.common.lanes import bit_length

_MASS_FLOOR = 1 << 10  # It limits what a wild sample can cost.
_LOW, _SPLIT, _HIGH = range(3)  # `below` has what each expert holds below these three values.
_OUTWARD_STAGES = 3  # of the mixer, for the first, the second and all later steps outwards


@inlined
def code_cell(
    coder: tuple[Array, Array],
    learner: Learner,
    histograms: Histograms,
    cells: Cells,
    refuted: int,
    sample: int,
) -> int:
    """Code which cell the sample lies in, and return it. A reader ignores `sample`.

    Splits move outwards from the centre until they pass the sample, and then halve what is left.
    `refuted` is a candidate that the sample is known not to be, or NONE.
    """
    below = learner.below
    refuted_mass = 0
    if refuted != NONE and cells.bound == 0:
        refuted_mass = mass_below(learner, edge_below(cells, refuted + 1))
        refuted_mass -= mass_below(learner, edge_below(cells, refuted))
    weigh_candidates(learner, refuted)
    for expert in range(EXPERTS):
        below[_LOW, expert] = 0
    for which in range(HISTOGRAMS):
        below[_HIGH, which] = learner.totals[which]
    below[_HIGH, MIXTURE] = (1 << MASS_BITS) - refuted_mass
    below[_HIGH, BY_CANDIDATES] = candidates_below(learner, cells.top + 1)

    low, high = cell_of(cells, 0), cell_of(cells, cells.top) + 1
    # The first stride is twice the mixture's width, rounded down to a power of two.
    cells_in_width = (learner.width >> (EDGE_BITS - 1)) // (2 * cells.bound + 1)
    stride = 1 << max(bit_length(cells_in_width) - 1, 0)
    middle = min(1, high - 1)
    steps = 0
    rose = fell = False
    while high - low > 1:
        stage = min(steps, _OUTWARD_STAGES - 1)
        if (rose and fell) or not low < middle < high:
            middle = (low + high) >> 1
            rose = fell = True
            stage = min(_OUTWARD_STAGES - 1 + bit_length(high - low - 1), STAGES - 1)
        split = first_value(cells, middle)
        for which in range(HISTOGRAMS):
            place = learner.shifts[which] + split
            below[_SPLIT, which] = count_below(histograms, learner.trees[which], place)
        mass = mass_below(learner, edge_below(cells, split))
        below[_SPLIT, MIXTURE] = mass - refuted_mass if refuted < split else mass
        below[_SPLIT, BY_CANDIDATES] = candidates_below(learner, split)
        _set_logits(learner)

        bit = decide(coder, learner, stage, 1 if sample >= split else 0)
        for expert in range(EXPERTS):
            below[unsigned(_LOW if bit else _HIGH), expert] = below[_SPLIT, expert]
        if steps > 1:
            stride *= 2
        if bit:
            low = middle
            middle += stride
            rose = True
        else:
            high = middle
            middle -= stride
            fell = True
        steps += 1
    return low


@inlined
def _set_logits(learner: Learner) -> None:
    for which in range(HISTOGRAMS):
        lower, upper = _masses_around_split(learner, which)
        # Each count gains a half, so that none is 0.
        learner.logits[which] = log2(2 * upper + 1) - log2(2 * lower + 1)
    lower, upper = _masses_around_split(learner, MIXTURE)
    lower, upper = max(lower, 0) + _MASS_FLOOR, max(upper, 0) + _MASS_FLOOR
    learner.logits[MIXTURE] = log2(upper) - log2(lower)
    # The candidates' logit is what they change in the mixture's.
    more_lower, more_upper = _masses_around_split(learner, BY_CANDIDATES)
    with_candidates = log2(upper + more_upper) - log2(lower + more_lower)
    learner.logits[BY_CANDIDATES] = with_candidates - learner.logits[MIXTURE]


@inlined
def _masses_around_split(learner: Learner, expert: int) -> tuple[int, int]:
    below = learner.below
    return below[_SPLIT, expert] - below[_LOW, expert], below[_HIGH, expert] - below[_SPLIT, expert]
