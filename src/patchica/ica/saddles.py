"""The way out of a saddle point, at which two sources are still evenly mixed.

The gradient is zero there too: two alike make a saddle, and a sub- with a super-Gaussian one can
cancel into a shallow optimum. The two components then depend on each other, and are 45° off.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.ica.contrasts import (
    GAUSSIAN_LOG_COSH,
    GAUSSIAN_LOG_COSH_SPREAD,
    logcosh,
    mean_log_cosh,
)
from patchica.ica.pairs import PairStatistics, describe_pairs

# The data behind these four is not on record. Tests on planted sources check them.
_SUSPECT_DEPENDENCE = 3  # standard errors. A pair that depends more is turned on trial.
_MAX_SUSPECTS = 8  # Nearly all pairs of image features depend on each other.
# A turn must raise the pair's score by this factor, and by so many standard errors beyond it.
_MIN_GAIN_FACTOR = 1.05
_MIN_GAIN_ERRORS = 4

_TURN_45_DEGREES = np.sqrt(0.5) * np.array([[1, 1], [-1, 1]])


@dataclass(frozen=True)
class SaddleScore:
    """The measure of non-Gaussianity that says whether a pair is better turned."""

    measure: Callable[[Blocks, Array], Array]  # from white data and axes to a score for each axis
    spread: float  # the score's standard error, times √rows


def _log_cosh_ratio(white: Blocks, axes: Array) -> Array:
    """Near a Gaussian this equals `non_gaussianity`, but it keeps growing for very sparse sources.

    Their mean log cosh is near zero, so mixing them changes it only in proportion.
    """
    means = np.maximum(mean_log_cosh(white, axes), np.finfo(np.float32).eps)
    return GAUSSIAN_LOG_COSH * np.abs(np.log(means / GAUSSIAN_LOG_COSH))


LOG_COSH_SCORE = SaddleScore(_log_cosh_ratio, GAUSSIAN_LOG_COSH_SPREAD)


def escape_saddle(
    sample: Blocks, rotation: Array, pairs: PairStatistics, score: SaddleScore
) -> Array | None:
    """A clearly better rotation, if turning one pair by 45° gives it."""
    if pairs.dependence.max() <= _SUSPECT_DEPENDENCE:
        return None
    suspects = _most_dependent(pairs.dependence)
    mixed = rotation[suspects]  # (suspects, 2, k)
    unmixed = _TURN_45_DEGREES @ mixed
    axes = np.stack([mixed, unmixed]).reshape(-1, len(rotation))
    before, after = score.measure(sample, axes).reshape(2, len(suspects), 2).sum(2)
    chance = _MIN_GAIN_ERRORS * score.spread / np.sqrt(sample.rows)
    gain = after - _MIN_GAIN_FACTOR * before - chance
    for best in np.argsort(-gain)[: np.count_nonzero(gain > 0)]:
        # Any score prefers the mixture of some sources, but a mixture is never less dependent.
        if _is_less_dependent(sample, unmixed[best], than=mixed[best]):
            better = rotation.copy()
            better[suspects[best]] = unmixed[best]
            return better
    return None


def _most_dependent(dependence: Array) -> Array:
    """The indices (suspects, 2) of the pairs to try, with the most dependent first."""
    pairs = np.argwhere(np.triu(dependence > _SUSPECT_DEPENDENCE, 1))
    order = np.argsort(-dependence[pairs[:, 0], pairs[:, 1]])
    return pairs[order[:_MAX_SUSPECTS]]


def _is_less_dependent(sample: Blocks, pair: Array, than: Array) -> bool:
    dependence = describe_pairs(sample, np.vstack([than, pair]), logcosh).dependence
    return bool(dependence[2, 3] < dependence[0, 1])
