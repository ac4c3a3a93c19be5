"""A level's modes: clusters of blocks, each with a predictor and an orthogonal basis.

The basis spans the k lowest frequencies. Rotating them for the least entropy is Arlt and Brause's
ICA inside a principal subspace.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.mode_decision import ROUGH_BITS, ROUGH_CURVATURE
from patchica.codec.format.model import Model
from patchica.codec.format.transform.layout import BASIS_BITS, PREDICTOR_BITS
from patchica.codec.format.transform.tables import MAX_COSINE
from patchica.codec.training.blank import to_fixed_point
from patchica.codec.training.examples import Examples
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order
from patchica.ica.geometry import nearest_orthonormal
from patchica.principal.orthogonal import sparsest_rotation

Rotate = Callable[[Array, Array], Array]
"""From a cluster's residuals (blocks, k) and its basis so far to a new basis."""

# The penalty on a change to a predictor, and a part that grows with the borders' energy.
_RIDGE, _RELATIVE_RIDGE = 3.0, 1e-6
_BLOCKS_PER_COMPONENT = 8  # A smaller cluster keeps its basis.
_MOST_ROTATED_BLOCKS = 6000  # to limit the time that ICA takes
_CHUNK = 2048  # blocks that a thread assigns at once

# The first clusters go by the direction of these frequencies: the lowest, without the mean. A block
# has a direction if its structure tensor is at least this anisotropic.
_LOW_FREQUENCIES = slice(1, 36)
_LEAST_ANISOTROPY = 0.25


@dataclass(frozen=True)
class Modes:
    bases: Array  # (modes, k, k), a vector in each row
    predictors: Array  # (modes, border, k), of the spectrum

    @classmethod
    def of(cls, model: Model, level: int) -> "Modes":
        bases = (model.arrays[f"bases_{level}"].swapaxes(1, 2) / 2**BASIS_BITS).astype(np.float32)
        predictors = model.arrays[f"predictors_{level}"].swapaxes(1, 2).astype(np.float32)
        return cls(bases, predictors / 2**PREDICTOR_BITS @ bases)

    def to_arrays(self, level: int) -> dict[str, Array]:
        """As a model holds them."""
        predictors = self.predictors @ np.linalg.inv(self.bases)
        return {
            f"bases_{level}": to_fixed_point(self.bases.swapaxes(1, 2), BASIS_BITS, MAX_COSINE),
            f"predictors_{level}": to_fixed_point(predictors.swapaxes(1, 2), PREDICTOR_BITS),
        }

    def towards(self, other: "Modes", trust: Array) -> "Modes":
        """Each mode moved that share of the way to the other's."""
        share = trust[:, None, None].astype(np.float32)
        bases = nearest_orthonormal(self.bases + share * (other.bases - self.bases))
        return Modes(bases, self.predictors + share * (other.predictors - self.predictors))

    def assign(self, examples: Examples, shares: Array) -> Array:
        """Each block's cheapest mode, by the encoder's rough cost and that of naming the mode.

        `shares` are in proportion to the modes' probabilities.
        """
        count, k, _ = self.bases.shape
        filters = np.linalg.inv(self.bases)
        # One matrix gives the residuals of all modes, from a block's spectrum and border.
        matrix = np.concatenate([filters, -self.predictors @ filters], axis=1).transpose(1, 2, 0)
        matrix = (matrix.reshape(len(matrix), -1) * np.sqrt(ROUGH_CURVATURE)).astype(np.float32)

        def cheapest(start: int) -> Array:
            part = examples[start : start + _CHUNK]
            costs = np.hstack([part.spectra[:, :k], part.borders]) @ matrix
            costs *= costs
            costs += 1
            bits = ROUGH_BITS * np.log2(costs, out=costs).reshape(-1, k, count).sum(1)
            return (bits - np.log2(shares)).argmin(1)

        return np.concatenate(list(map_in_order(cheapest, range(0, len(examples), _CHUNK))))

    def refit(
        self, examples: Examples, labels: Array, rotate: Rotate, predict: bool, keep_dct: bool
    ) -> "Modes":
        """With `keep_dct`, the first mode keeps the DCT, which suits blocks without a direction."""

        def refit(mode: int) -> tuple[Array, Array]:
            basis, predictor = self.bases[mode], self.predictors[mode]
            own = labels == mode
            spectra, borders = examples.spectra[own, : len(basis)], examples.borders[own]
            if len(spectra) < _BLOCKS_PER_COMPONENT * len(basis):
                return basis, predictor
            residuals = spectra - borders @ predictor
            if predict:
                predictor = predictor + _ridge_regression(borders, residuals)
                residuals = spectra - borders @ predictor
            if keep_dct and mode == 0:
                return basis, predictor
            return rotate(residuals, basis), predictor

        bases, predictors = zip(*map_in_order(refit, range(len(self.bases))), strict=True)
        return Modes(np.array(bases, np.float32), np.array(predictors, np.float32))


def first_labels(
    examples: Examples, frequencies: Array, count: int, rng: np.random.Generator
) -> Array:
    """Clusters by the direction of each block's gradients. Those without one go to the first."""
    side = round(len(frequencies) ** 0.5)
    cosines = np.cos(np.outer(np.arange(side), np.arange(side) + 0.5) * np.pi / side)
    down, across = np.divmod(frequencies[_LOW_FREQUENCIES], side)
    waves = cosines[down][:, :, None] * cosines[across][:, None, :]
    dy, dx = (each.reshape(len(waves), -1) for each in np.gradient(waves, axis=(1, 2)))
    spectra = examples.spectra[:, _LOW_FREQUENCIES]

    def summed_product(first: Array, second: Array) -> Array:
        """Of two derivatives, over each block. They are linear in its spectrum."""
        return ((spectra @ (first @ second.T)) * spectra).sum(1)

    xx, yy, xy = summed_product(dx, dx), summed_product(dy, dy), summed_product(dx, dy)
    doubled = xx - yy + 2j * xy  # Its angle is twice the gradients' direction.
    dither = rng.uniform(0, 1, len(spectra))
    sectors = np.floor(np.angle(doubled) / (2 * np.pi) * (count - 1) + dither).astype(int)
    labels = 1 + sectors % max(count - 1, 1)
    has_direction = np.abs(doubled) > _LEAST_ANISOTROPY * (xx + yy)
    return np.where(has_direction & (count > 1), labels, 0)


def _ridge_regression(borders: Array, residuals: Array) -> Array:
    weighted = borders * _weights(residuals)[:, None]
    gram = (weighted.T @ borders).astype(np.float64)
    gram += (_RIDGE + _RELATIVE_RIDGE * np.diag(gram).mean()) * np.eye(len(gram))
    return np.linalg.solve(gram, weighted.T @ residuals).astype(np.float32)


def _weights(residuals: Array) -> Array:
    """Bits go with the logarithm of a block's energy, so a strong block counts as a weak one."""
    return 1 / (1 + np.square(residuals).mean(1))


def principal_axes(residuals: Array, basis: Array) -> Array:
    scatter = (residuals.T * _weights(residuals)) @ residuals
    return np.linalg.eigh(scatter.astype(np.float64)).eigenvectors[:, ::-1].T


def sparsest_axes(residuals: Array, basis: Array) -> Array:
    start = nearest_orthonormal(basis.astype(np.float64))  # Undoes the rounding of a stored one.
    return sparsest_rotation(residuals[:_MOST_ROTATED_BLOCKS] @ start.T, rounds=1) @ start
