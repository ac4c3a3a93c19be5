"""Linear codes of patches: PCA, ICA and the DCT behind one interface."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.fft import idctn

from patchica.blocks.arithmetic import centered_responses
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.whitening import Whitening


@dataclass(frozen=True)
class Transform:
    """A patch is `mean` plus a weighted sum of `basis`; `filters` give the weights."""

    mean: Array  # (n,)
    filters: Array  # (k, n)
    basis: Array  # (k, n)

    @classmethod
    def of(cls, whitening: Whitening) -> "Transform":
        """Whitened PCA."""
        return cls(whitening.mean, whitening.matrix, whitening.inverse.T)

    def __len__(self) -> int:
        return len(self.basis)

    def __getitem__(self, which: slice | Array) -> "Transform":
        return Transform(self.mean, self.filters[which], self.basis[which])

    @property
    def energy(self) -> Array:
        """The squared error that dropping each component costs, if the weights are white."""
        return np.square(self.basis).sum(1)

    @property
    def virtual_variance(self) -> Array:
        """Eq. 9. It equals `energy` only for an orthogonal basis."""
        return 1 / np.square(self.filters).sum(1)

    def rotated(self, rotation: Array) -> "Transform":
        return Transform(self.mean, rotation @ self.filters, rotation @ self.basis)

    def with_unit_basis(self) -> "Transform":
        """The same components, scaled so that an error in any weight costs the same."""
        norms = np.sqrt(self.energy)[:, None]
        return Transform(self.mean, self.filters * norms, self.basis / norms)

    def encode(self, patches: Array, dtype: DTypeLike = np.float64) -> Array:
        """Works in float64, whatever the `dtype` of the result."""
        return LocalBlocks.of(patches).to_array(
            lambda block: centered_responses(self.mean, self.filters, block).astype(
                dtype, copy=False
            )
        )

    def decode(self, weights: Array) -> Array:
        return weights @ self.basis + self.mean


def dct_functions(shape: tuple[int, ...]) -> Array:
    """The orthonormal DCT-II over all axes of a patch, as rows. The first is the constant."""
    impulses = np.eye(math.prod(shape)).reshape(-1, *shape)
    return idctn(impulses, axes=range(1, impulses.ndim), norm="ortho").reshape(len(impulses), -1)


def dct(patches: Array, shape: tuple[int, ...]) -> Transform:
    """The orthonormal DCT of patches of this shape, in order of their variance."""
    basis = dct_functions(shape)
    whole = Transform(patches.mean(0, dtype=np.float64), basis, basis)
    return whole[np.argsort(-whole.encode(patches).var(0), kind="stable")]
