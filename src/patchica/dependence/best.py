"""The best models of the two statistics, over all the descriptors of `Shapes.matrix`.

Both are ridge regressions whose form follows the statistic's symmetry. The variance ignores the
components' signs, and the mean changes with each.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from patchica.common.arrays import Array

# The data that these were set on is not recorded. On the nature and GB82 photographs, halving or
# doubling any one changes a held-out error by −9% to +19%. A column's penalty is the ridge over the
# square of the column's scale.
_RIDGE = 10.0
_CONSTANT_SCALE = 10  # The ridge all but spares the constant.
_PRODUCT_SCALE = 0.1  # Products of two columns are penalised a hundred times as much as columns.
_EMPHASIS = 3  # of a leading column over the plain ones, and of those over a mere correction
_GAUSS_NEWTON_STEPS = 2
_MODULATORS = 12  # principal components of the unsigned descriptors, which weigh the signed ones

_LEAST_SCALE, _LEAST_SPREAD = 1e-6, 1e-12  # A column may be constant, and a fit exact.
_PAIRS_AT_ONCE = 10_000  # Each pair expands to hundreds of terms, and there may be a million.


@dataclass(frozen=True)
class _Standardizer:
    """Standardises the unsigned columns, and scales the signed ones about zero."""

    unsigned: int
    center: Array
    scale: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, descriptors: Array, unsigned: int) -> "_Standardizer":
        is_unsigned = np.arange(descriptors.shape[1]) < unsigned
        center = descriptors.mean(0) * is_unsigned
        scale = np.sqrt(np.square(descriptors - center).mean(0)) + _LEAST_SCALE
        high = np.where(is_unsigned, descriptors.max(0), np.inf)
        return cls(unsigned, center, scale, np.where(is_unsigned, descriptors.min(0), -high), high)

    def split(self, descriptors: Array) -> tuple[Array, Array]:
        """A polynomial runs wild past its training range, so the unsigned columns stay in it."""
        by_columns = np.asfortranarray(descriptors)  # Their products are then many times quicker.
        scaled = (np.clip(by_columns, self.low, self.high) - self.center) / self.scale
        return scaled[:, : self.unsigned], scaled[:, self.unsigned :]


@dataclass(frozen=True)
class BestModel(ABC):
    scaling: _Standardizer
    weights: Array

    def predict(self, descriptors: Array) -> Array:
        """The statistic, for rows of `Shapes.matrix`."""
        parts = np.array_split(descriptors, 1 + len(descriptors) // _PAIRS_AT_ONCE)
        return np.concatenate([self._predict_part(part) for part in parts])

    @abstractmethod
    def _predict_part(self, descriptors: Array) -> Array: ...


@dataclass(frozen=True)
class VarianceModel(BestModel):
    """The exponential of a quadratic in the unsigned descriptors."""

    typical: float
    highest: float

    def _predict_part(self, descriptors: Array) -> Array:
        exponent = _quadratic(*self.scaling.split(descriptors)) @ self.weights
        return self.typical * np.exp(np.minimum(exponent, np.log(self.highest / self.typical)))


def fit_variance(descriptors: Array, variance: Array, unsigned: int) -> VarianceModel:
    """Least squares on the raw statistic, from a fit to its logarithm."""
    scaling, typical = _Standardizer.of(descriptors, unsigned), float(variance.mean())
    design, target = _quadratic(*scaling.split(descriptors)), variance / typical
    weights = _ridge(design, np.log(target), np.sqrt(target))
    for _ in range(_GAUSS_NEWTON_STEPS):
        exponent = np.minimum(design @ weights, np.log(target.max()))
        weights = _ridge(design, exponent + target / np.exp(exponent) - 1, np.exp(exponent))
    return VarianceModel(scaling, weights, typical, float(variance.max()))


@dataclass(frozen=True)
class MeanModel(BestModel):
    """A sum of the signed descriptors, with weights that depend on the unsigned ones.

    That predicts the mean with its sign. `predict` gives the expected absolute value, under errors
    whose size is itself a function of the unsigned descriptors.
    """

    modulators: Array
    spread: float
    calibration: Array

    def _predict_part(self, descriptors: Array) -> Array:
        unsigned, signed = self.scaling.split(descriptors)
        mean = _modulated(unsigned @ self.modulators, signed) @ self.weights
        return np.maximum(_folded(mean, self.spread, unsigned) @ self.calibration, 0)


def fit_mean(descriptors: Array, signed_mean: Array, unsigned: int) -> MeanModel:
    scaling = _Standardizer.of(descriptors, unsigned)
    even, signed = scaling.split(descriptors)
    modulators = np.linalg.eigh(even.T @ even).eigenvectors[:, -_MODULATORS:]
    design = _modulated(even @ modulators, signed)
    weights = _ridge(design, signed_mean)
    spread = float(np.std(design @ weights - signed_mean)) + _LEAST_SPREAD
    calibration = _ridge(_folded(design @ weights, spread, even), np.abs(signed_mean))
    return MeanModel(scaling, weights, modulators, spread, calibration)


def _quadratic(unsigned: Array, signed: Array) -> Array:
    plain = [_constant(unsigned), unsigned, np.abs(signed) / _EMPHASIS]
    return _with_products(
        plain, unsigned, [unsigned[:, first:] for first in range(unsigned.shape[1])]
    )


def _modulated(modulators: Array, signed: Array) -> Array:
    return _with_products([signed], signed, [np.asfortranarray(modulators)] * signed.shape[1])


def _with_products(plain: list[Array], factors: Array, others: list[Array]) -> Array:
    """The plain columns, and then each column of the `factors` times its own matrix of `others`."""
    start = sum(each.shape[1] for each in plain)
    width = start + sum(each.shape[1] for each in others)
    design = np.empty((len(factors), width), factors.dtype, order="F")
    np.concatenate(plain, axis=1, out=design[:, :start])
    for factor, matrix in zip(_PRODUCT_SCALE * factors.T, others, strict=True):
        np.multiply(matrix, factor[:, None], out=design[:, start : start + matrix.shape[1]])
        start += matrix.shape[1]
    return design


def _folded(mean: Array, spread: float, unsigned: Array) -> Array:
    """E|mean + spread·ν| for a Gaussian ν, beside what may correct it."""
    z = mean / spread
    expected = z * erf(z / np.sqrt(2)) + np.sqrt(2 / np.pi) * np.exp(-z * z / 2)
    return np.hstack([_constant(unsigned), _EMPHASIS * expected[:, None], unsigned / _EMPHASIS])


def _constant(like: Array) -> Array:
    return np.full((len(like), 1), _CONSTANT_SCALE, like.dtype)


def _ridge(design: Array, target: Array, weights: Array | None = None) -> Array:
    if weights is not None:
        design, target = design * weights[:, None].astype(design.dtype), target * weights
    gram = (design.T @ design).astype(np.float64) + _RIDGE * np.eye(design.shape[1])
    return np.linalg.solve(gram, design.T @ target.astype(design.dtype)).astype(design.dtype)
