"""From a quality to the quantiser's step."""

from patchica.codec.format.transform.layout import MAX_STEP, STEP_OF_ONE_GREY_LEVEL

FINEST_STEP = STEP_OF_ONE_GREY_LEVEL // 8  # It leaves no error, so a finer one only costs bits.

# The scale of qualities is a convention. Where values span the 8-bit range, the step is 100 grey
# levels at quality 0, and halves with every 17 points.
_EIGHT_BIT_SPAN, _STEP_AT_ZERO, _POINTS_PER_OCTAVE = 255, 100, 17


def quality_step(quality: float, span: float) -> int:
    """Relative to the range of values in use, so that dim and 16-bit images look as clean."""
    coarsest = STEP_OF_ONE_GREY_LEVEL * span / _EIGHT_BIT_SPAN * _STEP_AT_ZERO
    return nearest_step(coarsest * 2 ** (-quality / _POINTS_PER_OCTAVE))


def nearest_step(step: float) -> int:
    """The nearest one that the encoder uses."""
    return round(min(max(step, FINEST_STEP), MAX_STEP))
