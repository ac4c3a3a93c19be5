"""The scikit-learn face of ICA and of Inki's preprocessing."""

import warnings
from functools import partial
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from patchica.blocks.base import Blocks
from patchica.blocks.local import LocalBlocks
from patchica.blocks.placing import blocks_of, is_dask_array
from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_choice, require_whole, warn_about
from patchica.common.settings import ContrastName, Solver
from patchica.common.threads import serial_blas
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.geometry import canonical_signs
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.ica.solvers import FLOAT32_REACH, MAX_ITERATIONS, TOLERANCE, Solution, solve
from patchica.ica.whitening import Whitening, fit_whitening

RandomState = int | np.random.RandomState | np.random.Generator | None

_FLOATS = [np.float64, np.float32]


class _LinearTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """What all estimators share: `components_`, its inverse `mixing_`, a rank and a seed."""

    n_components: int | None
    random_state: RandomState
    components_: Array
    mixing_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _training_data(self, X: ArrayLike, **checks: object) -> Array:
        if self.n_components is not None:
            require_whole("n_components", self.n_components, 1)
        return validate_data(self, X, ensure_min_samples=2, **checks)

    def _new_data(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=_FLOATS, reset=False)

    def _mix(self, X: ArrayLike, mean: Array | float, leading: bool = False) -> Array:
        sources = check_array(X, dtype=_FLOATS)
        given, k = sources.shape[1], len(self.components_)
        if given > k or (given < k and not leading):
            raise InputError(f"X has {given} columns, not {k}.")
        return LocalBlocks.of(sources).to_array(
            lambda block: (block @ self.mixing_[:, :given].T + mean).astype(block.dtype)
        )

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator | Integral):
            return np.random.default_rng(self.random_state)
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))


class Separator(_LinearTransformer):
    """What the estimators that run an ICA solver share."""

    solver: Solver
    fun: ContrastName
    max_iter: int
    tol: float

    def transform(self, X: ArrayLike) -> Array:
        """The sources in X, of shape (n_samples, n_components_). A Dask array gives one."""
        if not is_dask_array(X):
            return LocalBlocks.of(self._new_data(X)).to_array(self._unmix)
        lazy: Any = X
        empty = self._unmix(self._new_data(_stand_in(lazy)))[:0]
        chunks = lazy.chunks[0], (empty.shape[1],)
        return lazy.rechunk({1: -1}).map_blocks(self._unmix, chunks=chunks, meta=empty)

    def _unmix(self, block: Array) -> Array:
        dtype = np.float32 if block.dtype == np.float32 else np.float64
        return ((block - self.mean_) @ self.components_.T).astype(dtype)

    def _check_settings(self) -> None:
        require_choice("solver", self.solver, get_args(Solver))
        require_choice("fun", self.fun, get_args(ContrastName))
        require_whole("max_iter", self.max_iter, 1)
        if not (isinstance(self.tol, Real) and self.tol > 0):
            raise InputError(f"tol must be a positive number, not {self.tol!r}.")

    @property
    def _precision(self) -> str:
        return "float32" if self.tol >= FLOAT32_REACH else "float64"

    def _solve(self, white: Blocks, rng: np.random.Generator) -> Solution:
        return solve(
            white,
            rng,
            solver=self.solver,
            contrast=CONTRASTS[self.fun],
            tolerance=self.tol,
            max_iterations=self.max_iter,
        )

    def _finish(
        self, whitening: Whitening, filters: Array, mixing: Array, solution: Solution
    ) -> None:
        self.components_, self.mixing_, self.mean_ = filters, mixing, whitening.mean
        self.n_components_ = len(filters)
        self.n_iter_, self.converged_ = solution.iterations, solution.converged

        warn_about(whitening.notes)
        if not solution.converged:
            cure = "" if solution.gaussian else " Raise max_iter."
            warnings.warn(solution.convergence_note + cure, ConvergenceWarning, stacklevel=3)
        if solution.gaussian:
            warn_about([solution.gaussian_note])


class ICA(Separator):
    """Independent component analysis, of sub- and super-Gaussian sources together.

    Sources have unit variance. The least Gaussian comes first, and each has the sign that makes
    its strongest correlation with a column positive.

    Parameters
    ----------
    n_components : how many principal components to rotate; by default the rank of the data
    solver : "lbfgs", the fastest; "fastica", the symmetric fixed-point iteration; or "hebbian",
        the hierarchical network
    fun : the contrast, "logcosh" (tanh), "exp" or "cube"
    center : whether to subtract the mean; False keeps the fixed norm of `PatchNormalizer`
    max_iter : the limit on steps, counting those on subsets of the rows
    tol : the largest relative gradient that counts as converged
    random_state : seeds the start and the subsets
    device : a PyTorch device, such as "cuda", for the whitening and the passes over the data

    Attributes
    ----------
    components_ : (n_components_, n_features), the filters
    mixing_ : (n_features, n_components_), the basis vectors
    mean_ : (n_features,), zeros without `center`
    non_gaussianity_ : (n_components_,), |E log cosh y − 0.3746|; its sum is the objective
    n_components_, n_iter_, converged_
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: Solver = "lbfgs",
        fun: ContrastName = "logcosh",
        center: bool = True,
        max_iter: int = MAX_ITERATIONS,
        tol: float = TOLERANCE,
        random_state: RandomState = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.fun = fun
        self.center = center
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn from X of shape (n_samples, n_features), which is never modified.

        A memory-mapped X is read block by block, and its white copy is kept on disk. A Dask array
        stays with the workers of the current client.
        """
        self._check_settings()
        matrix, rng = self._training_matrix(X), self._rng()
        with serial_blas, blocks_of(matrix, self.device) as data:
            whitening = fit_whitening(data, self.n_components, center=self.center)
            white = data.map(partial(whitening.apply, precision=self._precision))
            solution = self._solve(white.shuffled(rng), rng)
            mixing = whitening.inverse @ solution.rotation.T
            signs = canonical_signs(mixing)
            filters = signs[:, None] * solution.rotation @ whitening.matrix
        self.non_gaussianity_ = solution.non_gaussianity
        self._finish(whitening, filters, mixing * signs, solution)
        return self

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The data that these sources mix to."""
        check_is_fitted(self)
        return self._mix(X, self.mean_)

    def _training_matrix(self, X: Any) -> Any:
        # The whitening finds NaN, without a pass of its own over data that may be large.
        if not is_dask_array(X):
            # The checks of an array take a tenth of a small fit.
            plain = type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2 and X[1:].size > 0
            return self._training_data(
                X, dtype="numeric", ensure_all_finite=False, skip_check_array=plain
            )
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        self._training_data(_stand_in(X), dtype="numeric")
        return X


class PatchNormalizer(_LinearTransformer):
    """Inki's preprocessing: patches without their mean, white, and all of one norm (eq. 3, 4).

    Patches of n pixels become d = n − 1 coordinates with squared norm d. Flat patches have no
    direction: they are left out of the fit and become zeros. Follow with `ICA(center=False)`.

    Parameters
    ----------
    n_components : d, if fewer than the rank: the leading principal components are kept
    normalize : False only removes the mean and whitens
    random_signs : whether `fit_transform` gives each patch a random sign, which stands in for
        centring. `transform` never does, so the responses to new patches keep their signs.
    random_state : seeds the signs

    Attributes
    ----------
    components_ : (n_components_, n_features), the matrix applied before the scaling
    mixing_ : (n_features, n_components_), its inverse
    n_flat_ : how many patches were flat
    n_repeated_ : how many were left out because too many share their direction
    n_components_, n_iter_
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        normalize: bool = True,
        random_signs: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.normalize = normalize
        self.random_signs = random_signs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn from raw patches of shape (n_patches, n_pixels), which are never modified."""
        patches = LocalBlocks.of(self._training_data(X, dtype=_FLOATS, ensure_min_features=2))
        fitted, _ = fit_normalization(patches, self.n_components, self.normalize)
        self.normalization_ = fitted
        self.components_, self.mixing_ = fitted.matrix, fitted.inverse
        self.n_components_, self.n_iter_ = len(fitted.matrix), fitted.rounds
        self.n_flat_, self.n_repeated_ = fitted.flat, fitted.repeated
        warn_about(fitted.notes)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Normalised patches of shape (n_patches, n_components_), with their own signs."""
        return LocalBlocks.of(self._new_data(X)).to_array(self.normalization_.apply)

    def fit_transform(self, X: ArrayLike, y: None = None) -> Array:
        """Fit, and return the normalised patches, each with a random sign."""
        normalized = np.asarray(self.fit(X).transform(X))
        return with_random_signs(normalized, self._rng()) if self.random_signs else normalized

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Back to pixels. A patch's mean and, with `normalize`, its contrast are not restored."""
        check_is_fitted(self)
        return self._mix(X, 0.0)


def _stand_in(lazy: Any) -> Array:
    """A small array that passes scikit-learn's checks if the Dask array would."""
    return np.zeros((min(2, lazy.shape[0]), *lazy.shape[1:]), lazy.dtype)
