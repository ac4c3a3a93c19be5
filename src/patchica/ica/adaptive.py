"""A contrast that is fitted to each component, for sources that a fixed one cannot see.

Any one function has the Gaussian's mean on some other distributions too: log cosh on an event of
probability 0.227, or on many skewed ones. Here g is the sum of four sinusoids that comes closest to
the component's own score function, as in Pham and Garat's quasi-maximum likelihood (1997).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.blocks.arithmetic import asarray_like, column_sums, namespace_of
from patchica.blocks.base import Blocks
from patchica.blocks.rough import arithmetic_for
from patchica.common.arrays import TINY, Array
from patchica.ica.contrasts import GAUSSIAN_NODES, Contrast, gaussian_noise, noise_scale


def _sinusoids(y: Array) -> tuple[list[Array], list[Array]]:
    """sin y, cos y, sin 2y and cos 2y, and their derivatives."""
    xp = namespace_of(y)
    sine, cosine = xp.sin(y), xp.cos(y)
    sine2, cosine2 = 2 * sine * cosine, 1 - 2 * sine * sine
    return [sine, cosine, sine2, cosine2], [cosine, -sine, 2 * cosine2, -2 * sine2]


_INVERSE_NOISE = np.linalg.inv(gaussian_noise(np.column_stack(_sinusoids(GAUSSIAN_NODES)[0])))


@dataclass(frozen=True)
class FittedContrast:
    """The weights of the sinusoids for each of m components."""

    weights: Array  # (4, m), scaled so that g has a `noise_scale` of 1
    strength: Array  # (m,), the stability that each component has under its own g

    def scaled_like(self, contrast: Contrast) -> Contrast:
        """For the m components. On the scale of `contrast`, tolerances keep their meaning."""
        return partial(_weighted_sinusoids, self.weights * noise_scale(contrast))

    def combined_with(self, contrast: Contrast, columns: Array) -> Contrast:
        """For more components: the m in these `columns` get their own, and the rest `contrast`."""
        return partial(_combined, contrast, self.scaled_like(contrast), columns.tolist())


def fit_contrast(white: Blocks, axes: Array) -> FittedContrast:
    """For the m components whose filters are the rows of `axes`."""
    (sums,) = white.sum(partial(_stability_sums, axes))
    stabilities = sums / white.rows
    weights = _INVERSE_NOISE @ stabilities
    strength = np.sqrt(np.einsum("ij,ij->j", weights, stabilities))
    return FittedContrast(weights / np.maximum(strength, TINY), strength)


def _stability_sums(axes: Array, block: Array) -> tuple[Array]:
    y = arithmetic_for(block).project(axes, block)
    sums = [
        column_sums(slope) - column_sums(y * g) for g, slope in zip(*_sinusoids(y), strict=True)
    ]
    return (namespace_of(y).stack(sums),)


def _weighted_sinusoids(weights: Array, y: Array) -> tuple[Array, Array]:
    w = asarray_like(weights, y)

    def weighted_sum(terms: list[Array]) -> Array:
        return w[0] * terms[0] + w[1] * terms[1] + w[2] * terms[2] + w[3] * terms[3]

    values, slopes = _sinusoids(y)
    return weighted_sum(values), weighted_sum(slopes)


def _combined(
    usual: Contrast, special: Contrast, columns: list[int], y: Array
) -> tuple[Array, Array]:
    g, slope = usual(y)
    g[:, columns], slope[:, columns] = special(y[:, columns])
    return g, slope
