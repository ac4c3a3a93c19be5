"""A learned basis, and its file."""

import io
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.masks import keeping_mask
from patchica.common.output import check_file, staged
from patchica.common.settings import MAX_PATCH_SIZE
from patchica.ica.normalization import project_patches
from patchica.images.arrays import array_shapes

FORMAT = "patchica-basis"
FORMAT_VERSION = 1
_MAX_VALUES = (3 * MAX_PATCH_SIZE**2) ** 2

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

    Attributes
    ----------
    basis : (k, h, w) or (k, h, w, 3), the features: a patch less its mean is a weighted sum of them
    filters : of the same shape, whose inner products with a patch are those weights
    meta : the settings, the inputs, how the learning went, and measures of the `components`
    mean : None if each patch loses its own mean, as in `analyze` and `learn`. For `rank`, the
        (h, w) mean of all patches, which is subtracted in its place.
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
        """The responses (n, k) to raw patches of shape (n, h, w) or (n, h, w, 3), or flattened.

        If the basis was learned with normalisation, each row has squared norm k, and a flat patch
        gives zeros. Cut the patches with the same `log` and `downscale` as the basis's own.
        A patch with a masked pixel gives masked responses.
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
        """Write an `.npz` file at exactly this path. An existing one is replaced with `force`."""
        check_file(Path(path), force)
        meta = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION} | self.meta)
        mean: dict[str, Any] = {} if self.mean is None else {"mean": self.mean}
        file = io.BytesIO()
        np.savez(file, basis=self.basis, filters=self.filters, meta=meta, **mean)
        with staged(Path(path), force) as draft:
            draft.write_bytes(file.getvalue())


def load_basis(path: str | os.PathLike[str]) -> Basis:
    """Open a basis that `learn`, `analyze`, `rank` or `Basis.save` wrote."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Name a basis, such as basis.npz.")
    with Path(path).open("rb") as file:
        try:
            arrays = NpzFile(file, allow_pickle=False)
            meta = json.loads(arrays["meta"].item())
            if meta.pop("format") != FORMAT:
                raise ValueError("another format")
            version = meta.pop("format_version")
            if version <= FORMAT_VERSION:
                if max(map(math.prod, array_shapes(Path(path), ".npz").values())) > _MAX_VALUES:
                    raise ValueError("the arrays are larger than any basis")
                return _checked(Basis(arrays["basis"], arrays["filters"], meta, arrays.get("mean")))
        except Exception as error:  # A damaged archive can raise nearly anything.
            raise InputError(f"{path} is not a patchica basis, or it is damaged.") from error
    raise InputError(
        f"{path} has basis format {version}, and this patchica reads up to {FORMAT_VERSION}. "
        "Upgrade patchica."
    )


def _checked(loaded: Basis) -> Basis:
    arrays = np.stack([loaded.basis, loaded.filters])
    if (
        arrays.ndim < 4
        or arrays.shape[4:] not in ((), (3,))
        or not arrays.size
        or not np.isfinite(arrays).all()
    ):
        raise ValueError("the arrays are not finite stacks of patches")
    if not all(set(keys) <= set(map(str, loaded.meta[part])) for part, keys in _META.items()):
        raise ValueError("the metadata is incomplete")
    shares = loaded.explained_variance if "components" in loaded.meta else np.ones(arrays.shape[1])
    if shares.shape != arrays.shape[1:2] or not np.isfinite(shares).all():
        raise ValueError("the explained variances are not those of the components")
    if loaded.mean is None:
        if "normalize" not in loaded.meta["settings"]:
            raise ValueError("the preprocessing is unknown")
    elif loaded.mean.shape != arrays.shape[2:] or not np.isfinite(loaded.mean).all():
        raise ValueError("the mean is not a finite patch")
    return loaded
