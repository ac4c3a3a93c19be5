"""How far a solution stands above what the solver would find in noise."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, beside, library
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH_SPREAD, Contrast, noise_scale
from patchica.ica.optimizing import Optimum

CLEAR_SIGNIFICANCE = 4  # for one component by itself
NOT_GAUSSIAN = 5  # standard errors of the joint kurtosis
_LEAST_STABILITY = 1e-6
# A component's own noise is a poor estimate where samples are few, so it needs a wider margin.
_MOST_STEADINESS, _STEADY_MARGIN = 3, 1.2


@dataclass(frozen=True)
class Evidence:
    """Each array has an entry for each component."""

    samples: Array  # how many independent samples stand behind it
    significance: Array  # its non-Gaussianity, in the standard errors of a Gaussian
    steadiness: Array  # how many times smaller its own standard error is, as a tone's is
    error: Array  # the share of its variance that is expected to come from other sources

    def gaussian(self) -> Array:
        """The indices of the largest group of m ≥ 2 that scores as chance does in m dimensions."""
        order = np.argsort(self.significance)
        if self.significance[order[0]] > chance_level(len(order), self.samples.min()):
            return order[:0]
        m, scores = np.arange(1, len(order) + 1), self.significance[order]
        chance = chance_level(m, m / np.cumsum(1 / self.samples[order]))
        typical = np.sqrt(np.cumsum(scores**2) / m)
        by_own_errors = np.sqrt(np.cumsum((scores * self.steadiness[order]) ** 2) / m)
        by_chance = (typical < chance) & (by_own_errors < _STEADY_MARGIN * chance)
        return order[: m[by_chance & (scores < 1.6 * chance) & (m >= 2)].max(initial=0)]

    def is_clear(self) -> Array:
        clear = self.significance > CLEAR_SIGNIFICANCE
        clear[self.gaussian()] = False
        return clear


def chance_level(dimensions: Array | int, samples: Array | float) -> Array:
    """A bound on the components' root mean square significance, for a Gaussian sample.

    The solver seeks out the least Gaussian directions of such a sample too. The bound lies above
    what it finds in simulations with 2 to 143 dimensions and 1.3 to 1000 samples for each.
    """
    return 1.1 + np.sqrt(dimensions) * (1.3 + 1.2 * np.sqrt(dimensions / samples))


def weigh(optimum: Optimum, contrast: Contrast, rows: int, rows_per_sample: Array) -> Evidence:
    noise, stability = optimum.pairs.noise, np.abs(optimum.point.stability) + _LEAST_STABILITY
    # The variance of each pair's angle (Tichavský, Koldovský and Oja 2006), which is that of a
    # random angle at most.
    variances = (noise[:, None] + noise + stability**2) / (stability[:, None] + stability) ** 2
    variances = np.minimum(variances * rows_per_sample / rows, 0.5)
    np.fill_diagonal(variances, 0)
    error = variances.sum(1)
    # The partners that a component is most mixed with say how many samples it has.
    samples = rows * (error + 1e-300) / ((variances * rows_per_sample).sum(1) + 1e-300)
    significance = optimum.scores * np.sqrt(samples) / GAUSSIAN_LOG_COSH_SPREAD
    steadiness = np.minimum(noise_scale(contrast) / np.sqrt(noise + 1e-300), _MOST_STEADINESS)
    return Evidence(samples, significance, steadiness, error)


def joint_kurtosis(white: Blocks, axes: Array, samples: float) -> float:
    """Mardia's (1970), in standard errors, for the subspace of these orthonormal rows.

    No rotation changes it, so it shows sources that are still mixed, and no solver can inflate it.
    """

    def fourth_powers(block: Array) -> tuple[Array]:
        y = block @ beside(block, axes).T
        squared_norms = library(y).einsum("ij,ij->i", y, y)
        return (squared_norms @ squared_norms,)

    gaussian, n = len(axes) * (len(axes) + 2), white.rows
    excess = white.sum(fourth_powers)[0] / n - gaussian * (n - 1) / (n + 1)
    return float(excess / np.sqrt(8 * gaussian / samples))
