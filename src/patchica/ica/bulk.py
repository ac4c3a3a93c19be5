"""A quick look at whether a fit's components hold without the rows that lie furthest out."""

import numpy as np

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array, column_sums
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH_SPREAD, logcosh, non_gaussianity
from patchica.ica.evidence import CLEAR_SIGNIFICANCE
from patchica.ica.pairs import DEPENDENT, describe_pairs

_QUANTILE_ROWS = 500
_GAUSSIAN_WIDTH = 2.3  # of the middle three quarters of a standard Gaussian
_LEAST_WIDTH, _LEAST_VARIANCE = 0.4, 0.75  # shares, beneath which far rows carry a component
_CLIP = 2  # widths
_TELLING_ROWS = 1500  # Fewer cannot show that components are independent.


def holds_in_bulk(responses: Array) -> bool:
    """For a sample of the rows (n, k), of components that have unit variance over all rows."""
    k = responses.shape[1]
    some = np.sort(responses[:: max(1, len(responses) // _QUANTILE_ROWS)], axis=0)
    low, high = some[len(some) // 8], some[-1 - len(some) // 8]
    if not (low < high).all():
        return False
    squares = responses**2
    is_near = squares @ np.ones(k) < 2 * k + 20  # beyond all but 1 in 50,000 Gaussian rows
    near_variance = is_near @ squares / len(squares)
    is_wide = (high - low).min() > _LEAST_WIDTH * _GAUSSIAN_WIDTH
    if is_wide and near_variance.min() > _LEAST_VARIANCE:
        return True

    # Far rows carry some components. If those are true sources, their bulks are independent too.
    if len(responses) < _TELLING_ROWS:
        return False
    clipped = np.clip((responses - (low + high) / 2) / (high - low), -_CLIP, _CLIP)
    clipped -= column_sums(clipped) / len(clipped)
    clipped /= np.sqrt(column_sums(clipped**2) / len(clipped))
    bulk, axes = LocalBlocks.of(clipped.astype(np.float32)), np.eye(k)
    if describe_pairs(bulk, axes, logcosh).dependence.max() > DEPENDENT:
        return False
    significance = non_gaussianity(bulk, axes) * np.sqrt(bulk.rows) / GAUSSIAN_LOG_COSH_SPREAD
    return bool(np.sum(significance < CLEAR_SIGNIFICANCE) < 2)
