"""The costly steps of a pass, for sums that need only four or five digits.

On wide float32 blocks, compiled loops in 16-bit integers take half the time that BLAS does.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import column_sums, namespace_of, project
from patchica.blocks.base import Sums
from patchica.common.arrays import Array
from patchica.common.threads import no_fork

# On fewer, the rounding costs most of what it gains, and Numba takes half a second to load.
_MIN_COLUMNS = 80


class Arithmetic(NamedTuple):
    project: Callable[[Array, Array], Array]  # from filters and a block to block @ filters.T
    cross: Callable[[Array, Array], Array]  # from two blocks to first.T @ second
    # From filters and a block with responses y to tanh(y).T @ y and the column sums of tanh'(y).
    # Those of log cosh y follow, where they cost nothing.
    tanh_sums: Callable[[Array, Array], Sums]


def _cross(first: Array, second: Array) -> Array:
    return first.T @ second


def _tanh_sums(filters: Array, block: Array) -> Sums:
    y = project(filters, block)
    g = namespace_of(y).tanh(y)
    products = g.T @ y
    g *= g
    return products, len(y) - column_sums(g)


PLAIN = Arithmetic(project, _cross, _tanh_sums)


def arithmetic_for(block: Array, may_round: bool = True) -> Arithmetic:
    """The quickest for this block, and for others that are made of it."""
    is_wide = block.shape[1] >= _MIN_COLUMNS
    if may_round and is_wide and isinstance(block, np.ndarray) and block.dtype == np.float32:
        return _compiled()
    return PLAIN


@cache
def _compiled() -> Arithmetic:
    with no_fork:  # A child would wait for ever on the locks of the import and of the compiler.
        from patchica.blocks import rounded, rounded_tanh
        from patchica.common.jit import cpu_has

        if not cpu_has("avx2"):  # Only x86 multiplies pairs of integers in one instruction.
            return PLAIN
        found = Arithmetic(rounded.project, rounded.cross, rounded_tanh.tanh_sums)
        one = np.ones((1, 1), np.float32)
        for function in found:
            function(one, one)
    return found
