"""Quantisers, and the entropy of what they give."""

import numpy as np
from scipy.special import entr

from patchica.common.arrays import Array


def quantize_range(weights: Array, bits: int) -> tuple[Array, Array]:
    """Cut each column's range into 2**bits equal bins. Returns the bins and their midpoints."""
    low = weights.min(0)
    step = np.maximum(np.ptp(weights, axis=0), np.finfo(weights.dtype).tiny) / 2**bits
    bins = np.minimum(np.floor((weights - low) / step), 2**bits - 1)
    return bins, low + (bins + 0.5) * step


def entropies(bins: Array) -> Array:
    """The entropy in bits of each column of whole numbers."""
    shares = [np.unique(column, return_counts=True)[1] / len(bins) for column in bins.T]
    return np.array([entr(column).sum() for column in shares]) / np.log(2)


def marginal_entropy(weights: Array, bits: int = 8) -> Array:
    """The paper's measure: each column's entropy over 256 bins between its extremes."""
    return entropies(quantize_range(weights, bits)[0])
