"""Quantisers, and the entropy of what they give."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from patchica.common.arrays import Array
from patchica.common.jit import kernel, unsigned
from patchica.common.threads import map_all

FULL_DEPTH = 8  # bits: the paper's finest quantiser

_MOST_BINS = 1 << 14  # With more, only those in use are counted.
_THREADED_LENGTH = 30_000  # On shorter columns, threads would mostly wait for Python.


class Quantized(NamedTuple):
    """Of one component, whose patches are in some groups."""

    counts: Array  # (bins, groups). Empty bins may be missing.
    errors: Array  # (patches,), how far each weight lies above the middle of its bin


def quantize_range(weights: Array, bits: int, groups: Array | None = None) -> Quantized:
    """Cut the weights' own range into 2**bits equal bins. `groups` has each patch's, from 0 up."""
    low = weights.min()
    step = max(weights.max() - low, np.finfo(weights.dtype).tiny * 2**bits) / 2**bits
    return _quantized(weights, low, step, 2**bits, groups)


def quantize_by_step(weights: Array, step: float, groups: Array | None = None) -> Quantized:
    """Round to multiples of the step."""
    first, last = round(weights.min() / step), round(weights.max() / step)
    if last - first < _MOST_BINS:
        return _quantized(weights, (first - 0.5) * step, step, last - first + 1, groups)
    multiples = np.round(weights / step)
    used, bins = np.unique(multiples, return_inverse=True)
    counts, _ = _quantized(bins.astype(weights.dtype), -0.5, 1, len(used), groups)
    return Quantized(counts, weights - multiples * step)


def _quantized(
    weights: Array, low: float, step: float, bins: int, groups: Array | None
) -> Quantized:
    groups = np.zeros(len(weights), np.uint8) if groups is None else groups
    found = Quantized(np.zeros((bins, groups.max() + 1), np.int64), np.empty_like(weights))
    _quantize(np.ascontiguousarray(weights), float(low), float(step), groups, *found)
    return found


@kernel
def _quantize(
    weights: Array, low: float, step: float, groups: Array, counts: Array, errors: Array
) -> None:
    per_step = 1 / step
    for patch in range(len(weights)):
        place = (weights[patch] - low) * per_step
        index = min(max(int(place), 0), len(counts) - 1)  # The last bin has its upper edge too.
        counts[unsigned(index), groups[patch]] += 1
        errors[patch] = (place - index - 0.5) * step


def entropy(counts: Array) -> Array:
    """In bits, for each column of counts."""
    return entr(counts / counts.sum(0)).sum(0) / np.log(2)


def marginal_entropy(weights: Array, bits: int = FULL_DEPTH) -> Array:
    """The paper's measure: each column's entropy over 256 bins between its extremes."""
    columns = np.ascontiguousarray(weights.T, np.result_type(weights.dtype, np.float32))

    def of_column(column: Array) -> float:
        return entropy(quantize_range(column, bits).counts).item()

    return np.array(map_all(of_column, list(columns), serial=len(weights) < _THREADED_LENGTH))
