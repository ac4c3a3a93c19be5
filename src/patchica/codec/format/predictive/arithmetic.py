"""Logarithms, powers and the logistic curve, all to base two, from tables that integers define."""

import math
from typing import Any

import numpy as np

from patchica.common.jit import inlined, unsigned
from patchica.common.lanes import at_least, at_most, bit_length

LOG_BITS = 8  # fractional bits of a logarithm
POWER_BITS = 16  # of a power, and of a place on the logistic curve
MASS_BITS = 30  # of a value of the curve
CURVE_REACH = 24  # The curve is flat beyond ± this.

_OCTAVE = 1 << LOG_BITS  # the logarithm of 2
_KNOT_BITS = 5  # The curve has 32 knots to a unit, and is straight between them.
_BETWEEN_BITS = POWER_BITS - _KNOT_BITS


def _power(fraction: int) -> int:
    """2 to the power of 16 + fraction / 256, rounded down: eight square roots of a whole power."""
    number = 1 << (POWER_BITS * _OCTAVE + fraction)
    for _ in range(LOG_BITS):
        number = math.isqrt(number)
    return number


def _log(fraction: int) -> int:
    """256 log₂(1 + fraction / 256), rounded down: from the bit length of a 256th power."""
    return ((_OCTAVE + fraction) ** _OCTAVE).bit_length() - 1 - LOG_BITS * _OCTAVE


POWERS = np.array([_power(fraction) for fraction in range(_OCTAVE)], np.int32)
_LOGS = np.array([_log(fraction) for fraction in range(_OCTAVE)], np.int32)


def _knot(number: int) -> int:
    """The logistic curve at a knot, counted from the low end of its reach."""
    octaves, fraction = divmod(number << (LOG_BITS - _KNOT_BITS), _OCTAVE)
    odds = int(POWERS[fraction]) << octaves
    one = 1 << (POWER_BITS + CURVE_REACH)
    return (odds << MASS_BITS) // (odds + one)


_LAST_KNOT = ((2 * CURVE_REACH) << _KNOT_BITS) + 1  # one past the reach, to interpolate towards
_KNOTS = np.array([_knot(number) for number in range(_LAST_KNOT + 1)], np.int32)


@inlined
def log2(number: int) -> int:
    """Of a number from 1 to 2⁵⁴."""
    octave = bit_length(number) - 1
    return (octave << LOG_BITS) + _LOGS[unsigned(((number << LOG_BITS) >> octave) - _OCTAVE)]


@inlined
def exp2(logarithm: int) -> int:
    """Of a logarithm from −16 to 16."""
    octaves = (logarithm >> LOG_BITS) + POWER_BITS
    return (POWERS[unsigned(logarithm & (_OCTAVE - 1))] << octaves) >> POWER_BITS


@inlined
def logistic(place: int) -> int:
    """1 / (1 + 2^−place), for a place within the curve's reach."""
    knot, rest = divmod(place + (CURVE_REACH << POWER_BITS), 1 << _BETWEEN_BITS)
    below, above = _KNOTS[unsigned(knot)], _KNOTS[unsigned(knot + 1)]
    return below + (((above - below) * rest) >> _BETWEEN_BITS)


@inlined
def clipped_lanes(lanes: Any, limit: int) -> Any:
    return at_most(at_least(lanes, -limit), limit)


@inlined
def absolute(lanes: Any) -> Any:
    return at_least(lanes, lanes * -1)
