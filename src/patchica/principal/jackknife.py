"""Means, entropies and errors of coded patches, with each group of images left out in turn.

Patches of one image overlap and resemble each other, so only whole images are independent. Each
result has a first axis of 1 + groups: for all the patches, and then without each group.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from patchica.common.arrays import Array
from patchica.common.threads import map_in_order
from patchica.principal.quantization import entropy, quantize_range

_MOST_GROUPS = 24  # More would narrow an interval by 5% at most.


@dataclass(frozen=True)
class JackknifeGroups:
    """Which patches are left out together. One image alone makes no group."""

    labels: Array  # (patches,)
    count: int  # of the groups
    images: int  # how many have detail

    @classmethod
    def of_images(cls, image: Array, patches: Array) -> "JackknifeGroups":
        """From each patch's image. Flat images tell nothing, and join the groups of others."""
        detailed = np.unique(image[np.ptp(patches, axis=1) > 0])
        count = min(len(detailed), _MOST_GROUPS)
        labels = np.searchsorted(detailed, image) % max(count, 1)
        return cls(labels, count if count > 1 else 0, len(detailed))

    def sums(self, values: Array | None = None) -> Array:
        """Of a value for each patch; by default, how many patches there are."""
        of_groups = np.bincount(self.labels, values)
        return of_groups.sum() - self._left_out(of_groups)

    def means(self, values: Array) -> Array:
        return self.sums(values) / self.sums()

    def entropy(self, bins: Array) -> Array:
        """In bits, of a whole number for each patch."""
        # A cell holds the patches of one group in one bin.
        stride = max(self.count, 1)
        cells, counts = np.unique(bins.astype(np.int64) * stride + self.labels, return_counts=True)
        group_of_cell = cells % stride
        _, bin_of_cell = np.unique(cells // stride, return_inverse=True)
        totals = np.bincount(bin_of_cell, counts)
        # N samples with n in each bin have the entropy log N − Σ n log n / N.
        with_cell = totals[bin_of_cell]
        without_cell = with_cell - counts
        lost = xlogy(with_cell, with_cell) - xlogy(without_cell, without_cell)
        terms = xlogy(totals, totals).sum() - self._left_out(np.bincount(group_of_cell, lost))
        samples = len(bins) - self._left_out(np.bincount(group_of_cell, counts))
        return (np.log(samples) - terms / samples) / np.log(2)

    def _left_out(self, of_groups: Array) -> Array:
        """What each result lacks of a sum: first nothing, and then each group's part."""
        return np.append(0, of_groups[: self.count])


def code_between_extremes(
    weights: Array, groups: JackknifeGroups, bits: int
) -> tuple[Array, Array]:
    """The entropy and the mean squared error of each column under the paper's quantiser.

    Each is (1 + groups, columns). Without a group that holds an extreme, the bins are cut anew.
    """

    def code(column: Array) -> tuple[Array, Array]:
        bins, midpoints = quantize_range(column, bits)
        rate = groups.entropy(bins)
        error = groups.means(np.square(column - midpoints))
        if not groups.count:
            return rate, error
        extreme_groups = {groups.labels[column.argmin()], groups.labels[column.argmax()]}
        for group in extreme_groups:
            rest = column[groups.labels != group]
            bins, midpoints = quantize_range(rest, bits)
            rate[1 + group] = entropy(bins)
            error[1 + group] = np.square(rest - midpoints).mean()
        return rate, error

    columns = list(np.ascontiguousarray(weights.T, np.float32))
    rates, errors = np.stack(list(map_in_order(code, columns)), axis=2)
    return rates, errors
