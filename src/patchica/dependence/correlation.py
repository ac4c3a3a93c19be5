"""What plain correlation adds to the conditional statistics, in a basis that is not white.

If y_j is ρ y_i plus something independent, an active y_i gives it ρ times its own mean and
1 − ρ² (1 − its own variance). In a white basis those are 0 and 1.
"""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.dependence.conditional import Conditionals
from patchica.dependence.descriptors import cosines

# Here correlation alone gives a mean of a third of a standard deviation, as the stronger
# dependencies of an ICA basis do.
NOTABLE = 0.1
_LEAST_EIGENVALUE = 1e-4  # of the correlations. Their float32 sums leave the zeros under it.


@dataclass(frozen=True)
class CorrelationSummary:
    """Over the ordered pairs of components."""

    rank: int  # how many dimensions the responses have
    median: float  # of |ρ|
    largest: float
    notable_pairs: float  # the share of the pairs with |ρ| above `NOTABLE`
    share_of_means: float  # the R² of the conditional means on those of correlation alone


def response_correlations(responses: Blocks) -> Array:
    """(k, k), about zero."""
    (scatter,) = responses.sum(lambda y: (y.T @ y,))
    spreads = np.sqrt(np.diag(scatter))
    return np.clip(scatter / np.outer(spreads, spreads), -1, 1)


def linear_conditionals(correlations: Array, observed: Conditionals) -> Conditionals:
    """The statistics that correlation alone would give."""
    own_mean, own_variance = (np.diag(each)[:, None] for each in (observed.mean, observed.variance))
    variance = 1 - correlations**2 * (1 - own_variance)
    return Conditionals(observed.set_sizes, correlations * own_mean, variance)


def beyond_correlation(responses: Blocks, observed: Conditionals) -> Conditionals:
    """The statistics less what correlation alone gives. In a white basis they stay as they are."""
    linear = linear_conditionals(response_correlations(responses), observed)
    variance = observed.variance + 1 - linear.variance
    return Conditionals(observed.set_sizes, observed.mean - linear.mean, variance)


def summarize_correlations(correlations: Array, observed: Conditionals) -> CorrelationSummary:
    sizes = np.abs(correlations[~np.eye(len(correlations), dtype=bool)])
    linear = linear_conditionals(correlations, observed)
    means = np.stack([observed.mean, linear.mean])[:, observed.usable_pairs]
    return CorrelationSummary(
        rank=int((np.linalg.eigvalsh(correlations) > _LEAST_EIGENVALUE).sum()),
        median=float(np.median(sizes)),
        largest=float(sizes.max()),
        notable_pairs=float(np.mean(sizes > NOTABLE)),
        share_of_means=float(cosines(means)[0, 1] ** 2) if means.any(1).all() else 0.0,
    )
