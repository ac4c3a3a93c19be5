"""Tyler's estimator of scatter: the matrix after which rows of one norm are white.

Each round scales the rows to one norm and whitens them, in the cheapest precision that will do.
The rounds are the paper's own, since `reproduce` counts them.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from patchica.blocks.arithmetic import as_float64, namespace_of
from patchica.blocks.base import Blocks, Sums
from patchica.blocks.rough import arithmetic_for
from patchica.common.arrays import TINY, Array

# A round's spread is the log of its largest eigenvalue over its smallest.
TOLERANCE = 1e-6  # as in the paper
_MIN_ROUGH_SPREAD = 0.02  # After this, the next is too small for rough products.
_MIN_FLOAT32_SPREAD = 1e-4  # Beneath this, a round that does not halve it may have met rounding.

# There is no solution when more than q/d of the rows crowd into q of the d dimensions: the matrix
# shrinks those for ever. The data behind these values is not on record.
_ROUNDS_TO_HALVE = 8  # The loop has failed if so many rounds don't halve the spread,
_MAX_CONDITION = 100  # or if its matrix gets this condition number.

_Precision = Literal["rough", "float32", "float64"]


class TylerRun(NamedTuple):
    matrix: Array  # (d, d), of any scale
    crowded: Array  # (d, q), axes of a subspace that holds too many rows; q is 0 on success
    rounds: int


def run_tyler(white: Blocks, advance: Callable[[float], None]) -> TylerRun:
    """For plainly whitened rows. `advance` gets the share of the work that is done."""
    matrix = np.eye(white.columns)
    precision: _Precision = "rough"
    spreads = []
    while True:
        (scatter,) = white.sum(partial(_normalized_scatter, matrix, precision))
        variances, axes = np.linalg.eigh(
            (scatter + scatter.T) * white.columns / 2 / scatter.trace()
        )
        spreads.append(np.log(variances[-1] / max(variances[0], TINY)))
        rounds = len(spreads)
        if spreads[-1] < TOLERANCE:
            return TylerRun(matrix, axes[:, :0], rounds)
        stalled = rounds > _ROUNDS_TO_HALVE and spreads[-1] > spreads[-1 - _ROUNDS_TO_HALVE] / 2
        if stalled or variances[0] <= 0 or np.linalg.cond(matrix) > _MAX_CONDITION:
            # The crowd lies along the axes that still have more than their share of the variance.
            crowded = np.linalg.solve(matrix, axes[:, variances > 1])
            return TylerRun(matrix, np.linalg.qr(crowded).Q, rounds)

        if spreads[-1] < _MIN_FLOAT32_SPREAD and spreads[-1] > spreads[max(rounds - 2, 0)] / 2:
            precision = "float64"
        elif precision == "rough" and spreads[-1] < _MIN_ROUGH_SPREAD:
            precision = "float32"
        matrix = (axes / np.sqrt(variances)) @ axes.T @ matrix
        advance(float(np.clip(np.log(spreads[-1]) / np.log(TOLERANCE), 0, 1)))


def to_fixed_norm(block: Array, white: Array | None = None) -> Array:
    """Scale each row in place, so that it or its row of `white` has a mean square of 1 or 0."""
    xp, white = namespace_of(block), block if white is None else white
    rms = xp.sqrt(xp.einsum("ij,ij->i", white, white) / white.shape[1])
    block *= (1 / xp.where(rms > 0, rms, 1))[:, None]
    return block


def _normalized_scatter(matrix: Array, precision: _Precision, block: Array) -> Sums:
    block = as_float64(block) if precision == "float64" else block
    quick = arithmetic_for(block, may_round=precision == "rough")
    normalized = to_fixed_norm(quick.project(matrix, block))
    return (quick.cross(normalized, normalized),)
