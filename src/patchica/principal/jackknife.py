"""Means, entropies and errors of coded patches, with each group of images left out in turn.

Patches of one image overlap and resemble each other, so only whole images are independent. Each
result has a first axis of 1 + groups: for all the patches, and then without each group.
"""

from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array, has_detail
from patchica.common.jit import kernel
from patchica.common.threads import map_all
from patchica.principal.quantization import entropy, quantize_range

_MOST_GROUPS = 24  # More would narrow an interval by 5% at most.


@dataclass(frozen=True)
class JackknifeGroups:
    """Which patches are left out together. One image alone makes no group."""

    labels: Array  # (patches,)
    sizes: Array  # how many patches have each label
    count: int  # of the groups
    images: int  # how many have detail

    @classmethod
    def of_images(cls, image: Array, patches: Array) -> "JackknifeGroups":
        """From each patch's image. Flat images tell nothing, and join the groups of others."""
        detailed = np.unique(image[has_detail(patches)])
        count = min(len(detailed), _MOST_GROUPS)
        labels = (np.searchsorted(detailed, image) % max(count, 1)).astype(np.uint8)
        return cls(labels, np.bincount(labels), count if count > 1 else 0, len(detailed))

    def means(self, values: Array) -> Array:
        """Of a value for each patch."""
        sums = np.zeros(len(self.sizes))
        _add_by_label(values, self.labels, sums)
        return self._totals(sums) / self._totals(self.sizes)

    def entropy(self, counts: Array) -> Array:
        """In bits, from how many patches of each group lie in each bin."""
        return entropy(self._totals(counts[counts.any(1)]))

    def _totals(self, of_groups: Array) -> Array:
        """Along the last axis: the whole sum, and then that without each group."""
        whole = of_groups.sum(-1, keepdims=True)
        return np.concatenate([whole, whole - of_groups[..., : self.count]], axis=-1)


@kernel
def _add_by_label(values: Array, labels: Array, sums: Array) -> None:
    """NumPy's `bincount` takes four times as long, and holds up the other threads."""
    for patch in range(len(values)):
        sums[labels[patch]] += values[patch]


def code_between_extremes(
    weights: Array, groups: JackknifeGroups, bits: int
) -> tuple[Array, Array]:
    """The entropy and the mean squared error of each column under the paper's quantiser.

    Each is (1 + groups, columns). Without a group that holds an extreme, the bins are cut anew.
    """

    def code(column: Array) -> tuple[Array, Array]:
        counts, errors = quantize_range(column, bits, groups.labels)
        rate = groups.entropy(counts)
        error = groups.means(np.square(errors))
        if not groups.count:
            return rate, error
        extreme_groups = {groups.labels[column.argmin()], groups.labels[column.argmax()]}
        for group in extreme_groups:
            counts, errors = quantize_range(column[groups.labels != group], bits)
            rate[1 + group] = entropy(counts).item()
            error[1 + group] = np.square(errors).mean()
        return rate, error

    columns = np.ascontiguousarray(weights.T, np.float32)
    rates, errors = np.stack(map_all(code, list(columns)), axis=2)
    return rates, errors
