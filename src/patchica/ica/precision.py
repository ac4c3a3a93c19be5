"""How finely a data set's numbers were rounded.

The values tell, and not the dtype: float32 data is often loaded as float64.
"""

from typing import Literal, NamedTuple

import numpy as np

from patchica.blocks.arithmetic import as_dtype, as_float64, asarray_like
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array

Precision = Literal["float16", "float32", "float64"]

UNIFORM_SPREAD = 12**-0.5  # the standard deviation of the error of rounding to a step of 1

_EPSILON: dict[Precision, float] = {"float16": 2**-10, "float32": 2**-23, "float64": 2**-52}
_BYTES: dict[Precision, int] = {"float16": 2, "float32": 4, "float64": 8}

# The data behind the rest is not on record. tests/test_ica_rank.py checks them.
# Nearly any value shows the precision that all have, so few rows of each block are looked at.
_SAMPLED_ROWS, _LONGEST_STRIDE = 16, 256
_SAMPLED_COLUMNS = 2048
_MOST_DECIMALS = 12  # With more, float64's own rounding would pass for a grid.
_GRID_TOLERANCE = 0.05  # of a step: float32 holds decimals only nearly

# How far the error of the arithmetic that made the data may exceed that of storing it. Arithmetic
# on float16 is done in float32, so it adds nothing.
_ABOVE_STORAGE: dict[Precision, float] = {"float16": 1.4, "float32": 3, "float64": 3}
_ARITHMETIC_EPSILONS = 4  # the error of a few sums and products, relative to the values


class Rounding:
    """The rounding errors in columns with these means and spreads, as standard deviations."""

    def __init__(self, precision: Precision, mean: Array, spread: Array) -> None:
        self.precision, self.mean, self.spread = precision, mean, spread
        epsilon = _EPSILON[precision]
        # The step between neighbouring floats is epsilon times the power of two beneath them.
        _, exponent = np.frexp(np.abs(mean) + spread)
        magnitude = np.where(spread > 0, np.hypot(np.ldexp(0.5, exponent), spread), 0)
        # The error of rounding each number once.
        self.storage = magnitude * (epsilon * UNIFORM_SPREAD)
        # Whatever spreads less than this is rounding.
        arithmetic = _ARITHMETIC_EPSILONS * min(epsilon, _EPSILON["float32"]) * spread
        self.bound = np.hypot(_ABOVE_STORAGE[precision] * self.storage, arithmetic)

    def __getitem__(self, columns: Array) -> "Rounding":
        if columns.all():
            return self
        return Rounding(self.precision, self.mean[columns], self.spread[columns])

    @property
    def generous_bound(self) -> Array:
        """The error that long sums of such numbers can have, if their offsets are summed too."""
        return _ARITHMETIC_EPSILONS * _EPSILON[self.precision] * np.hypot(self.mean, self.spread)


class _PrecisionClues(NamedTuple):
    """What some rows show. Summed over blocks, each is a count that is zero for false."""

    has_fractions: bool
    values_exceed_float16: bool
    values_exceed_float32: bool
    dtype_exceeds_float16: bool
    dtype_exceeds_float32: bool


@np.errstate(over="ignore", invalid="ignore")
def precision_clues(block: Array) -> Array:
    """Counts that add up over blocks, for `precision_of`."""
    values = _sampled_values(block)
    is_float = getattr(block.dtype, "kind", "f") == "f"  # PyTorch's blocks always are.
    itemsize = block.dtype.itemsize if is_float else _BYTES["float64"]  # Integers are exact.
    exceeds_float32 = bool((values != as_dtype(values, "float32")).any())
    clues = _PrecisionClues(
        has_fractions=bool((values != values.round()).any()),
        values_exceed_float16=exceeds_float32
        or bool((values != as_dtype(values, "float16")).any()),
        values_exceed_float32=exceeds_float32,
        dtype_exceeds_float16=itemsize > _BYTES["float16"],
        dtype_exceeds_float32=itemsize > _BYTES["float32"],
    )
    return asarray_like(np.array(clues), values)


def precision_of(counts: Array) -> Precision:
    """The narrowest type that holds the values. Whole numbers fit any, so their dtype decides."""
    clues = _PrecisionClues(*counts)
    if clues.has_fractions:
        exceeds_float16, exceeds_float32 = clues.values_exceed_float16, clues.values_exceed_float32
    else:
        exceeds_float16, exceeds_float32 = clues.dtype_exceeds_float16, clues.dtype_exceeds_float32
    if exceeds_float32:
        return "float64"
    return "float32" if exceeds_float16 else "float16"


def grid_step(data: Blocks) -> float:
    """1 for whole numbers, 0.01 for those printed with two decimals, and so on. Otherwise 0."""
    steps = 10.0 ** -np.arange(_MOST_DECIMALS + 1)

    def count_off_grid(block: Array) -> tuple[Array]:
        values = _sampled_values(block).reshape(-1, 1)
        multiples = values / asarray_like(steps, values)
        off_grid = abs(multiples - multiples.round()) > _GRID_TOLERANCE
        # A step that is large beside the values would find them all near its zero.
        vanishes = (multiples.round() == 0) & (values != 0)
        return ((off_grid | vanishes).sum(0),)

    (misfits,) = data.sum(count_off_grid)
    return float(steps[misfits == 0].max(initial=0))


def _sampled_values(block: Array) -> Array:
    return as_float64(sampled_rows(block)[:, :: max(1, block.shape[1] // _SAMPLED_COLUMNS)])


def sampled_rows(block: Array) -> Array:
    return block[:: min(max(1, len(block) // _SAMPLED_ROWS), _LONGEST_STRIDE)]
