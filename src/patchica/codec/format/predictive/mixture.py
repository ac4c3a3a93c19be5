"""A sample's distribution: a mixture of logistic laws, whose parameters the network gives."""

import numpy as np

from patchica.codec.format.integers import clipped, rounded
from patchica.codec.format.predictive.arithmetic import (
    CURVE_REACH,
    LOG_BITS,
    MASS_BITS,
    POWER_BITS,
    POWERS,
    exp2,
    logistic,
)
from patchica.codec.format.predictive.layout import COMPONENTS, FRACTION_BITS, Record
from patchica.codec.format.predictive.network import DELTA_BITS, MAX_DELTA, OUTPUTS, output
from patchica.common.jit import inlined, inner, unsigned

EDGE_BITS = 8  # fractional bits of means, widths and edges, which count from the prediction
BEYOND = 1 << 26  # an edge past all samples: the lowest and the highest take the whole tail

_SHARES, _MEANS, _WIDTHS = (part * COMPONENTS for part in range(3))  # among the outputs
_MAX_OUTPUT = 6 << DELTA_BITS
_OWN_BITS = FRACTION_BITS + POWER_BITS  # of a component's width
_SHARPNESS_BITS = 24  # of its reciprocal
_LN_2 = 710  # with DELTA_BITS

# x / (eˣ − 1), for a cell of x = ln 2 · index / 16: what it gains from a narrower law.
_NARROWING_BITS = 4
_INDICES = np.arange(1, 256)
_GROWTH = (POWERS[16 * (_INDICES % 16)].astype(np.int64) << (_INDICES // 16)) - (1 << POWER_BITS)
_NARROWING = np.append(
    1 << DELTA_BITS, ((_INDICES * _LN_2) << (POWER_BITS - _NARROWING_BITS)) // _GROWTH
)


@inlined
def _limited(state: Record, index: int) -> int:
    return clipped(output(state, index), _MAX_OUTPUT)


@inlined
def _power(state: Record, index: int) -> int:
    return exp2(_limited(state, index) >> (DELTA_BITS - LOG_BITS))


@inner
def set_mixture(state: Record, scale: int) -> int:
    """Returns its mean."""
    whole, mean, width = 0, 0, 0
    for k in range(COMPONENTS):
        state.shares[k] = _power(state, _SHARES + k)
        whole += state.shares[k]
    for k in range(COMPONENTS):
        own_mean = scale * _limited(state, _MEANS + k)
        own_width = scale * _power(state, _WIDTHS + k)
        state.shares[k] = (state.shares[k] << POWER_BITS) // whole
        state.means[k] = own_mean >> (FRACTION_BITS + DELTA_BITS - EDGE_BITS)
        state.sharpness[k] = (1 << (_SHARPNESS_BITS + _OWN_BITS)) // own_width
        mean += state.shares[k] * state.means[k]
        width += state.shares[k] * own_width
    state.width = width >> (POWER_BITS + _OWN_BITS - EDGE_BITS)
    return mean >> POWER_BITS


@inlined
def _place(state: Record, k: int, edge: int) -> int:
    """On a component's curve."""
    place = (edge - state.means[k]) * state.sharpness[k]
    return clipped(place >> (EDGE_BITS + _SHARPNESS_BITS - POWER_BITS), CURVE_REACH << POWER_BITS)


@inlined
def mass_below(state: Record, edge: int) -> int:
    mass = 0
    for k in range(COMPONENTS):
        mass += state.shares[k] * logistic(_place(state, k, edge))
    return mass >> POWER_BITS


@inner
def set_deltas(state: Record, low: int, high: int, scale: int) -> None:
    """For each output, the gradient of the log of the mass between two edges."""
    whole, one = 0, 1 << MASS_BITS
    for k in range(COMPONENTS):
        start, end = _place(state, k, low), _place(state, k, high)
        below, above = logistic(start), logistic(end)
        state.masses[k] = state.shares[k] * (above - below + 1)
        whole += state.masses[k]
        side = (below + above - one) >> (MASS_BITS - DELTA_BITS)
        state.pulls[k] = (side * state.sharpness[k] * scale) >> (_SHARPNESS_BITS + FRACTION_BITS)
        tails = (start * below - end * (one - above)) >> (POWER_BITS + MASS_BITS - DELTA_BITS)
        cell = min((end - start) >> (POWER_BITS - _NARROWING_BITS), len(_NARROWING) - 1)
        state.stretches[k] = ((tails * _LN_2) >> DELTA_BITS) - _NARROWING[unsigned(cell)]
    for k in range(COMPONENTS):
        credit = (state.masses[k] << DELTA_BITS) // whole
        _set_delta(state, _SHARES + k, credit - (state.shares[k] >> (POWER_BITS - DELTA_BITS)))
        _set_delta(state, _MEANS + k, rounded(credit * state.pulls[k], DELTA_BITS))
        _set_delta(state, _WIDTHS + k, rounded(credit * state.stretches[k], DELTA_BITS))


@inlined
def _set_delta(state: Record, index: int, gradient: int) -> None:
    """An output past its limit is drawn back, or else it could run away."""
    excess = output(state, index) - _limited(state, index)
    delta = clipped(gradient, MAX_DELTA) - (excess >> 2)
    state.deltas[state.batched, OUTPUTS + index] = clipped(delta, MAX_DELTA)
