"""A basis, and what can be done with one."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from patchica.basis.archive import StoredBasis, basis_bytes, read_basis
from patchica.basis.maps import LinearCode, rebuilt_picture, response_maps
from patchica.basis.preprocessing import Preprocessing
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array, as_rows
from patchica.common.errors import InputError, require_choice, require_whole
from patchica.common.layouts import Grid, spelt_size
from patchica.common.masks import keeping_mask
from patchica.common.output import save_file
from patchica.common.settings import PatchSizes, Reading
from patchica.ica.normalization import project_patches
from patchica.ica.scaling import pseudo_inverse
from patchica.ica.tyler import to_fixed_norm
from patchica.images.sources import Images, OneImage

if TYPE_CHECKING:  # Matplotlib takes a while to load, and `learn` does without it.
    from matplotlib.figure import Figure

    from patchica.drawing.canvas import UserAxes


@dataclass(frozen=True, eq=False)
class Basis:
    """Components in pixel space, most important first, and the preprocessing that they expect.

    `learn` and `load_basis` return one, and the results of `analyze` and `rank` hold one. One that
    was given to `analyze` keeps its own order, and so do the members of `groups` and a `grid`.

    Attributes
    ----------
    basis : ndarray of shape (k, h, w) or (k, h, w, c)
        The features: a patch less its mean is a weighted sum of them. The last axis holds RGB, or
        the channels of the first frame, then those of the second, and so on.
    filters : ndarray of the same shape
        Their inner products with a patch less its mean are those weights.
    meta : dict
        The settings, the inputs, how the learning went, and measures of the ``components``.
    mean : ndarray of shape (h, w) or (h, w, 3), or None
        From `rank`, the mean of all patches. Otherwise None, as each patch loses its own mean.
    whitening : ndarray of shape (d, h, w) or (d, h, w, 3), or None
        For an overcomplete basis or one that was given to `analyze`, whose responses correlate:
        d filters whose responses do not. Normalising gives these one norm.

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
    whitening: Array | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        return f"<Basis of {len(self.basis)} components, {self.size}>"

    @property
    def shape(self) -> tuple[int, int]:
        """A patch's height and width."""
        return self.basis.shape[1], self.basis.shape[2]

    @property
    def size(self) -> str:
        """Such as "12×12", or "12×12×3" in colour."""
        return spelt_size(self.basis.shape[1:])

    @property
    def groups(self) -> Array | None:
        """Each component's group, from ``method='subspace'``. Otherwise None."""
        return np.array(self.meta["groups"]) if "groups" in self.meta else None

    @property
    def grid(self) -> Grid | None:
        """The rows and columns of the map, from ``method='topographic'``. Otherwise None."""
        return tuple(self.meta["grid"]) if "grid" in self.meta else None

    @property
    def explained_variance(self) -> Array:
        """The share of the patches' variance that is lost when a component alone is dropped.

        After normalisation the linear responses correlate, so the shares need not add up to 1.
        A basis that doesn't record them, as from `rank` or patchica 0.1, gives `energy_share`.
        For a bank that was given to `analyze`, it is the share that lies along each filter.
        """
        if "components" not in self.meta:
            return self.energy_share
        return np.array(self.meta["components"]["explained_variance"])

    @property
    def energy_share(self) -> Array:
        """Each feature's squared norm over the sum: its share of the variance that ICA saw."""
        energy = np.square(as_rows(self.basis)).sum(1)
        return energy / energy.sum()

    def sample_patches(
        self,
        images: Images,
        count: int = PatchSizes.patches,
        seed: int = 0,
        *,
        scramble: bool = False,
        key: str | None = None,
        axes: str | None = None,
        skip_damaged: bool = False,
    ) -> Array:
        """Cut raw patches for `transform`, as the basis's own were cut.

        Parameters
        ----------
        images : path, ndarray or list
            As for `learn`. They get the basis's own preprocessing.
        count : int, default=200000
            How many patches to cut, at distinct positions.
        seed : int, default=0
            The seed of the positions.
        scramble : bool, default=False
            First randomise each image's phases, and keep its spectrum.
        key, axes : str, optional
            Which array of a ``.mat`` file, and what an array's axes are.
        skip_damaged : bool, default=False
            Leave out damaged files, and list them.

        Returns
        -------
        ndarray of shape (count, h * w * c)
            In float32 and in random order.

        Examples
        --------
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000, log=True, downscale=2)
        >>> basis.sample_patches(photographs, 10).shape
        (10, 16)
        """
        require_whole("`count`", count, 1)
        reading = Reading(key=key, axes=axes, skip_damaged=skip_damaged)
        changes = {"patches": count, "seed": seed, "scramble": scramble}
        return self._preprocessing.patches(images, reading, **changes)

    def transform(self, X: ArrayLike, normalize: bool | None = None) -> Array:
        """The components' responses to raw patches.

        Parameters
        ----------
        X : array_like of shape (n, h, w) or (n, h, w, c), or with each patch flattened
            Patches as `sample_patches` of this basis cuts them. Integers are not rescaled, as those
            of an image are.
        normalize : bool, optional
            Take out each patch's contrast, which gives the responses of ICA a squared norm of k. By
            default, if the basis was learned so. Without it the responses are linear, and
            `inverse_transform` undoes them.

        Returns
        -------
        ndarray of shape (n, k)
            A flat patch gives zeros, and a patch with a masked pixel gives masked responses.

        Examples
        --------
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000)
        >>> basis.transform(basis.sample_patches(photographs, 10)).shape
        (10, 15)
        """
        if normalize is None:
            normalize = self.mean is None and self.meta["settings"]["normalize"]
        return keeping_mask(partial(self._transform, bool(normalize)), X)

    def _transform(self, normalize: bool, X: ArrayLike) -> Array:
        patches, matrix = np.asarray(X), as_rows(self.filters)
        if patches.shape[1:] not in (self.basis.shape[1:], matrix.shape[1:]):
            raise InputError(
                f"This basis takes patches of shape (n, {matrix.shape[1]}) or "
                f"(n, {self.size.replace('×', ', ')}), not {patches.shape}. For a whole image, "
                "call `responses`."
            )
        dtype = _result_dtype(patches, "Patches")
        whitening = None if self.whitening is None else as_rows(self.whitening)

        def respond(block: Array) -> Array:
            if self.mean is None:
                return project_patches(block.astype(dtype), matrix, normalize, whitening)
            responses = (block - self.mean.ravel()) @ matrix.T
            return (to_fixed_norm(responses) if normalize else responses).astype(dtype)

        rows = patches.reshape(len(patches), matrix.shape[1])
        return LocalBlocks.of(rows).to_array(respond)

    def inverse_transform(self, Y: ArrayLike) -> Array:
        """The patches that have these linear responses.

        Parameters
        ----------
        Y : array_like of shape (n, k)
            From ``transform(X, normalize=False)``. Fewer columns are the leading components.

        Returns
        -------
        ndarray of shape (n, h * w * c)
            The patches less their own means; for a basis from `rank`, the patches themselves.
            Where the basis has fewer components than they have dimensions, their part within it.

        Examples
        --------
        >>> import numpy as np
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000)
        >>> X = basis.sample_patches(photographs, 10)
        >>> back = basis.inverse_transform(basis.transform(X, normalize=False))
        >>> np.allclose(back, X - X.mean(1, keepdims=True), atol=1e-6)
        True
        """
        return keeping_mask(self._inverse_transform, Y)

    def _inverse_transform(self, Y: ArrayLike) -> Array:
        responses, k = np.asarray(Y), len(self.basis)
        if responses.ndim != 2 or not 1 <= responses.shape[1] <= k:
            raise InputError(
                f"This basis takes responses of shape (n, {k}), or their leading columns, not "
                f"{responses.shape}."
            )
        dtype = _result_dtype(responses, "Responses")
        _, features, mean = self._code(responses.shape[1])
        return LocalBlocks.of(responses).to_array(lambda y: (y @ features + mean).astype(dtype))

    def preprocess(
        self, image: OneImage, *, key: str | None = None, axes: str | None = None
    ) -> Array:
        """The image as the basis sees it: grey or in its channels, downscaled, and so on.

        Parameters
        ----------
        image : path or ndarray
            One image. For a basis of N frames, a file or an array of N pages.
        key, axes : str, optional
            Which array of a ``.mat`` file, and what an array's axes are.

        Returns
        -------
        ndarray of shape (H, W) or (H, W, c)
            In float32, with NaN where a pixel is masked.

        Examples
        --------
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000, downscale=2)
        >>> basis.preprocess(photographs[0]).shape
        (256, 256)
        """
        return self._preprocessing.picture(image, Reading(key=key, axes=axes))

    def responses(
        self, image: OneImage, *, key: str | None = None, axes: str | None = None
    ) -> Array:
        """Each component's linear response at every place of an image.

        Parameters
        ----------
        image : path or ndarray
            One image, as for `preprocess`, which is applied to it.
        key, axes : str, optional
            Which array of a ``.mat`` file, and what an array's axes are.

        Returns
        -------
        ndarray of shape (k, H - h + 1, W - w + 1)
            In float32. ``[:, y, x]`` is ``transform(normalize=False)`` of the patch whose top-left
            pixel is at (y, x) in the preprocessed image, and NaN if that has a masked pixel.

        Examples
        --------
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000)
        >>> basis.responses(photographs[0]).shape
        (15, 509, 509)
        """
        picture = self.preprocess(image, key=key, axes=axes)
        return response_maps(picture, self.basis.shape[1:], self._code(len(self.basis)))

    def reconstruct(
        self,
        image: OneImage,
        keep: int | None = None,
        *,
        key: str | None = None,
        axes: str | None = None,
    ) -> Array:
        """Rebuild an image from the leading components.

        The patch at every place keeps its mean and those components, and the patches are averaged
        where they overlap.

        Parameters
        ----------
        image : path or ndarray
            One image, as for `preprocess`, which is applied to it.
        keep : int, optional
            How many components to keep, from 0 to k. By default all.
        key, axes : str, optional
            Which array of a ``.mat`` file, and what an array's axes are.

        Returns
        -------
        ndarray of shape (H, W) or (H, W, c)
            In the units and the size of the preprocessed image, which all the components of a
            complete basis give back. NaN where no patch without masked pixels fits.

        Examples
        --------
        >>> import numpy as np
        >>> import patchica
        >>> photographs = patchica.sample_photographs()
        >>> basis = patchica.learn(photographs, patch_size=4, patches=5000)
        >>> basis.reconstruct(photographs[0], keep=5).shape
        (512, 512)
        >>> whole = basis.reconstruct(photographs[0])
        >>> np.allclose(whole, basis.preprocess(photographs[0]), atol=1e-5)
        True
        """
        k = len(self.basis)
        keep = k if keep is None else keep
        require_whole("`keep`", keep, 0)
        if keep > k:
            raise InputError(f"`keep={keep}` is too many: this basis has {k} components.")
        picture, code = self.preprocess(image, key=key, axes=axes), self._code(keep)
        if self.mean is None:  # A patch's own mean is one more component.
            ones = np.ones_like(code.mean)
            filters = np.vstack([code.filters, ones / len(ones)])
            code = LinearCode(filters, np.vstack([code.features, ones]), code.mean)
        return rebuilt_picture(picture, self.basis.shape[1:], code)

    def plot(
        self, ax: "UserAxes" = None, *, kind: Literal["features", "filters"] = "features"
    ) -> "Figure":
        """Draw the components as a mosaic, with their channels and frames side by side.

        Groups stand apart, and a map has its own rows and columns.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default in a new pyplot figure.
        kind : {'features', 'filters'}, default='features'
            What a component draws, or what it responds to.

        Returns
        -------
        Figure
            The Matplotlib figure that it was drawn in.

        Examples
        --------
        >>> import patchica
        >>> basis = patchica.learn(patchica.sample_photographs(), patch_size=4, patches=5000)
        >>> basis.plot(kind="filters").axes[0].get_title()
        'Filters'
        """
        from patchica.drawing.canvas import plot
        from patchica.drawing.mosaics import Layout, channel_mosaic

        require_choice("`kind`", kind, ("features", "filters"))
        patches = self.basis if kind == "features" else self.filters
        cutting, layout = self._preprocessing.cutting, Layout(self.groups, self.grid)
        return plot(
            lambda canvas: channel_mosaic(canvas, patches, kind.title(), cutting, layout), ax
        )

    @property
    def _preprocessing(self) -> Preprocessing:
        return Preprocessing.of(self.meta, self.basis.shape[1:])

    def _code(self, keep: int) -> LinearCode:
        """Of the leading components."""
        filters = as_rows(self.filters)[:keep]
        features = as_rows(self.basis)[:keep]
        if self.mean is not None:
            return LinearCode(filters, features, self.mean.ravel())
        # Taking the mean from each filter does what taking it from each patch would.
        centered = filters - filters.mean(1, keepdims=True)
        if self.meta.get("dual") and 0 < keep < len(self.basis):
            features = pseudo_inverse(centered).T  # Those of all the filters cancel each other.
        return LinearCode(centered, features, np.zeros(filters.shape[1]))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the basis as an ``.npz`` file, which `load_basis` and `numpy.load` open.

        Parameters
        ----------
        path : path
            The file's exact name. No suffix is added.
        force : bool, default=False
            Replace a file that exists.
        """
        stored = StoredBasis(self.basis, self.filters, self.meta, self.mean, self.whitening)
        save_file(Path(path), basis_bytes(stored), force)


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
    return Basis(*read_basis(Path(path)))


def _result_dtype(values: Array, name: str) -> np.dtype[Any]:
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError(f"{name} must be real numbers, without NaN or infinity.")
    return np.result_type(values.dtype, np.float32)
