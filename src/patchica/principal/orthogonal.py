"""Orthogonal ICA: the rotation of a principal subspace with the lowest summed entropy.

Plain ICA's basis is not orthogonal, so it amplifies quantisation noise. A rotation of the
unwhitened principal components leaves that noise as it is.
"""

from functools import partial
from itertools import islice

import numpy as np

from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.objectives import Independence
from patchica.ica.steps import lbfgs
from patchica.principal.transform import Transform

# A round fits the scales, and then takes some steps. Most of the way is found in rough rounds on a
# part of the rows, which are in random order. The data behind these counts is not on record.
_ROUGH_ROWS_PER_COMPONENT = 300
_ROUGH_ROUNDS = 9
_FINE_ROUNDS = 2
_STEPS_PER_ROUND = 8


def orthogonal_ica(data: Array, pca: Transform, resolution: float) -> Transform:
    """Minimise the entropy of the weights as a quantiser with steps near `resolution` sees it."""
    axes = pca.with_unit_basis()
    weights = axes.encode(data, np.float32) * (2 / resolution)
    rough = sparsest_rotation(weights[: _ROUGH_ROWS_PER_COMPONENT * len(pca)], _ROUGH_ROUNDS)
    return axes.rotated(sparsest_rotation(project(rough, weights), _FINE_ROUNDS) @ rough)


def sparsest_rotation(data: Array, rounds: int) -> Array:
    """For rows of weights in units of half a quantiser's step.

    The model of a weight y is exp(−(1 + y²)^¼ / scale). With the best scale for each, the summed
    entropy is a constant plus 2 Σ log E (1 + y²)^¼.
    """
    weights = LocalBlocks.of(data.astype(np.float32, copy=False))
    rotation = np.eye(weights.columns)
    signs = np.ones(weights.columns)  # The entropy is minimised for every component.
    for _ in range(rounds):
        objective = Independence(partial(_derivatives, _scales(weights, rotation)), signs)
        curvature = objective.curvature(weights, objective.measure(weights, rotation))
        iterates = lbfgs(weights, rotation, objective, curvature)
        rotation = next(islice(iterates, _STEPS_PER_ROUND, None)).axes
    return rotation


def _scales(weights: Blocks, rotation: Array) -> Array:
    """Each component's E (1 + y²)^¼."""

    def sums(block: Array) -> tuple[Array]:
        y = project(rotation, block)
        return (np.sqrt(np.sqrt(1 + y * y)).sum(0, dtype=np.float64),)

    return (weights.sum(sums)[0] / weights.rows).astype(np.float32)


def _derivatives(scales: Array, y: Array) -> tuple[Array, Array]:
    """The first two derivatives of 2 (1 + y²)^¼ / scale."""
    inverse = 1 / (1 + y * y)
    root = np.sqrt(inverse)
    factor = root * np.sqrt(root) / scales
    return y * factor, (1.5 * inverse - 0.5) * factor
