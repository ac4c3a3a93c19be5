"""The loops of training."""

import numpy as np

from patchica.codec.format.transform.contexts import survey
from patchica.codec.format.transform.layout import Block, Plane
from patchica.common.arrays import Array
from patchica.common.jit import kernel


@kernel
def survey_places(
    levels: Array,
    plane: Plane,
    block: Block,
    level: int,
    places: Array,
    borders: Array,
    around: Array,
    means: Array,
) -> None:
    """What a decoder would know of a block at each of the `places`: y, x, and has a top right."""
    for index in range(len(places)):
        y, x, whole = places[index, 0], places[index, 1], places[index, 2] > 0
        means[index] = survey(levels, plane, block, y, x, level, whole)[0]
        for column in range(borders.shape[1]):
            borders[index, column] = block.border[column]
        for column in range(around.shape[1]):
            around[index, column] = block.surroundings[column]


@kernel
def descend(log: Array, logits: Array, squares: Array, rate: float) -> None:
    """One epoch of logistic regression by Adagrad, over logged decisions."""
    for decision in log:
        total = 0.0
        for index in range(5):
            total += logits[decision[index]]
        error = decision[5] - 1 / (1 + np.exp(-min(max(total, -30.0), 30.0)))
        for index in range(5):
            squares[decision[index]] += error * error
            logits[decision[index]] += rate * error / np.sqrt(squares[decision[index]])
