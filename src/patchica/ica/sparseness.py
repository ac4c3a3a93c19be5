"""How rarely each component responds."""

from patchica.blocks.base import Blocks, Sums
from patchica.common.arrays import Array, column_sums


def sparseness(responses: Blocks) -> dict[str, Array]:
    """Two measures for each column, both about zero rather than about the mean.

    `sparseness` is 1 − (E|y|)² / E y²: 0.363 for a Gaussian and 0.5 for a Laplacian.
    `kurtosis` is E y⁴ / (E y²)² − 3: 0 and 3.
    """
    return sparseness_from_sums(responses.sum(moment_sums), responses.rows)


def moment_sums(y: Array) -> Sums:
    """Each column's sums of |y|, y² and y⁴."""
    square = y * y
    return column_sums(abs(y)), column_sums(square), column_sums(square * square)


def sparseness_from_sums(sums: Sums, rows: int) -> dict[str, Array]:
    first, second, fourth = (total / rows for total in sums)
    return {"sparseness": 1 - first**2 / second, "kurtosis": fourth / second**2 - 3}
