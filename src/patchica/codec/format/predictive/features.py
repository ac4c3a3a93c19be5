"""What the network sees of a sample's surroundings, in units of their own scale."""

from typing import Any

from patchica.codec.format.predictive.arithmetic import absolute, clipped_lanes, log2
from patchica.codec.format.predictive.layout import FRACTION_BITS, TAPS, UNITS, Learner, SamplePlane
from patchica.codec.format.predictive.neighbors import CLOSENESS_BITS, Taps
from patchica.codec.format.predictive.network import ACTIVATION_BITS
from patchica.common.jit import inlined
from patchica.common.lanes import LANES, load, store, total

_ONE = 1 << ACTIVATION_BITS  # as an input
_LEVEL = 1 << FRACTION_BITS  # as a prediction or an error
_LEAST_SCALE = 3  # for each value in a cell: a little less than rounding's mean error
_RECIPROCAL_BITS = 25

# An input rises by a half for each scale up to the knee, by an eighth from there, and then stops.
_KNEE, _LARGEST = 2, 16  # in scales
_SLOPE_BITS, _SLOPE_LOST_AT_KNEE = 3, 3  # in eighths

# Each tap gives its sample, its error's size and its error. Other inputs take the place of the
# last eight errors.
_SIGNED_ERRORS = 24
# These shifts bring logarithms to about the size of the other inputs.
_SCALE_SHIFT, _LEVEL_SHIFT, _SPREAD_SHIFT = 2, 3, 1


@inlined
def local_scale(learner: Learner, taps: Taps, bound: int) -> int:
    """The mean size of the errors nearby. They tell the next one's, as Inki's components do."""
    low = absolute(load(learner.errors, 0)) * load(taps.closeness, 0)
    high = absolute(load(learner.errors, LANES)) * load(taps.closeness, LANES)
    return (total(low + high) >> CLOSENESS_BITS) + _LEAST_SCALE * (2 * bound + 1)


@inlined
def _squeezed(lanes: Any, scale: int, reciprocal: int) -> Any:
    """Differences as inputs. `reciprocal` is that of the scale."""
    bent = clipped_lanes(lanes, _KNEE * scale) * _SLOPE_LOST_AT_KNEE
    bent = bent + clipped_lanes(lanes, _LARGEST * scale)
    shift = _RECIPROCAL_BITS - ACTIVATION_BITS + _SLOPE_BITS
    return (bent * reciprocal + (1 << (shift - 1))) >> shift


@inlined
def set_inputs(learner: Learner, taps: Taps, prediction: int, scale: int) -> None:
    """The taps' samples, the sizes of their errors, and those errors."""
    inputs = learner.activations
    row = learner.batched * UNITS
    reciprocal = (1 << _RECIPROCAL_BITS) // scale
    for tap in range(0, TAPS, LANES):
        # A sample of the plane itself counts from the prediction, and a reference's from that
        # reference's own sample at this place. Lanes have no `if`, so `own` is 1 or 0.
        own = load(taps.in_own_plane, tap)
        origins = own * prediction + (own == 0) * load(learner.centers, tap) * _LEVEL
        samples = _squeezed(load(learner.near, tap) * _LEVEL - origins, scale, reciprocal)
        errors = _squeezed(load(learner.errors, tap), scale, reciprocal)
        store(inputs, row + tap, samples)
        store(inputs, row + TAPS + tap, absolute(errors))
        store(inputs, row + 2 * TAPS + tap, errors)


@inlined
def set_other_inputs(
    learner: Learner,
    plane: SamplePlane,
    place: tuple[int, int],
    prediction: int,
    scale: int,
    spread: int,
) -> None:
    """A bias, the scale, the distance to the range's ends, the wider spread, and the parity.

    Noise grows with the level and is cut off at the range's ends, and the colours of a camera's
    mosaic alternate with the row and the column.
    """
    inputs = learner.activations[learner.batched, 2 * TAPS + _SIGNED_ERRORS :]
    y, x = place
    log_scale = log2(scale)
    inputs[0] = _ONE
    inputs[1] = (log_scale - log2((2 * plane.bound + 1) * _LEVEL)) >> _SCALE_SHIFT
    inputs[2] = _ONE if plane.bound > 0 else 0
    inputs[3] = (log2(prediction + scale) - log_scale) >> _LEVEL_SHIFT
    inputs[4] = (log2(plane.top * _LEVEL - prediction + scale) - log_scale) >> _LEVEL_SHIFT
    inputs[5] = (log2(spread + _LEAST_SCALE) - log_scale) >> _SPREAD_SHIFT
    inputs[6] = _ONE * (y % 2) - _ONE // 2
    inputs[7] = _ONE * (x % 2) - _ONE // 2
