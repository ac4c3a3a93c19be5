"""Values that a sample may repeat exactly, as in masks, labels, text and padding.

Three are its neighbours. Two come from hash tables, of the sample that last followed the same
values at all the taps (the long hash) or at a few (the short one). Each candidate has a counter of
how often it was right, for each context: chiefly, which of the nearest samples equal it.
"""

import numpy as np

from patchica.codec.format.predictive.arithmetic import MASS_BITS
from patchica.codec.format.predictive.layout import (
    CANDIDATES,
    CONTEXT_BITS,
    HASHES,
    SLOT_BITS,
    TAPS,
    Learner,
)
from patchica.codec.format.predictive.neighbors import ABOVE, ABOVE_RIGHT, LEFT, NEAREST, Taps
from patchica.common.jit import inlined, unsigned
from patchica.common.lanes import LANES, as_bits, load, total, widened

NONE = -1

# A counter holds a chance, and below it a count. The chance is a running mean of the hits.
CHANCE_BITS, _COUNT_BITS = 21, 10
_MAX_COUNT = (1 << _COUNT_BITS) - 1
_RATE_BITS = 16
_RATES = (1 << _RATE_BITS) // (np.arange(_MAX_COUNT + 1) + 2)

_COPIED = (LEFT, ABOVE, ABOVE_RIGHT)  # the taps that are the first candidates
_LONG, _SHORT = len(_COPIED), len(_COPIED) + 1  # the candidates from the two hashes
_CONTEXT_TAPS = 4  # So many taps are in the context of those two.

# The hashes' factors come from the MINSTD random generator, past its first small numbers.
_MINSTD_FACTOR, _MINSTD_MODULUS, _FIRST_POWER = 48271, 2**31 - 1, 3
_FACTORS = np.array(
    [pow(_MINSTD_FACTOR, _FIRST_POWER + tap, _MINSTD_MODULUS) for tap in range(TAPS)], np.int32
)
# From the top, a slot holds bits of its hash that tell it from others, its repeats, and a value.
_CHECK_BITS, _REPEAT_BITS, _VALUE_BITS = 13, 2, 16
_MAX_REPEATS = (1 << _REPEAT_BITS) - 1

# A candidate's mass, on the mixture's scale, is about half its odds times its chance. The chance
# is taken in 256ths, and the odds as if they were 260ths, which keeps them finite.
_COARSE_BITS, _ODDS_WHOLE = 8, 260
_COARSE_CHANCES = np.arange(1 << _COARSE_BITS)
_MASSES = ((_COARSE_CHANCES**2) << (MASS_BITS - _COARSE_BITS - 1)) // (
    _ODDS_WHOLE - _COARSE_CHANCES
)


@inlined
def find_candidates(learner: Learner, taps: Taps) -> int:
    """Set the candidates and their chances. Returns the number of the likeliest."""
    near, candidates = learner.near, learner.candidates
    nearest = load(near, 0)
    terms = widened(nearest) * widened(load(_FACTORS, 0))
    learner.hashes[0] = total(terms + widened(load(near, LANES)) * widened(load(_FACTORS, LANES)))
    learner.hashes[1] = total(terms * widened(load(taps.in_short_hash, 0)))
    for which in range(HASHES):
        slot = learner.slots[_slot(learner, which)]
        known = slot != 0 and (slot >> (_REPEAT_BITS + _VALUE_BITS)) == _check(learner, which)
        learner.repeats[which] = (slot >> _VALUE_BITS) & _MAX_REPEATS if known else 0
        candidates[_LONG + which] = slot & ((1 << _VALUE_BITS) - 1) if known else NONE

    best = 0
    for index in range(CANDIDATES):
        if index < _LONG:
            candidates[index] = near[_COPIED[index]]
        value = candidates[index]
        equal_taps = as_bits(nearest == value)
        if index < _LONG:
            # Where a reference repeats one of its own neighbours, the sample tends to do the same.
            reference_repeats = near[unsigned(taps.counterparts[_COPIED[index]])] == near[NEAREST]
            # The long candidate is missing (0), another value (1) or this one (2).
            support = 0 if candidates[_LONG] == NONE else 1 + (candidates[_LONG] == value)
            evidence = (support << 1) + reference_repeats
            context = (evidence << NEAREST) + (equal_taps & ((1 << NEAREST) - 1))
        else:
            agreed = candidates[_LONG] == candidates[_SHORT]
            evidence = (agreed << _REPEAT_BITS) + learner.repeats[index - _LONG]
            context = (evidence << _CONTEXT_TAPS) + (equal_taps & ((1 << _CONTEXT_TAPS) - 1))
        learner.contexts[index] = (index << CONTEXT_BITS) + context
        learner.chances[index] = learner.counters[unsigned(learner.contexts[index])] >> _COUNT_BITS
        if learner.chances[index] > learner.chances[best]:
            best = index
    return best


@inlined
def _slot(learner: Learner, which: int) -> int:
    place = (learner.hashes[which] >> _CHECK_BITS) & ((1 << SLOT_BITS) - 1)
    return unsigned((which << SLOT_BITS) + place)


@inlined
def _check(learner: Learner, which: int) -> int:
    return learner.hashes[which] & ((1 << _CHECK_BITS) - 1)


@inlined
def weigh_candidates(learner: Learner, refuted: int) -> None:
    for index in range(CANDIDATES):
        mass = _MASSES[unsigned(learner.chances[index] >> (CHANCE_BITS - _COARSE_BITS))]
        learner.candidate_masses[index] = 0 if learner.candidates[index] == refuted else mass


@inlined
def candidates_below(learner: Learner, value: int) -> int:
    """Their mass below this value."""
    mass = 0
    for index in range(CANDIDATES):
        mass += learner.candidate_masses[index] if learner.candidates[index] < value else 0
    return mass


@inlined
def count_candidates(learner: Learner, sample: int) -> None:
    """Update the counters and the hash tables with the true sample."""
    for index in range(CANDIDATES):
        context = unsigned(learner.contexts[index])
        chance, count = divmod(learner.counters[context], 1 << _COUNT_BITS)
        target = (1 << CHANCE_BITS) - 1 if learner.candidates[index] == sample else 0
        chance += ((target - chance) * _RATES[unsigned(count)]) >> _RATE_BITS
        learner.counters[context] = (chance << _COUNT_BITS) + min(count + 1, _MAX_COUNT)
    for which in range(HASHES):
        repeats = learner.repeats[which] if learner.candidates[_LONG + which] == sample else 0
        head = (_check(learner, which) << _REPEAT_BITS) + min(repeats + 1, _MAX_REPEATS)
        learner.slots[_slot(learner, which)] = (head << _VALUE_BITS) + sample
