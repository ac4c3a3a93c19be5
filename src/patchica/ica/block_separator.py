"""What the estimators share that fit in memory, on disk, on a cluster and on a device alike."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from patchica.blocks.arithmetic import column_sums
from patchica.blocks.backends import blocks_of
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.masks import without_masked_rows
from patchica.common.threads import serial_blas
from patchica.ica.geometry import canonical_signs
from patchica.ica.transformers import (
    FLOATS,
    MIN_SAMPLES,
    Separator,
    Unmixing,
    stand_in,
)
from patchica.ica.whitening import fit_whitening

# The mean's share of the second moment along its own direction. No data for this is on record.
_LARGE_MEAN = 0.5

# The solver may need the rows in random order. Rows this long cost little to shuffle on the way,
# which spares it a second copy.
_MIN_SHUFFLED_COMPONENTS = 48


class BlockSeparator(Separator, ABC):
    """Whitens, runs ICA, leaves out outliers, and then lets a subclass go on from there."""

    center: bool
    device: str | None

    @abstractmethod
    def _refine(self, fit: Unmixing, inliers: Blocks) -> Unmixing:
        """The final fit, from that of ICA to these rows."""

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The data, which is never modified. Rows with a masked value are left out. A memory map
            is read block by block, and its white copy is kept on disk. A Dask array stays with the
            workers of the current client.
        y : None
            Ignored. Pipelines pass it.

        Returns
        -------
        Self
            This estimator, fitted.
        """
        self._check_settings()
        X, unmasked_rows = without_masked_rows(X)
        matrix = self._training_matrix(X)
        with serial_blas, blocks_of(matrix, self.device) as data:
            separate = partial(self._separate, self._dimensions)
            fit, outliers, inliers = self._fit_without_outliers(data, separate, self.center)
            fit = self._refine(fit, inliers)
        self._finish(fit, outliers, unmasked_rows)
        return self

    def _separate(self, dimensions: int | None, data: Blocks, rng: np.random.Generator) -> Unmixing:
        whitening = fit_whitening(data, dimensions, center=self.center)
        whiten = partial(whitening.apply, dtype=self._pass_dtype)
        shuffled = len(whitening.matrix) >= _MIN_SHUFFLED_COMPONENTS
        white = data.shuffled(rng, whiten) if shuffled else data.map(whiten)
        in_order = (lambda *wanted: data.pick(*wanted).map(whiten)) if shuffled else None
        if not self.center:
            whitening = replace(whitening, notes=whitening.notes + _mean_notes(white))
        solution = self._solve(white, rng, shuffled=shuffled, in_order=in_order)
        mixing = whitening.inverse @ solution.rotation.T
        signs = canonical_signs(mixing)
        filters = signs[:, None] * solution.rotation @ whitening.matrix
        return Unmixing(whitening, filters, mixing * signs, solution)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Mix sources back into data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)
            Sources, as `transform` gives them.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The data, less what lay outside the principal components that were kept.
        """
        check_is_fitted(self)
        return self._mix(X, self.mean_)

    def _training_matrix(self, X: Any) -> Any:
        # The whitening finds NaN, without a pass of its own over data that may be large.
        is_float_matrix = type(X) is np.ndarray and X.dtype in FLOATS and X.ndim == 2
        if is_float_matrix and len(X) >= MIN_SAMPLES and X.size:
            # scikit-learn's checks would take a tenth of a small fit, and find nothing.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        if not is_dask_array(X):
            return self._training_data(X, dtype="numeric", ensure_all_finite=False)
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        if np.ma.isMaskedArray(X[:1].compute()):
            raise InputError("The Dask array has a mask. Leave out the masked rows, and fill it.")
        self._training_data(stand_in(X), dtype="numeric")
        return X


def _mean_notes(white: Blocks) -> tuple[str, ...]:
    mean = white.sum(lambda block: (column_sums(block),))[0] / white.rows
    if mean @ mean < _LARGE_MEAN:
        return ()
    return (
        "The data's mean is large, and with center=False it takes a component from the sources. "
        "Use center=True, unless the mean is one of them.",
    )
