"""Whether a component comes back when ICA is repeated on resampled data, after Icasso."""

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, unit_rows
from patchica.common.progress import Progress
from patchica.ica.solvers import Solve
from patchica.ica.whitening import fit_whitening

_STAGE = "Repeating ICA"


def stability(
    responses: Blocks, runs: int, solver: Solve, rng: np.random.Generator, progress: Progress
) -> Array:
    """Icasso's index (Himberg, Hyvärinen and Esposito 2004) for each column of white responses.

    The columns are the first of the `runs`. Each other run starts afresh on a bootstrap sample,
    and its components are matched one to one with the columns. A column's cluster is itself and
    its matches. The index is the mean |correlation| within the cluster, less that with all others.
    """
    from scipy.optimize import linear_sum_assignment  # Most analyses are spared its 0.2 s.

    k = responses.columns
    estimates = [np.eye(k)]
    for done in range(runs - 1):
        progress(_STAGE, done / (runs - 1))
        sample = responses.map_random(_resampled, rng)
        whitening = fit_whitening(sample, center=False)
        sample = sample.map(whitening.apply)
        filters = unit_rows(solver(sample, rng).rotation @ whitening.matrix)
        columns, matches = linear_sum_assignment(np.abs(filters.T), maximize=True)
        matched = np.zeros((k, k))  # A resample may have lost a rare direction.
        matched[columns] = filters[matches]
        estimates.append(matched)
    progress(_STAGE, 1.0)

    within, between = np.zeros(k), np.zeros(k)
    for a, first in enumerate(estimates):
        for b, second in enumerate(estimates):
            similarity = np.abs(first @ second.T)
            if a != b:
                within += np.diag(similarity)
            between += similarity.sum(1) - np.diag(similarity)
    return within / (runs * (runs - 1)) - between / (runs**2 * (k - 1))


def _resampled(block: Array, rng: np.random.Generator) -> Array:
    return block[rng.integers(max(len(block), 1), size=len(block))]
