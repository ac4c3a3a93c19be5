"""The distribution of each component's responses."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array

_WIDTH, _BINS = 0.25, 40  # to either side of zero, in standard deviations


@dataclass(frozen=True)
class ResponseHistograms:
    """A patch's sign is arbitrary, so they are symmetric."""

    edges: Array  # (bins + 1,)
    densities: Array  # (k, bins). What lies beyond the edges is missing from their integral.


def response_histograms(responses: Blocks) -> ResponseHistograms:
    k = responses.columns
    offsets = np.arange(k, dtype=np.int32) * (_BINS + 1)

    def count(y: Array) -> tuple[Array]:
        cells = np.minimum(np.abs(y) / _WIDTH, _BINS).astype(np.int32) + offsets
        return (np.bincount(cells.ravel(), minlength=k * (_BINS + 1)),)

    counts = responses.sum(count)[0].reshape(k, -1)[:, :_BINS]
    densities = np.hstack([counts[:, ::-1], counts]) / (2 * _WIDTH * responses.rows)
    return ResponseHistograms(_WIDTH * np.arange(-_BINS, _BINS + 1), densities)
