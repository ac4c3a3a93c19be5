"""Quantisers, and the entropy of what they give."""

import numpy as np
from scipy.special import entr

from patchica.common.arrays import Array

FULL_DEPTH = 8  # bits: the paper's finest quantiser


def quantize_range(weights: Array, bits: int) -> tuple[Array, Array]:
    """Cut one component's range into 2**bits equal bins. Returns the bins and their midpoints."""
    low = weights.min()
    step = max(weights.max() - low, np.finfo(weights.dtype).tiny) / 2**bits
    bins = np.minimum(np.floor((weights - low) / step), 2**bits - 1)
    return bins, low + (bins + 0.5) * step


def entropy(bins: Array) -> float:
    """In bits, of whole numbers from 0 up."""
    return float(entr(np.bincount(bins.astype(np.intp)) / len(bins)).sum() / np.log(2))


def marginal_entropy(weights: Array, bits: int = FULL_DEPTH) -> Array:
    """The paper's measure: each column's entropy over 256 bins between its extremes."""
    columns = np.ascontiguousarray(weights.T)
    return np.array([entropy(quantize_range(column, bits)[0]) for column in columns])
