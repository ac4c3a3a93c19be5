"""A quick check that a fit's components would be the same without the rows that lie furthest out.

The data behind the thresholds is not on record. Tests on planted sources check them.
"""

import numpy as np

from patchica.blocks.arithmetic import column_sums
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH_SPREAD, logcosh, non_gaussianity
from patchica.ica.outliers.rule import rows_for_quantiles
from patchica.ica.pairs import CLEAR_DEPENDENCE, describe_pairs
from patchica.ica.reliability import CLEAR_SIGNIFICANCE

# A component's width is the range of the middle three quarters of its responses.
_TAIL_SHARE = 1 / 8  # what that leaves out on each side
_GAUSSIAN_WIDTH = 2.3  # for a standard Gaussian

# A row is far out if its squared norm exceeds twice the number of components by this much. At most
# 1 in 50,000 Gaussian rows does.
_FAR_MARGIN = 20

# Far rows carry a component if it has less than these.
_MIN_SHARE_OF_GAUSSIAN_WIDTH = 0.4
_MIN_VARIANCE_IN_NEAR_ROWS = 0.75

_CLIP_WIDTHS = 2  # Responses are clipped at this distance from their middle.
_MIN_ROWS_TO_TEST = 1500  # Fewer cannot show that components are independent.


def holds_without_far_rows(responses: Array) -> bool:
    """For a sample of the rows (n, k), of components that have unit variance over all rows."""
    k = responses.shape[1]
    ordered = np.sort(rows_for_quantiles(responses), axis=0)
    tail = int(_TAIL_SHARE * len(ordered))
    low, high = ordered[tail], ordered[-1 - tail]
    if not (low < high).all():
        return False
    squares = responses**2
    is_near = squares @ np.ones(k) < 2 * k + _FAR_MARGIN
    near_variance = is_near @ squares / len(squares)
    is_wide = (high - low).min() > _MIN_SHARE_OF_GAUSSIAN_WIDTH * _GAUSSIAN_WIDTH
    if is_wide and near_variance.min() > _MIN_VARIANCE_IN_NEAR_ROWS:
        return True

    # Far rows carry some components. True sources would still be sources with their tails clipped.
    if len(responses) < _MIN_ROWS_TO_TEST:
        return False
    in_widths = (responses - (low + high) / 2) / (high - low)
    return _are_sources(np.clip(in_widths, -_CLIP_WIDTHS, _CLIP_WIDTHS))


def _are_sources(responses: Array) -> bool:
    """Whether the columns are independent, and at most one is Gaussian. They are overwritten."""
    rows, k = responses.shape
    responses -= column_sums(responses) / rows
    responses /= np.sqrt(column_sums(responses**2) / rows)
    blocks = LocalBlocks.of(responses.astype(np.float32))
    if describe_pairs(blocks, np.eye(k), logcosh).dependence.max() > CLEAR_DEPENDENCE:
        return False
    significance = non_gaussianity(blocks, np.eye(k)) * np.sqrt(rows) / GAUSSIAN_LOG_COSH_SPREAD
    return bool(np.sum(significance < CLEAR_SIGNIFICANCE) <= 1)
