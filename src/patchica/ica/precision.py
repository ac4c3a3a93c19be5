"""How finely a data set's numbers were rounded.

The values tell, and not the dtype: float32 data is often loaded as float64.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, library

Precision = Literal["float16", "float32", "float64"]

UNIFORM_SPREAD = 12**-0.5  # the standard deviation of the error of rounding to a step of 1

_EPSILON: dict[Precision, float] = {"float16": 2**-10, "float32": 2**-23, "float64": 2**-52}
_SAMPLED_ROWS = 16  # of each block
_GRID_TOLERANCE = 0.05  # of a step: float32 holds decimals only nearly

# How far the error of the arithmetic that made the data may exceed that of storing it. Arithmetic
# on float16 is done in float32, so it adds nothing.
_ABOVE_STORAGE: dict[Precision, float] = {"float16": 1.4, "float32": 3, "float64": 3}
_ARITHMETIC_EPSILONS = 4


@dataclass(frozen=True)
class Rounding:
    """The errors in columns with these means and spreads. Each is a standard deviation."""

    precision: Precision
    mean: Array
    spread: Array

    def __getitem__(self, columns: Array) -> "Rounding":
        return replace(self, mean=self.mean[columns], spread=self.spread[columns])

    @property
    def storage(self) -> Array:
        """From rounding each number once."""
        _, exponent = np.frexp(np.abs(self.mean) + self.spread)
        step = np.hypot(np.ldexp(0.5, exponent), self.spread) * _EPSILON[self.precision]
        return np.where(self.spread > 0, step * UNIFORM_SPREAD, 0)

    @property
    def bound(self) -> Array:
        """Whatever spreads less is rounding."""
        epsilon = min(_EPSILON[self.precision], _EPSILON["float32"])
        arithmetic = _ARITHMETIC_EPSILONS * epsilon * self.spread
        return np.hypot(_ABOVE_STORAGE[self.precision] * self.storage, arithmetic)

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


def lies_on_grid(data: Blocks, step: float) -> bool:
    """Whether the values are multiples of `step`, as after printing with so many decimals."""

    def count_off_grid(block: Array) -> tuple[Array]:
        rows = _sampled_rows(block)
        steps = beside(rows, rows, library(block).float64) / step
        return ((abs(steps - steps.round()) > _GRID_TOLERANCE).sum(),)

    return not data.sum(count_off_grid)[0]


def _sampled_rows(block: Array) -> Array:
    return block[:: max(1, len(block) // _SAMPLED_ROWS)]
