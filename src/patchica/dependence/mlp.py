"""The paper's check on the product model: a perceptron with one hidden layer of tanh units.

It is trained by Levenberg-Marquardt, which settles in hundreds of steps on so few weights.
scikit-learn's L-BFGS has not converged after 5,000 on the larger network.
"""

from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array
from patchica.common.least_squares import least_squares

# Beside the mean squared error. With much less, large weights that cancel on the training pairs
# raise the held-out error.
_WEIGHT_DECAY = 4e-4
_STARTS_TIMES_UNITS = 20  # Small networks have poor local optima, and are cheap to start again.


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
        return _forward(self.weights[None], inputs)[0][0] * self.output_scale + self.output_mean


def fit_perceptron(descriptors: Array, statistic: Array, units: int, seed: int) -> Perceptron:
    """Train until twenty steps in a row gain less than 0.01% each, and keep the best start."""
    input_mean, input_scale = descriptors.mean(0), descriptors.std(0) + 1e-12
    output_mean, output_scale = float(statistic.mean()), float(statistic.std()) + 1e-12
    inputs = _with_bias((descriptors - input_mean) / input_scale).astype(np.float32)
    target = ((statistic - output_mean) / output_scale).astype(np.float32)
    size, pairs = units * (len(inputs) + 1) + 1, len(target)
    decay = (_WEIGHT_DECAY * pairs) ** 0.5

    def linearize(weights: Array, _: Array) -> tuple[Array, Array]:
        weights = weights.astype(np.float32)
        output, hidden = _forward(weights, inputs)
        by_sum = (1 - hidden**2) * weights[:, -1 - units : -1, None]
        slopes = np.empty((len(weights), size, pairs + size), np.float32)
        for column, values in enumerate(inputs):
            rows = slice(column, units * len(inputs), len(inputs))
            np.multiply(by_sum, values, out=slopes[:, rows, :pairs])
        slopes[:, -1 - units : -1, :pairs] = hidden
        slopes[:, -1, :pairs] = 1
        slopes[:, :, pairs:] = decay * np.eye(size)
        return np.hstack([output - target, decay * weights]), slopes

    starts = np.random.default_rng(seed).normal(0, 0.5, (-(-_STARTS_TIMES_UNITS // units), size))
    starts[:, -1 - units :] /= units
    weights, cost = least_squares(linearize, starts, tolerance=1e-4, max_steps=2000, patience=20)
    return Perceptron(input_mean, input_scale, output_mean, output_scale, weights[cost.argmin()])


def _with_bias(descriptors: Array) -> Array:
    return np.vstack([descriptors.T, np.ones(len(descriptors))])


def _forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    """The outputs (networks, pairs) and the hidden values (networks, units, pairs)."""
    units = (weights.shape[1] - 1) // (len(inputs) + 1)
    hidden = np.tanh(weights[:, : -1 - units].reshape(len(weights), units, -1) @ inputs)
    return (weights[:, None, -1 - units : -1] @ hidden)[:, 0] + weights[:, -1:], hidden
