"""The paper's check on the product model: a perceptron with one hidden layer of tanh units.

It is trained by Levenberg-Marquardt, which settles in hundreds of steps on so few weights.
scikit-learn's L-BFGS has not converged after 5,000 on the larger network.
"""

import math
from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.common.least_squares import least_squares

HIDDEN_UNITS = (5, 50)  # the paper's two networks

# Beside the mean squared error. With much less, large weights that cancel on the training pairs
# raise the held-out error.
_WEIGHT_DECAY = 4e-4
_STARTS_TIMES_UNITS = 20  # Small networks have poor local optima, and are cheap to start again.
_START_SPREAD = 0.5  # of the first weights, which leaves tanh neither linear nor saturated
_LEAST_SCALE = 1e-12  # A column may be constant.

# Training ends once ten steps in a row each gain less than this share of the cost.
_TOLERANCE, _PATIENCE, _MAX_STEPS = 2e-4, 10, 2000


@dataclass(frozen=True)
class Perceptron:
    """A network on standardised descriptors that predicts the standardised statistic."""

    input_mean: Array
    input_scale: Array
    output_mean: float
    output_scale: float
    weights: Array  # the hidden layer's (units, descriptors + 1), the output's (units,), its bias

    def predict(self, descriptors: Array) -> Array:
        inputs = _with_bias((descriptors - self.input_mean) / self.input_scale)
        (outputs,), _ = _forward(self.weights[None], inputs)
        return outputs * self.output_scale + self.output_mean


def fit_perceptron(descriptors: Array, statistic: Array, units: int, seed: int) -> Perceptron:
    """Train from several random starts, and keep the best."""
    input_mean, input_scale = descriptors.mean(0), descriptors.std(0) + _LEAST_SCALE
    output_mean, output_scale = float(statistic.mean()), float(statistic.std()) + _LEAST_SCALE
    inputs = _with_bias((descriptors - input_mean) / input_scale).astype(np.float32)
    target = ((statistic - output_mean) / output_scale).astype(np.float32)
    size, pairs = units * (len(inputs) + 1) + 1, len(target)
    output_layer = slice(size - 1 - units, size - 1)

    def linearize(weights: Array, _: Array) -> tuple[Array, Array]:
        weights = weights.astype(np.float32)
        output, hidden = _forward(weights, inputs)
        by_sum = (1 - hidden**2) * weights[:, output_layer, None]
        slopes = np.empty((len(weights), size, pairs), np.float32)
        for column, values in enumerate(inputs):
            rows = slice(column, units * len(inputs), len(inputs))
            np.multiply(by_sum, values, out=slopes[:, rows])
        slopes[:, output_layer] = hidden
        slopes[:, -1] = 1
        return output - target, slopes

    start_count = math.ceil(_STARTS_TIMES_UNITS / units)
    starts = np.random.default_rng(seed).normal(0, _START_SPREAD, (start_count, size))
    starts[:, output_layer.start :] /= units
    weights, cost = least_squares(
        linearize,
        starts,
        tolerance=_TOLERANCE,
        max_steps=_MAX_STEPS,
        patience=_PATIENCE,
        ridge=_WEIGHT_DECAY * pairs,
    )
    return Perceptron(input_mean, input_scale, output_mean, output_scale, weights[cost.argmin()])


def _with_bias(descriptors: Array) -> Array:
    return np.vstack([descriptors.T, np.ones(len(descriptors))])


def _forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    """The outputs (networks, pairs) and the hidden values (networks, units, pairs)."""
    units = (weights.shape[1] - 1) // (len(inputs) + 1)
    hidden_layer, output_layer, bias = np.split(weights, [-1 - units, -1], axis=1)
    hidden = np.tanh(hidden_layer.reshape(len(weights), units, -1) @ inputs)
    return (output_layer[:, None] @ hidden)[:, 0] + bias, hidden
