"""The compiled loops of the lossy model's training."""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.transform.contexts import read_surroundings
from patchica.codec.format.transform.decisions import LOGGED_BIT
from patchica.codec.format.transform.logits import ROWS_PER_DECISION
from patchica.codec.format.transform.workspace import Block, Workspace
from patchica.common.arrays import Array
from patchica.common.jit import kernel

_LARGEST_LOGIT = 30.0  # It keeps the exponential finite.


class BlockContexts(NamedTuple):
    """What a decoder knows of blocks before it reads them. Each array has a row for each block."""

    borders: Array
    surroundings: Array
    means: Array


@kernel
def read_contexts(work: Workspace, level: int, places: Array, contexts: BlockContexts) -> None:
    """Fill `contexts`. A row of `places` has y, x, and whether the top right counts as known."""
    borders, surroundings, means = contexts
    buffers = work.buffers
    for index in range(len(places)):
        block = Block(places[index, 0], places[index, 1], level)
        means[index] = read_surroundings(work, block, places[index, 2] > 0).own
        for column in range(borders.shape[1]):
            borders[index, column] = buffers.border[column]
        for column in range(surroundings.shape[1]):
            surroundings[index, column] = buffers.surroundings[column]


@kernel
def adagrad_pass(log: Array, logits: Array, squares: Array, rate: float) -> None:
    """Logistic regression over logged decisions. `squares` sums each logit's squared gradients."""
    for decision in log:
        total = 0.0
        for index in range(ROWS_PER_DECISION):
            total += logits[decision[index]]
        total = min(max(total, -_LARGEST_LOGIT), _LARGEST_LOGIT)
        error = decision[LOGGED_BIT] - 1 / (1 + np.exp(-total))
        for index in range(ROWS_PER_DECISION):
            squares[decision[index]] += error * error
            logits[decision[index]] += rate * error / np.sqrt(squares[decision[index]])
