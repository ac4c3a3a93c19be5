"""The way out of a rotation at which two sources are still evenly mixed.

The gradient is zero there too: two alike make a saddle, and a sub- with a super-Gaussian one can
cancel into a shallow optimum. Such a pair depends on each other, and is 45° off.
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
from patchica.ica.pairs import Pairs, describe_pairs

# So many of the pairs that depend on each other by so many standard errors are tried.
_SUSPECT_PAIRS, _SUSPECT_DEPENDENCE = 8, 3
_LEAST_GAIN, _CLEAR_GAIN = 1.05, 4  # a factor, and standard errors beyond it
_TURN = np.sqrt(0.5) * np.array([[1, 1], [-1, 1]])


@dataclass(frozen=True)
class Judge:
    """Says whether a pair is better turned."""

    score: Callable[[Blocks, Array], Array]  # the non-Gaussianity along each row of a matrix
    spread: float  # the score's standard error, times √rows


def _log_cosh_ratio(white: Blocks, axes: Array) -> Array:
    """The objective's terms for a source that is near Gaussian. For a very sparse one those level
    off, as mixing it hardly changes a mean that is near zero."""
    means = np.maximum(mean_log_cosh(white, axes), np.finfo(np.float32).eps)
    return GAUSSIAN_LOG_COSH * np.abs(np.log(means / GAUSSIAN_LOG_COSH))


BY_LOG_COSH = Judge(_log_cosh_ratio, GAUSSIAN_LOG_COSH_SPREAD)


def unmix_pair(sample: Blocks, rotation: Array, pairs: Pairs, judge: Judge) -> Array | None:
    """A clearly better rotation, if turning one pair gives it."""
    if pairs.dependence.max() <= _SUSPECT_DEPENDENCE:
        return None
    suspects = np.argwhere(np.triu(pairs.dependence > _SUSPECT_DEPENDENCE, 1))
    suspects = suspects[np.argsort(-pairs.dependence[tuple(suspects.T)])[:_SUSPECT_PAIRS]]
    unmixed = _TURN @ rotation[suspects]
    axes = np.stack([rotation[suspects], unmixed]).reshape(-1, len(rotation))
    before, after = judge.score(sample, axes).reshape(2, -1, 2).sum(2)
    gain = after - _LEAST_GAIN * before - _CLEAR_GAIN * judge.spread / np.sqrt(sample.rows)
    for best in np.argsort(-gain)[: np.count_nonzero(gain > 0)]:
        # Any score prefers the mixture of some sources, but a mixture is never less dependent.
        both = np.vstack([rotation[suspects[best]], unmixed[best]])
        dependence = describe_pairs(sample, both, logcosh).dependence
        if dependence[2, 3] < dependence[0, 1]:
            better = rotation.copy()
            better[suspects[best]] = unmixed[best]
            return better
    return None
