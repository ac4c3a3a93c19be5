"""How rarely each component responds."""

from typing import NamedTuple

from patchica.blocks.arithmetic import column_sums
from patchica.blocks.base import Blocks, Sums
from patchica.common.arrays import Array


class TailMeasures(NamedTuple):
    """Two measures for each column, both about zero rather than about the mean."""

    sparseness: Array  # 1 − (E|y|)² / E y²: 0.363 for a Gaussian, and 0.5 for a Laplacian
    kurtosis: Array  # E y⁴ / (E y²)² − 3: 0 for a Gaussian, and 3 for a Laplacian


def sparseness(responses: Blocks) -> dict[str, Array]:
    """The `TailMeasures` of the responses, as columns for a table."""
    return tail_measures(responses.sum(moment_sums), responses.rows)._asdict()


def moment_sums(y: Array) -> Sums:
    """Each column's sums of |y|, y² and y⁴."""
    square = y * y
    return column_sums(abs(y)), column_sums(square), column_sums(square * square)


def tail_measures(sums: Sums, rows: int) -> TailMeasures:
    """From the `moment_sums` of so many rows."""
    first, second, fourth = (total / rows for total in sums)
    return TailMeasures(sparseness=1 - first**2 / second, kurtosis=fourth / second**2 - 3)
