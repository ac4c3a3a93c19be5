"""How finely a data set's numbers were rounded.

The values tell, and not the dtype: float32 data is often loaded as float64.
"""

from typing import Literal

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, library

Precision = Literal["float16", "float32", "float64"]

UNIFORM_SPREAD = 12**-0.5  # the standard deviation of the error of rounding to a step of 1

_EPSILON: dict[Precision, float] = {"float16": 2**-10, "float32": 2**-23, "float64": 2**-52}
_SAMPLED_ROWS = 16  # of each block
_MOST_DECIMALS = 12
_GRID_TOLERANCE = 0.05  # of a step: float32 holds decimals only nearly

# How far the error of the arithmetic that made the data may exceed that of storing it. Arithmetic
# on float16 is done in float32, so it adds nothing.
_ABOVE_STORAGE: dict[Precision, float] = {"float16": 1.4, "float32": 3, "float64": 3}
_ARITHMETIC_EPSILONS = 4


class Rounding:
    """The errors in columns with these means and spreads. Each is a standard deviation."""

    def __init__(self, precision: Precision, mean: Array, spread: Array) -> None:
        self.precision, self.mean, self.spread = precision, mean, spread
        epsilon = _EPSILON[precision]
        _, exponent = np.frexp(np.abs(mean) + spread)
        step = np.hypot(np.ldexp(0.5, exponent), spread) * (spread > 0)
        # From rounding each number once.
        self.storage = step * (epsilon * UNIFORM_SPREAD)
        # Whatever spreads less is rounding.
        arithmetic = _ARITHMETIC_EPSILONS * min(epsilon, _EPSILON["float32"]) * spread
        self.bound = np.hypot(_ABOVE_STORAGE[precision] * self.storage, arithmetic)

    def __getitem__(self, columns: Array) -> "Rounding":
        if columns.all():
            return self
        return Rounding(self.precision, self.mean[columns], self.spread[columns])

    @property
    def generous_bound(self) -> Array:
        """What long sums of such numbers, offsets and all, can leave."""
        return _ARITHMETIC_EPSILONS * _EPSILON[self.precision] * np.hypot(self.mean, self.spread)


@np.errstate(over="ignore", invalid="ignore")
def precision_evidence(block: Array) -> Array:
    """Five counts that add up over blocks, for `precision_of`."""
    xp, rows = library(block), _sampled_rows(block)
    is_float = getattr(block.dtype, "kind", "f") == "f"  # PyTorch's blocks always are.
    dtype_bytes = block.dtype.itemsize if is_float else 8
    values = beside(rows, rows, xp.float64)
    evidence = [
        (values != values.round()).any(),
        (values != beside(values, values, xp.float16)).any(),
        (values != beside(values, values, xp.float32)).any(),
        dtype_bytes > 2,
        dtype_bytes > 4,
    ]
    return beside(values, np.array([bool(each) for each in evidence]))


def precision_of(evidence: Array) -> Precision:
    """The narrowest type that holds the values. Whole numbers fit any, so their dtype decides."""
    has_fractions, of_values, of_dtype = evidence[0], evidence[1:3], evidence[3:]
    exceeds_float16, exceeds_float32 = of_values if has_fractions else of_dtype
    if exceeds_float32:
        return "float64"
    return "float32" if exceeds_float16 else "float16"


def grid_step(data: Blocks) -> float:
    """1 for whole numbers, 0.01 for those printed with two decimals, and so on. Otherwise 0."""
    steps = 10.0 ** -np.arange(_MOST_DECIMALS + 1)

    def count_off_grid(block: Array) -> tuple[Array]:
        rows = _sampled_rows(block)
        values = beside(rows, rows, library(block).float64).reshape(-1, 1)
        multiples = values / beside(values, steps)
        off_grid = abs(multiples - multiples.round()) > _GRID_TOLERANCE
        # A step that is large beside the values would find them all near zero.
        return ((off_grid | ((multiples.round() == 0) & (values != 0))).sum(0),)

    return float(steps[data.sum(count_off_grid)[0] == 0].max(initial=0))


def _sampled_rows(block: Array) -> Array:
    return block[:: max(1, len(block) // _SAMPLED_ROWS)]
