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
class Groups:
    """Which patches are left out together. One image alone makes no group."""

    labels: Array  # (patches,)
    count: int
    images: int  # how many have detail

    @classmethod
    def of_images(cls, image: Array, patches: Array) -> "Groups":
        """From each patch's image. Flat images tell nothing, and join the groups of others."""
        detailed = np.unique(image[np.ptp(patches, axis=1) > 0])
        count = min(len(detailed), _MOST_GROUPS)
        labels = np.searchsorted(detailed, image) % max(count, 1)
        return cls(labels, count if count > 1 else 0, len(detailed))

    def sums(self, values: Array | None = None) -> Array:
        """Of a value for each patch; by default, how many patches there are."""
        each = np.bincount(self.labels, values)
        return each.sum() - np.append(0, each[: self.count])

    def means(self, values: Array) -> Array:
        return self.sums(values) / self.sums()

    def entropy(self, bins: Array) -> Array:
        """In bits, of a whole number for each patch."""
        stride = max(self.count, 1)
        cells, counts = np.unique(bins.astype(np.int64) * stride + self.labels, return_counts=True)
        bin_of_cell = np.unique(cells // stride, return_inverse=True)[1]
        totals = np.bincount(bin_of_cell, counts)
        # N samples with n in each bin have the entropy log N − Σ n log n / N.
        before, after = totals[bin_of_cell], totals[bin_of_cell] - counts
        lost = np.bincount(cells % stride, xlogy(before, before) - xlogy(after, after))
        terms = xlogy(totals, totals).sum() - np.append(0, lost[: self.count])
        sizes = np.append(0, np.bincount(cells % stride, counts)[: self.count])
        return (np.log(len(bins) - sizes) - terms / (len(bins) - sizes)) / np.log(2)


def code_between_extremes(weights: Array, groups: Groups, bits: int) -> tuple[Array, Array]:
    """The entropy and the mean squared error of each column under the paper's quantiser.

    Each is (1 + groups, columns). Without a group that holds an extreme, the bins are cut anew.
    """

    def code(column: Array) -> tuple[Array, Array]:
        bins, midpoints = quantize_range(column, bits)
        rate, error = groups.entropy(bins), groups.means(np.square(column - midpoints))
        extreme_groups = {groups.labels[column.argmin()], groups.labels[column.argmax()]}
        for group in extreme_groups if groups.count else ():
            rest = column[groups.labels != group]
            bins, midpoints = quantize_range(rest, bits)
            rate[1 + group], error[1 + group] = entropy(bins), np.square(rest - midpoints).mean()
        return rate, error

    columns = list(np.ascontiguousarray(weights.T, np.float32))
    rates, errors = np.stack(list(map_in_order(code, columns)), axis=2)
    return rates, errors
