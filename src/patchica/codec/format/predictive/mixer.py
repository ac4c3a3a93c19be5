"""One decision, under a weighted sum of logits whose weights keep learning."""

from patchica.codec.format.integers import clipped, rounded
from patchica.codec.format.predictive.arithmetic import LOG_BITS, MASS_BITS, POWER_BITS, logistic
from patchica.codec.format.predictive.candidates import CHANCE_BITS
from patchica.codec.format.predictive.histograms import Histograms, count_below
from patchica.codec.format.predictive.lanes import bit_length
from patchica.codec.format.predictive.layout import (
    FROM_ABOVE,
    FROM_LEFT,
    REPEATED,
    SMOOTH,
    VOICES,
    Record,
)
from patchica.codec.format.predictive.neighbors import ABOVE, ABOVE_LEFT, LEFT
from patchica.codec.format.rangecoder import CERTAIN, PROBABILITY_BITS, narrow
from patchica.common.arrays import Array
from patchica.common.jit import inlined, unsigned

_MIXER_BITS, _MIXER_RATE_BITS = 20, 13
_MAX_LOGIT, _MAX_MIXER = PROBABILITY_BITS << LOG_BITS, 8 << _MIXER_BITS


@inlined
def choose_weights(
    state: Record, histograms: Histograms, y: int, x: int, top: int, chance: int
) -> None:
    """A difference is trusted by how common its like was one row or column earlier."""
    for which, other, place in ((FROM_LEFT, ABOVE, x), (FROM_ABOVE, LEFT, y)):
        tree, like = state.trees[which], top + state.near[other] - state.near[ABOVE_LEFT]
        count = count_below(histograms, tree, like + 1) - count_below(histograms, tree, like)
        state.choices[which] = 2 * min(bit_length(count) // 2, 3) + place % 2
    state.choices[REPEATED] = state.choices[SMOOTH] = chance >> (CHANCE_BITS - 3)


@inlined
def decide(coder: tuple[Array, Array], state: Record, stage: int, bit: int) -> int:
    weights, logits, change = state.mixer[unsigned(stage)], state.logits, 0
    for voice in range(VOICES):
        change += weights[voice, unsigned(state.choices[voice])] * logits[voice]
    logit = clipped(logits[SMOOTH] + (change >> _MIXER_BITS), _MAX_LOGIT)
    probability = logistic(logit << (POWER_BITS - LOG_BITS)) >> (MASS_BITS - PROBABILITY_BITS)
    probability = min(max(probability, 1), CERTAIN - 1)
    registers, stream = coder
    bit = narrow(registers, stream, probability, bit)
    for voice in range(VOICES):
        choice = unsigned(state.choices[voice])
        step = rounded((bit * CERTAIN - probability) * logits[voice], _MIXER_RATE_BITS)
        weights[voice, choice] = clipped(weights[voice, choice] + step, _MAX_MIXER)
    return bit
