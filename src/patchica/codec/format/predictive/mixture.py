"""A sample's distribution: a logistic mixture, whose parameters the network gives."""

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
from patchica.codec.format.predictive.layout import COMPONENTS, FRACTION_BITS, Learner
from patchica.codec.format.predictive.network import DELTA_BITS, MAX_DELTA, OUTPUTS, output
from patchica.common.jit import inlined, inner, unsigned

EDGE_BITS = 8  # fractional bits of means, widths and edges, which count from the prediction
BEYOND = 1 << 26  # an edge past all samples: the lowest and the highest take the whole tail

# Where the components' log shares, means and log widths start among the network's outputs.
_SHARES, _MEANS, _WIDTHS = (part * COMPONENTS for part in range(3))
_MAX_OUTPUT = 6 << DELTA_BITS
_EXCESS_SHIFT = 2  # An output past that limit is drawn back by a quarter of its excess.
_WIDTH_BITS = FRACTION_BITS + POWER_BITS  # fractional bits of a component's width
_INVERSE_BITS = 24  # of its reciprocal
_LN_2 = 710  # with DELTA_BITS

# A term of the gradient for a width: x / (eˣ − 1), where the cell is x = ln 2 · index / 16 widths
# wide. It is what the cell gains from a narrower distribution.
_NARROWING_BITS, _NARROWING_LENGTH = 4, 256


def _narrowing(index: int) -> int:
    if index == 0:
        return 1 << DELTA_BITS
    octaves, fraction = divmod(index << (LOG_BITS - _NARROWING_BITS), 1 << LOG_BITS)
    growth = (int(POWERS[fraction]) << octaves) - (1 << POWER_BITS)
    return ((index * _LN_2) << (POWER_BITS - _NARROWING_BITS)) // growth


_NARROWING = np.array([_narrowing(index) for index in range(_NARROWING_LENGTH)], np.int64)


@inlined
def _limited(learner: Learner, index: int) -> int:
    return clipped(output(learner, index), _MAX_OUTPUT)


@inlined
def _power(learner: Learner, index: int) -> int:
    return exp2(_limited(learner, index) >> (DELTA_BITS - LOG_BITS))


@inner
def set_mixture(learner: Learner, scale: int) -> int:
    """From the network's outputs, which are in units of `scale`. Returns the mixture's mean."""
    total, mean, width = 0, 0, 0
    for k in range(COMPONENTS):
        learner.shares[k] = _power(learner, _SHARES + k)
        total += learner.shares[k]
    for k in range(COMPONENTS):
        component_mean = scale * _limited(learner, _MEANS + k)
        component_width = scale * _power(learner, _WIDTHS + k)
        learner.shares[k] = (learner.shares[k] << POWER_BITS) // total
        learner.means[k] = component_mean >> (FRACTION_BITS + DELTA_BITS - EDGE_BITS)
        learner.inverse_widths[k] = (1 << (_INVERSE_BITS + _WIDTH_BITS)) // component_width
        mean += learner.shares[k] * learner.means[k]
        width += learner.shares[k] * component_width
    learner.width = width >> (POWER_BITS + _WIDTH_BITS - EDGE_BITS)
    return mean >> POWER_BITS


@inlined
def _place(learner: Learner, k: int, edge: int) -> int:
    """How many widths the edge lies above the mean of component k."""
    place = (edge - learner.means[k]) * learner.inverse_widths[k]
    return clipped(place >> (EDGE_BITS + _INVERSE_BITS - POWER_BITS), CURVE_REACH << POWER_BITS)


@inlined
def mass_below(learner: Learner, edge: int) -> int:
    mass = 0
    for k in range(COMPONENTS):
        mass += learner.shares[k] * logistic(_place(learner, k, edge))
    return mass >> POWER_BITS


@inner
def set_deltas(learner: Learner, low: int, high: int, scale: int) -> None:
    """For each output, the gradient of the log of the mass between two edges."""
    one = 1 << MASS_BITS
    total = 0
    for k in range(COMPONENTS):
        start, end = _place(learner, k, low), _place(learner, k, high)
        below, above = logistic(start), logistic(end)
        learner.masses[k] = learner.shares[k] * (above - below + 1)
        total += learner.masses[k]
        off_center = (below + above - one) >> (MASS_BITS - DELTA_BITS)
        slope = off_center * learner.inverse_widths[k] * scale
        learner.mean_gradients[k] = slope >> (_INVERSE_BITS + FRACTION_BITS)
        tails = (start * below - end * (one - above)) >> (POWER_BITS + MASS_BITS - DELTA_BITS)
        cell = min((end - start) >> (POWER_BITS - _NARROWING_BITS), len(_NARROWING) - 1)
        learner.width_gradients[k] = ((tails * _LN_2) >> DELTA_BITS) - _NARROWING[unsigned(cell)]
    for k in range(COMPONENTS):
        responsibility = (learner.masses[k] << DELTA_BITS) // total
        for_share = responsibility - (learner.shares[k] >> (POWER_BITS - DELTA_BITS))
        for_mean = rounded(responsibility * learner.mean_gradients[k], DELTA_BITS)
        for_width = rounded(responsibility * learner.width_gradients[k], DELTA_BITS)
        _set_delta(learner, _SHARES + k, for_share)
        _set_delta(learner, _MEANS + k, for_mean)
        _set_delta(learner, _WIDTHS + k, for_width)


@inlined
def _set_delta(learner: Learner, index: int, gradient: int) -> None:
    """An output past its limit is drawn back, or else it could run away."""
    excess = output(learner, index) - _limited(learner, index)
    delta = clipped(gradient, MAX_DELTA) - (excess >> _EXCESS_SHIFT)
    learner.deltas[learner.batched, OUTPUTS + index] = clipped(delta, MAX_DELTA)
