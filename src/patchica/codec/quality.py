"""From a quality to the quantiser's step."""

from patchica.codec.loops.layout import SAMPLE_BITS, STEP_BITS

PIXEL = 1 << SAMPLE_BITS + STEP_BITS  # the step that is one level of a pixel
MIN_STEP, MAX_STEP = PIXEL // 8, PIXEL << 16


def quality_step(quality: float, span: float) -> int:
    """Relative to the range of values in use, so that dim and 16-bit images look as clean."""
    return bounded(PIXEL * span / 255 * 100 * 2 ** (-quality / 17))


def bounded(step: float) -> int:
    return round(min(max(step, MIN_STEP), MAX_STEP))
