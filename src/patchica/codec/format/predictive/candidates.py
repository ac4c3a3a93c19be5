"""Values that a sample may repeat exactly, as in masks, labels, text and padding.

Three are its neighbours, and two followed the same surroundings before. Each has a counter of how
often it was right, for each pattern of the nearest samples that equal it.
"""

import numpy as np

from patchica.codec.format.predictive.lanes import LANES, as_bits, load, total, widened
from patchica.codec.format.predictive.layout import (
    CANDIDATES,
    CONTEXT_BITS,
    HASHES,
    SLOT_BITS,
    TAPS,
    Record,
)
from patchica.codec.format.predictive.neighbors import ABOVE, ABOVE_RIGHT, LEFT, NEAREST, Taps
from patchica.common.jit import inlined, inner, unsigned

NONE = -1
CHANCE_BITS, _COUNT_BITS = 21, 10  # A counter holds a chance, and below it a count.
_MAX_COUNT = (1 << _COUNT_BITS) - 1
_RATE_BITS = 16
_RATES = (1 << _RATE_BITS) // (np.arange(_MAX_COUNT + 1) + 2)

_COPIED = (LEFT, ABOVE, ABOVE_RIGHT)
_LONG, _SHORT = len(_COPIED), len(_COPIED) + 1  # those that followed all the taps, and a few
_FACTORS = np.array([pow(48271, tap + 3, 2**31 - 1) for tap in range(TAPS)], np.int32)
_CHECK_BITS, _REPEAT_BITS, _VALUE_BITS = 13, 2, 16  # A slot holds these, from the top.
_MAX_REPEATS = (1 << _REPEAT_BITS) - 1

# A chance in 256ths, as a mass beside the mixture's: its odds, times the chance once more.
_MASSES = (np.arange(256) ** 2 << 21) // (260 - np.arange(256))


@inlined
def find_candidates(state: Record, taps: Taps) -> int:
    """Returns the number of the likeliest."""
    near, candidates, nearest = state.near, state.candidates, load(state.near, 0)
    terms = widened(nearest) * widened(load(_FACTORS, 0))
    state.hashes[0] = total(terms + widened(load(near, LANES)) * widened(load(_FACTORS, LANES)))
    state.hashes[1] = total(terms * widened(load(taps.few, 0)))
    for which in range(HASHES):
        slot = state.slots[_slot(state, which)]
        known = slot != 0 and slot >> (_REPEAT_BITS + _VALUE_BITS) == _check(state, which)
        state.repeats[which] = (slot >> _VALUE_BITS) & _MAX_REPEATS if known else 0
        candidates[_LONG + which] = slot & ((1 << _VALUE_BITS) - 1) if known else NONE

    best = 0
    for index in range(CANDIDATES):
        if index < _LONG:
            candidates[index] = near[_COPIED[index]]
        value = candidates[index]
        equal = as_bits(nearest == value)
        if index < _LONG:
            # Where a reference repeats one of its own neighbours, the sample tends to do the same.
            echo = near[unsigned(taps.echoes[_COPIED[index]])] == near[NEAREST]
            support = 0 if candidates[_LONG] == NONE else 1 + (candidates[_LONG] == value)
            context = (equal & ((1 << NEAREST) - 1)) + ((echo + 2 * support) << NEAREST)
        else:
            agreed = candidates[_LONG] == candidates[_SHORT]
            context = (equal & 15) + 16 * state.repeats[index - _LONG] + 64 * agreed
        state.contexts[index] = (index << CONTEXT_BITS) + context
        state.chances[index] = state.counters[unsigned(state.contexts[index])] >> _COUNT_BITS
        if state.chances[index] > state.chances[best]:
            best = index
    return best


@inlined
def _slot(state: Record, which: int) -> int:
    place = (state.hashes[which] >> _CHECK_BITS) & ((1 << SLOT_BITS) - 1)
    return unsigned((which << SLOT_BITS) + place)


@inlined
def _check(state: Record, which: int) -> int:
    return state.hashes[which] & ((1 << _CHECK_BITS) - 1)


@inlined
def weigh_candidates(state: Record, refuted: int) -> None:
    for index in range(CANDIDATES):
        mass = _MASSES[unsigned(state.chances[index] >> (CHANCE_BITS - 8))]
        state.candidate_masses[index] = 0 if state.candidates[index] == refuted else mass


@inlined
def candidates_below(state: Record, value: int) -> int:
    mass = 0
    for index in range(CANDIDATES):
        mass += state.candidate_masses[index] * (state.candidates[index] < value)
    return mass


@inner
def count_candidates(state: Record, sample: int) -> None:
    for index in range(CANDIDATES):
        context = unsigned(state.contexts[index])
        chance, count = divmod(state.counters[context], 1 << _COUNT_BITS)
        target = ((1 << CHANCE_BITS) - 1) * (state.candidates[index] == sample)
        chance += ((target - chance) * _RATES[unsigned(count)]) >> _RATE_BITS
        state.counters[context] = (chance << _COUNT_BITS) + min(count + 1, _MAX_COUNT)
    for which in range(HASHES):
        repeats = state.repeats[which] if state.candidates[_LONG + which] == sample else 0
        head = (_check(state, which) << _REPEAT_BITS) + min(repeats + 1, _MAX_REPEATS)
        state.slots[_slot(state, which)] = (head << _VALUE_BITS) + sample
