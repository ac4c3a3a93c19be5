"""How far each component stands above what the solver would find in Gaussian noise.

`chance_level` comes from simulations. The data behind the other thresholds is not on record; the
random problems of tests/source_kinds.py check them.
"""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.arithmetic import namespace_of, project
from patchica.blocks.base import Blocks
from patchica.common.arrays import TINY, Array
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH_SPREAD, Contrast, noise_scale
from patchica.ica.optimizing import Optimum

CLEAR_SIGNIFICANCE = 4  # standard errors, for one component by itself
CLEAR_JOINT_KURTOSIS = 5  # standard errors. Beyond them, a subspace is not Gaussian.

_MIN_STABILITY = 1e-6  # keeps the variance of an angle finite
_RANDOM_ANGLE_VARIANCE = 0.5  # the mean square of a random angle's sine

# A component's own noise is a poor estimate where samples are few. So it may lower the standard
# error by this factor at most, and the level of chance is raised by the second one against it.
_MAX_STEADINESS = 3
_OWN_ERROR_MARGIN = 1.2
_BEST_OF_GROUP_MARGIN = 1.6  # how far one member of a Gaussian group may exceed the level of chance


@dataclass(frozen=True)
class Reliability:
    """Each array has an entry for each component."""

    samples: Array  # how many independent samples stand behind it
    significance: Array  # its non-Gaussianity, in the standard errors that a Gaussian has
    steadiness: Array  # how many times smaller than those its own are, as a pure tone's are
    error: Array  # the share of its variance that is expected to come from other sources

    def gaussian_group(self) -> Array:
        """The indices of the components that cannot be told from Gaussian noise.

        They are the m least significant ones, for the largest m at which these score no higher than
        chance does in m dimensions. ICA can separate one Gaussian source, so m is never 1.
        """
        order = self.significance.argsort()
        if self.significance[order[0]] > chance_level(len(order), float(self.samples.min())):
            return order[:0]
        # Each of these arrays has an entry for each m.
        m = np.arange(1, len(order) + 1)
        scores = self.significance[order]
        harmonic_mean_samples = m / np.cumsum(1 / self.samples[order])
        chance = chance_level(m, harmonic_mean_samples)
        rms = np.sqrt(np.cumsum(scores**2) / m)
        rms_in_own_errors = np.sqrt(np.cumsum((scores * self.steadiness[order]) ** 2) / m)
        is_gaussian = (
            (m >= 2)
            & (rms < chance)
            & (rms_in_own_errors < _OWN_ERROR_MARGIN * chance)
            & (scores < _BEST_OF_GROUP_MARGIN * chance)
        )
        return order[: m[is_gaussian].max(initial=0)]

    def is_clear(self) -> Array:
        """Whether each component stands above Gaussian noise, both alone and among the others."""
        clear = self.significance > CLEAR_SIGNIFICANCE
        clear[self.gaussian_group()] = False
        return clear


def chance_level(dimensions: Array | int, samples: Array | float) -> Array | float:
    """A bound on the components' root mean square significance, for a Gaussian sample.

    The solver seeks out the least Gaussian directions of such a sample too. The formula and its
    three numbers are empirical: it lies above what the solver finds in simulations with 2 to 143
    dimensions and 1.3 to 1000 samples for each.
    """
    return 1.1 + dimensions**0.5 * (1.3 + 1.2 * (dimensions / samples) ** 0.5)


def assess(optimum: Optimum, contrast: Contrast, rows: int, rows_per_sample: Array) -> Reliability:
    """`rows_per_sample` (k, k) says for each pair how many rows are worth an independent one."""
    noise = optimum.pairs.noise
    stability = np.abs(optimum.point.stability) + _MIN_STABILITY
    # The variance of each pair's angle (Tichavský, Koldovský and Oja 2006).
    variances = (noise[:, None] + noise + stability**2) / (stability[:, None] + stability) ** 2
    variances = np.minimum(variances * rows_per_sample / rows, _RANDOM_ANGLE_VARIANCE)
    np.fill_diagonal(variances, 0)
    error = variances.sum(1)
    # The partners that a component is most mixed with say how many samples it has.
    samples = rows * (error + TINY) / ((variances * rows_per_sample).sum(1) + TINY)
    significance = optimum.non_gaussianity * np.sqrt(samples) / GAUSSIAN_LOG_COSH_SPREAD
    steadiness = np.minimum(noise_scale(contrast) / np.sqrt(noise + TINY), _MAX_STEADINESS)
    return Reliability(samples, significance, steadiness, error)


def joint_kurtosis(white: Blocks, axes: Array, samples: float) -> float:
    """Mardia's (1970) kurtosis, in standard errors, for the subspace of these orthonormal rows.

    No rotation changes it, so it shows sources that are still mixed, and no solver can inflate it.
    """

    def fourth_powers(block: Array) -> tuple[Array]:
        y = project(axes, block)
        squared_norms = namespace_of(y).einsum("ij,ij->i", y, y)
        return (squared_norms @ squared_norms,)

    n = white.rows
    of_gaussian = len(axes) * (len(axes) + 2)
    excess = white.sum(fourth_powers)[0] / n - of_gaussian * (n - 1) / (n + 1)
    return float(excess / np.sqrt(8 * of_gaussian / samples))
