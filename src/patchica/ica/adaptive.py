"""A contrast that is fitted to each component, for sources that a fixed one cannot see.

Any one function has the Gaussian's mean on some other distributions too: log cosh on an event of
probability 0.227, or on many skewed ones. Here g is the sum of four waves that comes closest to
the component's own score function, as in Pham and Garat's quasi-maximum likelihood (1997).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, column_sums, library
from patchica.ica.contrasts import GAUSSIAN_NODES, Contrast, gaussian_noise, noise_scale


def _waves(y: Array) -> tuple[list[Array], list[Array]]:
    """sin y, cos y, sin 2y and cos 2y, and their derivatives."""
    sine, cosine = library(y).sin(y), library(y).cos(y)
    sine2, cosine2 = 2 * sine * cosine, 1 - 2 * sine * sine
    return [sine, cosine, sine2, cosine2], [cosine, -sine, 2 * cosine2, -2 * sine2]


_INVERSE_NOISE = np.linalg.inv(gaussian_noise(np.column_stack(_waves(GAUSSIAN_NODES)[0])))


@dataclass(frozen=True)
class Adapted:
    """The waves' weights for m components."""

    weights: Array  # (4, m), scaled so that g has a noise of 1 on a Gaussian
    strength: Array  # (m,), the stability E g'(y) − E y g(y) that they reach

    def contrast(self, like: Contrast) -> Contrast:
        """On the scale of `like`, so that tolerances keep their meaning."""
        return partial(_weighted_waves, self.weights * noise_scale(like))

    def beside(self, contrast: Contrast, columns: Array) -> Contrast:
        """`contrast` for all components but these m."""
        return partial(_replaced, contrast, self.contrast(contrast), columns.tolist())


def adapt(white: Blocks, axes: Array) -> Adapted:
    """For the responses to these m rows."""
    stabilities = white.sum(partial(_stability_sums, axes))[0] / white.rows
    weights = _INVERSE_NOISE @ stabilities
    strength = np.sqrt(np.einsum("ij,ij->j", weights, stabilities))
    return Adapted(weights / np.maximum(strength, 1e-300), strength)


def _stability_sums(axes: Array, block: Array) -> tuple[Array]:
    y = block @ beside(block, axes).T
    sums = [column_sums(slope - y * wave) for wave, slope in zip(*_waves(y), strict=True)]
    return (library(y).stack(sums),)


def _weighted_waves(weights: Array, y: Array) -> tuple[Array, Array]:
    a, b, c, d = beside(y, weights)
    g, slope = (a * f[0] + b * f[1] + c * f[2] + d * f[3] for f in _waves(y))
    return g, slope


def _replaced(
    contrast: Contrast, other: Contrast, columns: list[int], y: Array
) -> tuple[Array, Array]:
    g, slope = contrast(y)
    g[:, columns], slope[:, columns] = other(y[:, columns])
    return g, slope
