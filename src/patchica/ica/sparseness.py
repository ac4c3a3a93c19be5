"""How rarely each component responds."""

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array


def sparseness(responses: Blocks) -> dict[str, Array]:
    """Two measures for each column, both about zero rather than about the mean.

    `sparseness` is 1 − (E|y|)² / E y²: 0.363 for a Gaussian and 0.5 for a Laplacian.
    `kurtosis` is E y⁴ / (E y²)² − 3: 0 and 3.
    """

    def sums(y: Array) -> tuple[Array, ...]:
        square = np.square(y)
        return np.abs(y).sum(0), square.sum(0), np.square(square).sum(0)

    first, second, fourth = (total / responses.rows for total in responses.sum(sums))
    return {"sparseness": 1 - first**2 / second, "kurtosis": fourth / second**2 - 3}
