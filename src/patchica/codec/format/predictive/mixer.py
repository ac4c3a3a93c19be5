"""One decision, under a weighted sum of logits whose weights keep learning."""

from patchica.codec.format.integers import clipped, rounded
from patchica.codec.format.predictive.arithmetic import LOG_BITS, MASS_BITS, POWER_BITS, logistic
from patchica.codec.format.predictive.candidates import CHANCE_BITS
from patchica.codec.format.predictive.histograms import Histograms, count_below
from patchica.codec.format.predictive.layout import (
    BY_CANDIDATES,
    EXPERTS,
    FROM_ABOVE,
    FROM_LEFT,
    MIXER_CONTEXTS,
    MIXTURE,
    Learner,
)
from patchica.codec.format.predictive.neighbors import ABOVE, ABOVE_LEFT, LEFT
from patchica.codec.format.rangecoder import CERTAIN, PROBABILITY_BITS, narrow
from patchica.common.arrays import Array
from patchica.common.jit import inlined, unsigned
from patchica.common.lanes import bit_length

_WEIGHT_BITS = 20  # fractional bits
_MAX_WEIGHT = 8 << _WEIGHT_BITS
_RATE_BITS = 13  # The learning rate is a shift by so many.
_MAX_LOGIT = PROBABILITY_BITS << LOG_BITS  # that of the range coder's most extreme probability
_CONTEXT_BITS = (MIXER_CONTEXTS - 1).bit_length()
_MAX_COUNT_CLASS = MIXER_CONTEXTS // 2 - 1  # The other bit of the context is the parity.


@inlined
def choose_weights(
    learner: Learner, histograms: Histograms, y: int, x: int, top: int, chance: int
) -> None:
    """Set the context by which each expert's weight is chosen.

    A histogram of differences is trusted by how common it finds the same difference one row or
    column earlier. The mixture and the candidates go by the best candidate's `chance`.
    """
    for which, other, place in ((FROM_LEFT, ABOVE, x), (FROM_ABOVE, LEFT, y)):
        tree = learner.trees[which]
        earlier = top + learner.near[other] - learner.near[ABOVE_LEFT]
        count = count_below(histograms, tree, earlier + 1) - count_below(histograms, tree, earlier)
        count_class = min(bit_length(count) // 2, _MAX_COUNT_CLASS)
        learner.mixer_contexts[which] = 2 * count_class + place % 2
    chance_class = chance >> (CHANCE_BITS - _CONTEXT_BITS)
    learner.mixer_contexts[BY_CANDIDATES] = learner.mixer_contexts[MIXTURE] = chance_class


@inlined
def decide(coder: tuple[Array, Array], learner: Learner, stage: int, bit: int) -> int:
    """Code a bit under the mixture's logit, as all experts correct it, and learn from the bit."""
    weights = learner.mixer[unsigned(stage)]
    logits = learner.logits
    change = 0
    for expert in range(EXPERTS):
        change += weights[expert, unsigned(learner.mixer_contexts[expert])] * logits[expert]
    logit = clipped(logits[MIXTURE] + (change >> _WEIGHT_BITS), _MAX_LOGIT)
    probability = logistic(logit << (POWER_BITS - LOG_BITS)) >> (MASS_BITS - PROBABILITY_BITS)
    probability = min(max(probability, 1), CERTAIN - 1)
    registers, stream = coder
    bit = narrow(registers, stream, probability, bit)
    for expert in range(EXPERTS):
        context = unsigned(learner.mixer_contexts[expert])
        step = rounded((bit * CERTAIN - probability) * logits[expert], _RATE_BITS)
        weights[expert, context] = clipped(weights[expert, context] + step, _MAX_WEIGHT)
    return bit
