"""From a quality to the quantiser's step."""

from patchica.codec.format.transform.layout import MAX_STEP, STEP_OF_ONE_LEVEL

FINEST_STEP = STEP_OF_ONE_LEVEL // 8  # It leaves no error, so a finer one only costs bits.


def quality_step(quality: float, span: float) -> int:
    """Relative to the range of values in use, so that dim and 16-bit images look as clean."""
    return bounded(STEP_OF_ONE_LEVEL * span / 255 * 100 * 2 ** (-quality / 17))


def bounded(step: float) -> int:
    return round(min(max(step, FINEST_STEP), MAX_STEP))
