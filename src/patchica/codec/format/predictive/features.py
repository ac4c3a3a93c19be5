"""What the network sees of a sample's surroundings, in units of their own scale."""

from typing import Any

from patchica.codec.format.predictive.arithmetic import absolute, clipped_lanes, log2
from patchica.codec.format.predictive.lanes import LANES, load, store, total
from patchica.codec.format.predictive.layout import FRACTION_BITS, TAPS, UNITS, Plane, Record
from patchica.codec.format.predictive.neighbors import CLOSENESS_BITS, Taps
from patchica.codec.format.predictive.network import ACTIVATION_BITS
from patchica.common.jit import inlined

_SIGNED_ERRORS = 24  # The other inputs take the place of the farthest eight.
_ONE, _LEVEL = 1 << ACTIVATION_BITS, 1 << FRACTION_BITS
_LEAST_SCALE = 3  # for each value in a cell: a little less than rounding's mean error
_RECIPROCAL_BITS = 25
_KNEE, _LARGEST = 2, 16  # scales


@inlined
def local_scale(state: Record, taps: Taps, bound: int) -> int:
    """The mean size of the errors nearby. They tell the next one's, as Inki's components do."""
    low = absolute(load(state.errors, 0)) * load(taps.closeness, 0)
    high = absolute(load(state.errors, LANES)) * load(taps.closeness, LANES)
    return (total(low + high) >> CLOSENESS_BITS) + _LEAST_SCALE * (2 * bound + 1)


@inlined
def _squeezed(lanes: Any, scale: int, reciprocal: int) -> Any:
    """In units of two scales, with a quarter of that slope past the knee."""
    bent = clipped_lanes(lanes, _KNEE * scale) * 3 + clipped_lanes(lanes, _LARGEST * scale)
    shift = _RECIPROCAL_BITS - ACTIVATION_BITS + 3
    return (bent * reciprocal + (1 << (shift - 1))) >> shift


@inlined
def set_inputs(state: Record, taps: Taps, prediction: int, scale: int) -> None:
    """The taps' samples, the sizes of their errors, and those errors."""
    inputs, row = state.activations, state.batched * UNITS
    reciprocal = (1 << _RECIPROCAL_BITS) // scale
    for tap in range(0, TAPS, LANES):
        own = load(taps.own, tap)
        anchors = own * prediction + (own == 0) * load(state.centers, tap) * _LEVEL
        samples = _squeezed(load(state.near, tap) * _LEVEL - anchors, scale, reciprocal)
        errors = _squeezed(load(state.errors, tap), scale, reciprocal)
        store(inputs, row + tap, samples)
        store(inputs, row + TAPS + tap, absolute(errors))
        store(inputs, row + 2 * TAPS + tap, errors)


@inlined
def set_other_inputs(
    state: Record, plane: Plane, place: tuple[int, int], prediction: int, scale: int, spread: int
) -> None:
    """Noise grows with the level and stops at the range's ends, and mosaics go by parity."""
    inputs = state.activations[state.batched, 2 * TAPS + _SIGNED_ERRORS :]
    (y, x), size = place, log2(scale)
    inputs[0] = _ONE
    inputs[1] = (size - log2((2 * plane.bound + 1) * _LEVEL)) >> 2
    inputs[2] = _ONE * (plane.bound > 0)
    inputs[3] = (log2(prediction + scale) - size) >> 3
    inputs[4] = (log2(plane.top * _LEVEL - prediction + scale) - size) >> 3
    inputs[5] = (log2(spread + _LEAST_SCALE) - size) >> 1
    inputs[6] = _ONE * (y % 2) - _ONE // 2
    inputs[7] = _ONE * (x % 2) - _ONE // 2
