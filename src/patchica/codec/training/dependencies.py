"""A mode's order of coding, and how the magnitudes of its coefficients predict each other."""

import numpy as np
from scipy.signal import lfilter

from patchica.codec.format.transform import layout
from patchica.codec.format.transform.layout import INPUTS, PARTNERS
from patchica.codec.training.bases import Modes
from patchica.codec.training.blank import to_fixed_point
from patchica.codec.training.examples import Examples
from patchica.common.arrays import Array

MIN_BLOCKS = 100  # With fewer, nothing is fitted.
# To save time, a mode's blocks are cut down to this many coefficients, but not below these blocks.
_ENOUGH_COEFFICIENTS, _ENOUGH_BLOCKS = 400_000, 1500
_POSITIONS_AT_ONCE = 16  # It divides every block's length.

_ROUNDING = 0.4  # of a plain quantiser that zeroes about as many coefficients as the trellis does
_CONTRAST_REMOVED = 0.7  # the share of the block's contrast that the choice of partners ignores
_TINY_NORM, _TINY_MAGNITUDE = 1e-9, 1e-4  # against division by zero

# The weights start at the prior, and each update draws them towards it.
_UPDATES = 12
_PRIOR_STRENGTH = 10.0
_PRIOR = np.full(INPUTS, 0.02, np.float32)
_PRIOR[:PARTNERS] = 0.035
_PRIOR[layout.RECENT] = 0.3


def fit_dependencies(
    examples: Examples, modes: Modes, mode: int, dependent: bool = True
) -> dict[str, Array]:
    """The mode's `order`, `partners` and `weights`.

    Unless `dependent`, the partners and the running mean get no weight.
    """
    length, rotated = examples.spectra.shape[1], modes.bases.shape[1]
    examples = examples[: max(_ENOUGH_COEFFICIENTS // length, _ENOUGH_BLOCKS)]
    filters = np.linalg.inv(modes.bases[mode])
    predicted, components = np.zeros_like(examples.spectra), examples.spectra.copy()
    predicted[:, :rotated] = examples.borders @ modes.predictors[mode] @ filters
    components[:, :rotated] = components[:, :rotated] @ filters
    sizes = np.abs(components - predicted)

    # The costliest components come first. From here on, rows are positions and columns are blocks.
    order = np.argsort(-np.log1p(np.square(sizes)).mean(0), kind="stable")
    sizes, predicted = sizes.T[order], np.abs(predicted).T[order]
    partners = _strongest_partners(sizes)
    magnitudes = np.floor(sizes / 2 + _ROUNDING)  # Each quantiser's values are two steps apart.
    decay = 2.0**-layout.RECENT_DECAY_BITS
    recent = lfilter([0, decay], [1, decay - 1], magnitudes, axis=0).astype(np.float32)
    ends = np.where(magnitudes > 0, np.arange(1, length + 1)[:, None], 0).max(0)

    weights = np.empty((length, INPUTS), np.float32)
    for start in range(0, length, _POSITIONS_AT_ONCE):
        positions = np.arange(start, start + _POSITIONS_AT_ONCE)
        blocks = np.flatnonzero(ends > start)
        inputs = np.empty((len(positions), INPUTS, len(blocks)), np.float32)
        is_earlier = partners[positions] < positions[:, None]  # The first have too few before them.
        inputs[:, :PARTNERS] = magnitudes[partners[positions]][..., blocks] * is_earlier[..., None]
        inputs[:, layout.RECENT] = recent[positions][:, blocks]
        inputs[:, layout.PREDICTED] = predicted[positions][:, blocks]
        inputs[:, layout.FIRST_SURROUNDING :] = examples.surroundings[blocks].T
        if not dependent:
            inputs[:, : layout.PREDICTED] = 0
        inputs *= ends[blocks] > positions[:, None, None]  # Nothing is coded past a block's end.
        weights[positions] = _regress(inputs, magnitudes[positions][:, blocks])
    if not dependent:
        weights[:, : layout.PREDICTED] = 0
    integer_weights = to_fixed_point(weights, layout.DEPENDENCY_BITS)
    return {"order": order, "partners": partners, "weights": integer_weights}


def _strongest_partners(sizes: Array) -> Array:
    """For each coefficient, the earlier ones whose log size correlates most with its own."""
    logs = np.log1p(sizes)
    logs -= logs.mean(1, keepdims=True)
    # What all share is a block's contrast, which the running mean already tells.
    contrast = logs.mean(0) / (np.linalg.norm(logs.mean(0)) + _TINY_NORM)
    logs -= _CONTRAST_REMOVED * np.outer(logs @ contrast, contrast)
    logs /= np.linalg.norm(logs, axis=1, keepdims=True) + _TINY_NORM
    correlations = np.where(np.tri(len(logs), k=-1), logs @ logs.T, -np.inf)
    return np.sort(np.argpartition(-correlations, PARTNERS)[:, :PARTNERS])


def _regress(inputs: Array, magnitudes: Array) -> Array:
    """Non-negative weights that give the mean of a geometric distribution of the magnitudes.

    Each update multiplies a weight by the ratio of the rising and the falling part of the
    log-likelihood's gradient. `inputs` is (positions, INPUTS, blocks).
    """
    weights = np.tile(_PRIOR, (len(inputs), 1))
    for _ in range(_UPDATES):
        expected = (weights[:, None] @ inputs)[:, 0] + _TINY_MAGNITUDE
        numerators = np.stack([magnitudes / expected, np.ones_like(expected)], 2)
        rising, falling = np.moveaxis(inputs @ (numerators / (1 + expected)[..., None]), 2, 0)
        weights = (weights * rising + _PRIOR_STRENGTH * _PRIOR) / (falling + _PRIOR_STRENGTH)
    return weights
