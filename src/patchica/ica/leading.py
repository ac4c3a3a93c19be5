"""A few leading principal axes of data with many columns, by block Lanczos.

That takes a few passes, where the whole spectrum takes the cube of the data's shorter side. It
knows nothing of the rank, so it answers only where the axes stand well above all rounding.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import as_dtype, asarray_like, column_sums, project
from patchica.blocks.base import Blocks, Sums
from patchica.common.arrays import TINY, Array
from patchica.ica.precision import Precision, precision_clues, precision_of
from patchica.ica.rank import are_above_rounding

_SPARE_AXES = 6  # They hasten the last of those that are asked for.
# With fewer rows or columns than these for each axis, the whole spectrum is about as quick.
_MIN_ROWS_PER_AXIS, _MIN_COLUMNS_PER_AXIS = 6, 20

_TOLERANCES = {"float32": 1e-4, "float64": 1e-6}  # of a residual, as a share of its axis's variance
_ROUNDING_EPSILONS = 4  # what a pass leaves of a residual, in those of the data's second moment
_SQUARABLE = {"float32": (1e-20, 1e20), "float64": (1e-100, 1e100)}  # the range of the variances
_MOST_PASSES = 60  # Axes within pure noise, which are the slowest, take about thirty.
_LEAST_NEW = 1e-12  # A direction with less than this share of the squares adds only rounding.


class LeadingAxes(NamedTuple):
    mean: Array  # (n,)
    axes: Array  # (k, n), orthonormal
    spreads: Array  # (k,), falling


def leading_axes(data: Blocks, k: int, center: bool) -> LeadingAxes | None:
    """None where it takes the whole spectrum to be sure, or to be quick."""
    most = min(data.rows // _MIN_ROWS_PER_AXIS, data.columns // _MIN_COLUMNS_PER_AXIS)
    if k + _SPARE_AXES > most:
        return None
    (clues,) = data.sum(lambda block: (precision_clues(block),))
    precision = precision_of(clues)
    found = _lanczos(data, k, center, "float32") if precision == "float32" else None
    found = found or _lanczos(data, k, center, "float64")
    if found and are_above_rounding(found.spreads, found.mean, precision, data):
        return found
    return None


@np.errstate(over="ignore", invalid="ignore")
def _lanczos(data: Blocks, k: int, center: bool, dtype: Precision) -> LeadingAxes | None:
    """None if passes in `dtype` are too coarse for the result."""
    mean = data.sum(partial(_totals, dtype))[0] / data.rows if center else np.zeros(data.columns)
    least, most = _SQUARABLE[dtype]
    basis = images = np.zeros((0, data.columns))  # The images are the covariance times the basis.
    residuals = np.random.default_rng(0).random((k + _SPARE_AXES, data.columns)) - 0.5
    for _ in range(_MOST_PASSES):
        new = _orthonormal_to(basis, residuals)
        products, responses = data.sum(partial(_scatter_times, dtype, mean, new))
        basis = np.vstack([basis, new])
        images = np.vstack([images, (products - np.outer(responses, mean)) / data.rows])
        inner = basis @ images.T
        if not (len(new) and least < inner.trace() < most):
            return None
        variances, weights = np.linalg.eigh(inner)
        variances, weights = (each[::-1][: k + _SPARE_AXES] for each in (variances, weights.T))
        axes = weights @ basis
        residuals = weights @ images - variances[:, None] * axes
        floor = _ROUNDING_EPSILONS * np.finfo(dtype).eps * (variances[0] + mean @ mean)
        allowed = _TOLERANCES[dtype] * variances[:k]
        if (np.linalg.norm(residuals[:k], axis=1) <= np.maximum(allowed, floor)).all():
            is_sound = allowed[-1] > floor
            return LeadingAxes(mean, axes[:k], np.sqrt(variances[:k])) if is_sound else None
    return None


def _orthonormal_to(basis: Array, rows: Array) -> Array:
    """Orthonormal rows that span what these add to the basis."""
    for _ in range(2):  # The second round removes what rounding left of the first.
        rows = rows - (rows @ basis.T) @ basis
        gram = rows @ rows.T
        scales = 1 / np.sqrt(gram.diagonal() + TINY)
        squares, weights = np.linalg.eigh(gram * scales * scales[:, None])
        kept = squares > _LEAST_NEW
        rows = (weights[:, kept] / np.sqrt(squares[kept])).T * scales @ rows
    return rows


@np.errstate(over="ignore", invalid="ignore")
def _totals(dtype: Precision, block: Array) -> Sums:
    return (column_sums(as_dtype(block, dtype)),)


@np.errstate(over="ignore", invalid="ignore")
def _scatter_times(dtype: Precision, mean: Array, axes: Array, block: Array) -> Sums:
    """The mean comes off the responses, as a centred copy would cost more than the products."""
    block = as_dtype(block, dtype)
    responses = project(axes, block) - asarray_like(axes @ mean, block)
    return responses.T @ block, column_sums(responses)
