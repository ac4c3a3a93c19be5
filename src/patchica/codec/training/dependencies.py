"""A mode's order of coding, and how the magnitudes of its coefficients predict each other."""

import numpy as np
from scipy.signal import lfilter

from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.layout import PARTNERS
from patchica.codec.training.bases import Modes
from patchica.codec.training.blank import frozen
from patchica.codec.training.examples import Examples
from patchica.common.arrays import Array

MIN_BLOCKS = 100
_MOST_VALUES = 400_000
_ROUNDING = 0.4  # of a plain quantiser that zeroes about as many coefficients as the trellis does
_UPDATES = 12
_PRIOR_STRENGTH = 10.0
_POSITIONS_AT_ONCE = 16

_PRIOR = np.full(fixed.INPUTS, 0.02, np.float32)
_PRIOR[:PARTNERS], _PRIOR[fixed.RECENT] = 0.035, 0.3


def fit_dependencies(
    examples: Examples, modes: Modes, mode: int, dependent: bool = True
) -> dict[str, Array]:
    """The mode's `order`, `partners` and `weights`; unless `dependent`, the partners' are 0."""
    n, k = examples.spectra.shape[1], modes.bases.shape[1]
    examples = examples[: max(_MOST_VALUES // n, 1500)]
    filters = np.linalg.inv(modes.bases[mode])
    predicted, sizes = np.zeros_like(examples.spectra), examples.spectra.copy()
    predicted[:, :k] = examples.borders @ modes.predictors[mode] @ filters
    sizes[:, :k] = sizes[:, :k] @ filters
    sizes = np.abs(sizes - predicted)

    order = np.argsort(-np.log1p(np.square(sizes)).mean(0), kind="stable")
    sizes, predicted = sizes.T[order], np.abs(predicted).T[order]
    partners = _strongest_partners(sizes)
    magnitudes = np.floor(sizes / 2 + _ROUNDING)
    recent = lfilter([0, 1 / 8], [1, -7 / 8], magnitudes, axis=0).astype(np.float32)
    ends = ((magnitudes > 0) * np.arange(1, n + 1)[:, None]).max(0)

    weights = np.empty((n, fixed.INPUTS), np.float32)
    for start in range(0, n, _POSITIONS_AT_ONCE):
        own, live = np.arange(start, start + _POSITIONS_AT_ONCE), np.flatnonzero(ends > start)
        inputs = np.empty((len(own), fixed.INPUTS, len(live)), np.float32)
        earlier = (partners[own] < own[:, None])[..., None] & dependent
        inputs[:, :PARTNERS] = magnitudes[partners[own]][..., live] * earlier
        inputs[:, fixed.RECENT] = recent[own][:, live] * dependent
        inputs[:, fixed.PREDICTED] = predicted[own][:, live]
        inputs[:, fixed.SURROUNDINGS :] = examples.surroundings[live].T
        inputs *= ends[live] > own[:, None, None]  # Nothing is coded past a block's end.
        weights[own] = _regress(inputs, magnitudes[own][:, live])
    weights[:, : fixed.PREDICTED] *= dependent
    return {"order": order, "partners": partners, "weights": frozen(weights, fixed.DEPENDENCY_BITS)}


def _strongest_partners(sizes: Array) -> Array:
    """For each coefficient, the earlier ones whose log size goes most with its own."""
    logs = np.log1p(sizes)
    logs -= logs.mean(1, keepdims=True)
    # What all share is a block's contrast, which the running mean already tells.
    common = logs.mean(0) / (np.linalg.norm(logs.mean(0)) + 1e-9)
    logs -= 0.7 * np.outer(logs @ common, common)
    logs /= np.linalg.norm(logs, axis=1, keepdims=True) + 1e-9
    strengths = np.where(np.tri(len(logs), k=-1), logs @ logs.T, -np.inf)
    return np.sort(np.argpartition(-strengths, PARTNERS)[:, :PARTNERS])


def _regress(inputs: Array, magnitudes: Array) -> Array:
    """Non-negative weights of the mean of a geometric law, by multiplicative updates."""
    weights = np.tile(_PRIOR, (len(inputs), 1))
    for _ in range(_UPDATES):
        expected = (weights[:, None] @ inputs)[:, 0] + 1e-4
        terms = (
            np.stack([magnitudes / expected, np.ones_like(expected)], 2) / (1 + expected)[..., None]
        )
        raising, lowering = np.moveaxis(inputs @ terms, 2, 0)
        weights = (weights * raising + _PRIOR_STRENGTH * _PRIOR) / (lowering + _PRIOR_STRENGTH)
    return weights
