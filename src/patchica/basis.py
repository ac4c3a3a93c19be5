"""A learned basis, and its file."""

import io
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from patchica.blocks.local import LocalBlocks
from patchica.common.archives import ArchiveFormat
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.masks import keeping_mask
from patchica.common.output import save_file
from patchica.common.settings import MAX_PATCH_SIZE
from patchica.ica.normalization import project_patches
from patchica.images.arrays import array_shapes

_MAX_MATRIX_VALUES = (3 * MAX_PATCH_SIZE**2) ** 2
_MAX_MATRIX_BYTES = 8 * _MAX_MATRIX_VALUES

# Room for the features, the filters, and as much again for the list of inputs.
_FORMAT = ArchiveFormat("patchica-basis", "basis", version=1, max_bytes=3 * _MAX_MATRIX_BYTES)

# The parts of the metadata, and the keys in them that readers rely on.
_META = {
    "settings": (),
    "ica": ("converged", "iterations"),
    "patches": ("used", "flat"),
    "versions": ("patchica",),
    "inputs": (),
    "notes": (),
}


@dataclass(frozen=True, eq=False)
class Basis:
    """Independent components in pixel space, most important first.

    `learn` and `load_basis` return one, and the results of `analyze` and `rank` hold one.

    Attributes
    ----------
    basis : ndarray of shape (k, h, w) or (k, h, w, 3)
        The features: a patch less its mean is a weighted sum of them.
    filters : ndarray of the same shape
        Their inner products with a patch are those weights.
    meta : dict
        The settings, the inputs, how the learning went, and measures of the ``components``.
    mean : ndarray of shape (h, w) or (h, w, 3), or None
        From `rank`, the mean of all patches. Otherwise None, as each patch loses its own mean.

    Examples
    --------
    >>> import patchica
    >>> basis = patchica.learn(patchica.sample_photographs(), patch_size=4, patches=5000)
    >>> basis.basis.shape, basis.filters.shape
    ((15, 4, 4), (15, 4, 4))
    """

    basis: Array = field(repr=False)
    filters: Array = field(repr=False)
    meta: dict[str, Any]
    mean: Array | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        return f"<Basis of {len(self.basis)} components, {self.size}>"

    @property
    def shape(self) -> tuple[int, int]:
        """A patch's height and width."""
        return self.basis.shape[1], self.basis.shape[2]

    @property
    def size(self) -> str:
        """Such as "12×12", or "12×12×3" in colour."""
        return "×".join(map(str, self.basis.shape[1:]))

    @property
    def explained_variance(self) -> Array:
        """The share of the patches' variance that is lost when a component alone is dropped.

        After normalisation the linear responses correlate, so the shares need not add up to 1.
        A basis that doesn't record them, as from `rank` or patchica 0.1, gives `energy_share`.
        """
        if "components" not in self.meta:
            return self.energy_share
        return np.array(self.meta["components"]["explained_variance"])

    @property
    def energy_share(self) -> Array:
        """Each feature's squared norm over the sum: its share of the variance that ICA saw."""
        energy = np.square(self.basis).reshape(len(self.basis), -1).sum(1)
        return energy / energy.sum()

    def transform(self, X: ArrayLike) -> Array:
        """The components' responses to raw patches.

        Parameters
        ----------
        X : array_like of shape (n, h, w) or (n, h, w, 3), or with each patch flattened
            Patches that were cut with the same ``log`` and ``downscale`` as the basis's own.

        Returns
        -------
        ndarray of shape (n, k)
            If the basis was learned with normalisation, each row has squared norm k, and a flat
            patch gives zeros. A patch with a masked pixel gives masked responses.

        Examples
        --------
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000)
        >>> basis.transform(patchica.sample_patches(photographs, size=4, count=10)).shape
        (10, 15)
        """
        return keeping_mask(self._responses, X)

    def _responses(self, X: ArrayLike) -> Array:
        patches, matrix = np.asarray(X), self.filters.reshape(len(self.filters), -1)
        if patches.shape[1:] not in (self.basis.shape[1:], matrix.shape[1:]):
            raise InputError(
                f"This basis takes patches of shape (n, {matrix.shape[1]}) or "
                f"(n, {self.size.replace('×', ', ')}), not {patches.shape}."
            )
        if patches.dtype.kind not in "biuf" or not np.isfinite(patches).all():
            raise InputError("Patches must be real numbers, without NaN or infinity.")
        dtype = np.result_type(patches.dtype, np.float32)

        def respond(block: Array) -> Array:
            if self.mean is not None:
                return ((block - self.mean.ravel()) @ matrix.T).astype(dtype)
            return project_patches(block.astype(dtype), matrix, self.meta["settings"]["normalize"])

        rows = patches.reshape(len(patches), matrix.shape[1])
        return LocalBlocks.of(rows).to_array(respond)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the basis as an ``.npz`` file, which `load_basis` and `numpy.load` open.

        Parameters
        ----------
        path : path
            The file's exact name. No suffix is added.
        force : bool, default=False
            Replace a file that exists.
        """
        mean: dict[str, Any] = {} if self.mean is None else {"mean": self.mean}
        meta, file = _FORMAT.stamped(self.meta), io.BytesIO()
        np.savez(file, basis=self.basis, filters=self.filters, meta=meta, **mean)
        save_file(Path(path), file.getvalue(), force)


def load_basis(path: str | os.PathLike[str]) -> Basis:
    """Open a saved basis, from this release or any earlier one.

    Parameters
    ----------
    path : path
        A file from `Basis.save`, or the ``basis.npz`` of a saved result.

    Returns
    -------
    Basis
        The basis, with its metadata.

    Raises
    ------
    InputError
        If the file is damaged, is no basis, or comes from a later release.

    Examples
    --------
    >>> import tempfile
    >>> import patchica
    >>> basis = patchica.learn(patchica.sample_photographs(), patch_size=4, patches=5000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     basis.save(f"{folder}/basis.npz")
    ...     patchica.load_basis(f"{folder}/basis.npz")
    <Basis of 15 components, 4×4>
    """
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Name a basis, such as basis.npz.")
    with Path(path).open("rb") as file:
        return _FORMAT.read(file, str(path), partial(_checked_basis, Path(path)))


def _checked_basis(path: Path, arrays: Mapping[str, Array], meta: dict[str, Any]) -> Basis:
    if max(map(math.prod, array_shapes(path, ".npz").values())) > _MAX_MATRIX_VALUES:
        raise InputError("its arrays are larger than any basis")
    loaded = Basis(arrays["basis"], arrays["filters"], meta, arrays.get("mean"))
    shape = loaded.basis.shape
    is_stack = len(shape) >= 3 and shape[3:] in ((), (3,)) and loaded.basis.size > 0
    if not (is_stack and _is_finite(loaded.basis, shape) and _is_finite(loaded.filters, shape)):
        raise InputError("its arrays are not finite stacks of patches")
    if not all(set(keys) <= set(map(str, meta[part])) for part, keys in _META.items()):
        raise InputError("its metadata is incomplete")
    if "components" in meta and not _is_finite(loaded.explained_variance, shape[:1]):
        raise InputError("its explained variances are not those of the components")
    if loaded.mean is None and "normalize" not in meta["settings"]:
        raise InputError("its preprocessing is unknown")
    if loaded.mean is not None and not _is_finite(loaded.mean, shape[1:]):
        raise InputError("its mean is not a finite patch")
    return loaded


def _is_finite(array: Array, shape: tuple[int, ...]) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())
