"""The distribution of each component's responses."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.jit import kernel, unsigned

_WIDTH, _BINS = 0.25, 40  # to either side of zero, in standard deviations


@dataclass(frozen=True)
class ResponseHistograms:
    """A patch's sign is arbitrary, so they are symmetric."""

    edges: Array  # (bins + 1,)
    densities: Array  # (k, bins). What lies beyond the edges is missing from their integral.


def response_histograms(responses: Blocks) -> ResponseHistograms:
    def count(y: Array) -> tuple[Array]:
        counts = np.zeros((y.shape[1], _BINS + 1), np.float32)
        _count(y, counts)
        return (counts,)

    counts = responses.sum(count)[0][:, :_BINS]
    densities = np.hstack([counts[:, ::-1], counts]) / (2 * _WIDTH * responses.rows)
    return ResponseHistograms(_WIDTH * np.arange(-_BINS, _BINS + 1), densities)


@kernel
def _count(y: Array, counts: Array) -> None:
    for row in range(len(y)):
        for i in range(y.shape[1]):
            counts[i, unsigned(min(abs(y[row, i]) / _WIDTH, _BINS))] += 1
