"""The way out of a rotation at which two sources are still evenly mixed.

The gradient is zero there too: two alike make a saddle, and a sub- with a super-Gaussian one can
cancel into a shallow optimum. Such a pair depends on each other, and is 45° off.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH_SPREAD, non_gaussianity
from patchica.ica.pairs import Pairs

# So many of the pairs that depend on each other by so many standard errors are tried.
_SUSPECT_PAIRS, _SUSPECT_DEPENDENCE = 8, 3
_CLEAR_GAIN = 4  # standard errors
_TURN = np.sqrt(0.5) * np.array([[1, 1], [-1, 1]])


@dataclass(frozen=True)
class Judge:
    """Says whether a pair is better turned."""

    score: Callable[[Blocks, Array], Array]  # the non-Gaussianity along each row of a matrix
    spread: float  # the score's standard error, times √rows
    margin: float  # the factor that the score must gain


# Features of images gain a little by chance, and then drift back.
BY_LOG_COSH = Judge(non_gaussianity, GAUSSIAN_LOG_COSH_SPREAD, 1.2)


def unmix_pair(sample: Blocks, rotation: Array, pairs: Pairs, judge: Judge) -> Array | None:
    """A clearly better rotation, if turning one pair gives it."""
    suspects = np.argwhere(np.triu(pairs.dependence > _SUSPECT_DEPENDENCE, 1))
    if not len(suspects):
        return None
    suspects = suspects[np.argsort(-pairs.dependence[tuple(suspects.T)])[:_SUSPECT_PAIRS]]
    unmixed = _TURN @ rotation[suspects]
    axes = np.stack([rotation[suspects], unmixed]).reshape(-1, len(rotation))
    before, after = judge.score(sample, axes).reshape(2, -1, 2).sum(2)
    gain = after - judge.margin * before - _CLEAR_GAIN * judge.spread / np.sqrt(sample.rows)
    if gain.max() <= 0:
        return None
    better = rotation.copy()
    better[suspects[gain.argmax()]] = unmixed[gain.argmax()]
    return better
