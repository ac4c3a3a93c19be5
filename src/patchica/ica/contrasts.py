"""The contrast functions G whose means ICA drives away from a Gaussian's.

A solver needs only derivatives, so a contrast here maps responses y to g(y) and g'(y),
where g = G'.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from patchica.blocks.arithmetic import column_sums, namespace_of
from patchica.blocks.base import Blocks
from patchica.blocks.rough import arithmetic_for
from patchica.common.arrays import Array

Contrast = Callable[[Array], tuple[Array, Array]]

# For a standard Gaussian ν: the mean of log cosh ν, and the standard deviation of the part of
# log cosh ν that ν² does not explain, which is all that varies once the data is white.
GAUSSIAN_LOG_COSH = 0.3745672075
GAUSSIAN_LOG_COSH_SPREAD = 0.0795478912

FAINT_STRENGTH = 0.3  # a third of a Laplacian source's

# Gauss-Hermite quadrature: E f(ν) = GAUSSIAN_WEIGHTS @ f(GAUSSIAN_NODES)
_NODE_COUNT = 40  # exact for polynomials up to degree 79
GAUSSIAN_NODES, _weights = np.polynomial.hermite_e.hermegauss(_NODE_COUNT)
GAUSSIAN_WEIGHTS = _weights / _weights.sum()

# The values of a source with unit variance that is zero eight times in nine.
_PEAKED_SOURCE = np.array([-3.0, 3.0] + [0.0] * 16)[:, None]


def logcosh(y: Array) -> tuple[Array, Array]:
    """G = log cosh y, so g = tanh y: the choice of both papers."""
    g = namespace_of(y).tanh(y)
    return g, 1 - g * g


def exp(y: Array) -> tuple[Array, Array]:
    """G = −exp(−y²/2): the least moved by outliers."""
    bell = namespace_of(y).exp(-0.5 * y * y)
    g = y * bell
    return g, bell - g * y


def cube(y: Array) -> tuple[Array, Array]:
    """G = y⁴/4: kurtosis."""
    square = y * y
    return square * y, 3 * square


CONTRASTS: dict[str, Contrast] = {"logcosh": logcosh, "exp": exp, "cube": cube}


def gaussian_noise(values: Array) -> Array:
    """The covariance (f, f) of f functions g(ν), less their parts that are linear in ν.

    `values` (nodes, f) holds the functions at `GAUSSIAN_NODES`. On white data, the linear part has
    no effect, so the rest is what makes an estimate noisy.
    """
    centered = values - GAUSSIAN_WEIGHTS @ values
    rest = centered - np.outer(GAUSSIAN_NODES, (GAUSSIAN_WEIGHTS * GAUSSIAN_NODES) @ centered)
    return rest.T @ (GAUSSIAN_WEIGHTS[:, None] * rest)


@lru_cache
def noise_scale(contrast: Contrast) -> float:
    """The root of g's `gaussian_noise`. A stability divided by it is a strength."""
    return float(np.sqrt(gaussian_noise(contrast(GAUSSIAN_NODES[:, None])[0]).item()))


def super_gaussian_sign(contrast: Contrast) -> float:
    """The sign of E g'(y) − E y g(y) for a super-Gaussian source."""
    g, slope = contrast(_PEAKED_SOURCE)
    return float(np.sign(np.mean(slope - _PEAKED_SOURCE * g)))


def non_gaussianity(white: Blocks, rotation: Array) -> Array:
    """|E log cosh y − E log cosh ν| for each component. Their sum is the objective."""
    return np.abs(mean_log_cosh(white, rotation) - GAUSSIAN_LOG_COSH)


def mean_log_cosh(white: Blocks, rotation: Array) -> Array:
    def log_cosh_sums(block: Array) -> tuple[Array]:
        xp = namespace_of(block)
        size = abs(arithmetic_for(block).project(rotation, block))
        # This form of log cosh cannot overflow.
        return (column_sums(size + xp.log(0.5 + 0.5 * xp.exp(-2 * size))),)

    return white.sum(log_cosh_sums)[0] / white.rows
