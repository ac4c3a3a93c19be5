"""Inki's preprocessing for filters that are given: each is scaled, and none is turned.

The patches are made white and of one norm as for ICA, and each filter's response to them is scaled
to variance 1. The responses' own norm would not do: where they correlate, it keeps each of them
from ever being large.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.common.arrays import TINY, Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.ica.geometry import nearest_orthonormal
from patchica.ica.normalization import Normalization, fit_normalization

# What is smaller than this, relative to the whole, is the rounding of float32: a filter's
# departure from a constant, a response, or a direction that the filters span.
ROUNDING = 1e-6


class Scaling(NamedTuple):
    kept: Array  # the indices of the filters that respond to the patches
    factors: Array  # for each of these
    mixing: Array  # (kept, d), which gives their responses from d white coordinates


def scale_filters(filters: Array, dewhitening: Array) -> Scaling:
    """For filters (k, n), and patches that are `dewhitening` (n, d) times white coordinates."""
    unit, lengths = _directions(filters)
    mixing = unit @ dewhitening
    spreads = np.linalg.norm(mixing, axis=1)
    kept = np.flatnonzero(spreads > ROUNDING * spreads.max())
    return Scaling(kept, 1 / (spreads * lengths)[kept], mixing[kept] / spreads[kept, None])


def normalize_in_span(
    patches: Blocks, filters: Array, fixed_norm: bool, progress: Progress = silent
) -> tuple[Normalization, Blocks]:
    """As `fit_normalization`, of the part of each patch that the filters respond to."""
    _, gains, axes = np.linalg.svd(_directions(filters)[0], full_matrices=False)
    span = axes[gains > ROUNDING * gains[0]]
    is_complete = len(span) == patches.columns - 1
    return fit_normalization(patches, None, fixed_norm, progress, None if is_complete else span)


def matched_responses(
    patches: Blocks, filters: Array, whitening: Array, fixed_norm: bool
) -> Blocks:
    """Responses with the variances and correlations that they have where `whitening` is right.

    These patches get the whitening of their own that is nearest to that one.
    """
    normalization, white = normalize_in_span(patches, whitening, fixed_norm)
    if white.columns < len(whitening):
        raise InputError("The patches lack dimensions that the basis has.")
    turn = nearest_orthonormal(whitening @ normalization.inverse)
    return white.map(partial(project, filters @ np.linalg.pinv(whitening) @ turn))


def is_constant(filters: Array) -> Array:
    """(k,): such filters do not respond to a patch without its mean."""
    return np.ptp(filters, axis=1) <= ROUNDING * np.abs(filters).max(1)


def pseudo_inverse(filters: Array) -> Array:
    """(n, k), for patches without their mean. The filters' scales do not decide their rank."""
    unit, lengths = _directions(filters)
    return np.linalg.pinv(unit, rtol=ROUNDING) / lengths


def _directions(filters: Array) -> tuple[Array, Array]:
    """The filters less their means at length 1, and their lengths. A constant one gives zeros."""
    peaks = np.maximum(np.abs(filters).max(1, keepdims=True), TINY)
    centered = filters / peaks - np.mean(filters / peaks, axis=1, keepdims=True)
    lengths = np.linalg.norm(centered, axis=1, keepdims=True)
    unit = centered / np.where(is_constant(filters)[:, None], np.inf, lengths)
    return unit, (lengths * peaks)[:, 0]
