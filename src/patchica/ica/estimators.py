"""The scikit-learn face of ICA and of Inki's preprocessing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self, TypeVar, get_args

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from patchica.blocks.backends import blocks_of
from patchica.blocks.base import Blocks
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array, column_sums
from patchica.common.errors import InputError, require_choice, require_whole, warn_about
from patchica.common.masks import keeping_mask, without_masked_rows
from patchica.common.settings import ContrastName, Solver
from patchica.common.threads import serial_blas
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.geometry import canonical_signs
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.ica.optimizing import MAX_ITERATIONS, TOLERANCE
from patchica.ica.solvers import FLOAT32_REACH, Solution, solve
from patchica.ica.whitening import Whitening, fit_whitening
from patchica.ica.wild import SUSPECT_SCORE, Refit, Suspicion, wild_rows_note

RandomState = int | np.random.RandomState | np.random.Generator | None

_FLOATS = [np.float64, np.float32]
_LARGE_MEAN = 0.5  # its share of the second moment along its own direction
_SCREENINGS = 3  # Wild rows can hide milder ones.


@dataclass(frozen=True)
class Fit:
    """What an estimator found in some rows."""

    whitening: Whitening
    filters: Array  # (k, n)
    mixing: Array  # (n, k)
    solution: Solution

    @property
    def may_be_bent(self) -> bool:
        """Whether a wild row could have taken a component for itself."""
        scores = self.solution.non_gaussianity
        return len(scores) < len(self.filters) or scores.max() > SUSPECT_SCORE


SomeFit = TypeVar("SomeFit", bound=Fit)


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

    def _check_components(self) -> None:
        if self.n_components is not None:
            require_whole("n_components", self.n_components, 1)

    def _training_data(self, X: ArrayLike, **checks: object) -> Array:
        return validate_data(self, X, ensure_min_samples=2, **checks)

    def _map_rows(self, function: Callable[[Array], Array], X: ArrayLike) -> Array:
        return keeping_mask(
            lambda plain: LocalBlocks.of(self._new_data(plain)).to_array(function), X
        )

    def _new_data(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=_FLOATS, reset=False)

    def _mix(self, X: ArrayLike, mean: Array | float, leading: bool = False) -> Array:
        return keeping_mask(partial(self._mix_plain, mean=mean, leading=leading), X)

    def _mix_plain(self, X: ArrayLike, mean: Array | float, leading: bool) -> Array:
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
            return self._map_rows(self._unmix, X)
        lazy: Any = X
        empty = self._unmix(self._new_data(_stand_in(lazy)))[:0]
        chunks = lazy.chunks[0], (empty.shape[1],)
        return lazy.rechunk({1: -1}).map_blocks(self._unmix, chunks=chunks, meta=empty)

    def _unmix(self, block: Array) -> Array:
        dtype = np.float32 if block.dtype == np.float32 else np.float64
        return ((block - self.mean_) @ self.components_.T).astype(dtype)

    def _check_settings(self) -> None:
        self._check_components()
        require_choice("solver", self.solver, get_args(Solver))
        require_choice("fun", self.fun, get_args(ContrastName))
        require_whole("max_iter", self.max_iter, 1)
        if not (isinstance(self.tol, Real) and self.tol > 0):
            raise InputError(f"tol must be a positive number, not {self.tol!r}.")

    @property
    def _precision(self) -> str:
        return "float32" if self.tol >= FLOAT32_REACH else "float64"

    def _solve(
        self, white: Blocks, rng: np.random.Generator, *, shuffled: bool = False
    ) -> Solution:
        return solve(
            white,
            rng,
            shuffled=shuffled,
            solver=self.solver,
            contrast=CONTRASTS[self.fun],
            tolerance=self.tol,
            max_iterations=self.max_iter,
        )

    def _fit_without_wild_rows(
        self, data: Blocks, separate: Callable[[Blocks, np.random.Generator], SomeFit], center: bool
    ) -> tuple[SomeFit, Array]:
        """The fit, and the indices of the rows that it leaves out."""
        rng, tame, wild = self._rng(), data, np.zeros(0, int)
        fit = separate(data, rng)
        for _ in range(_SCREENINGS):
            if not fit.may_be_bent:
                break
            settings = Refit(self.n_components, center, self._solve)
            screen = Suspicion(tame, fit.whitening.mean, fit.filters, settings, rng).screen()
            if screen is None:
                break
            wild = np.union1d(wild, np.flatnonzero(data.map(screen.marks).to_array()))
            tame = tame.map(screen.passing)
            fit = separate(tame, rng)
        return fit, wild

    def _finish(self, fit: Fit, wild_rows: Array, unmasked_rows: Array | None) -> None:
        solution = fit.solution
        self.components_, self.mixing_, self.mean_ = fit.filters, fit.mixing, fit.whitening.mean
        self.n_components_ = len(fit.filters)
        self.n_iter_, self.converged_ = solution.iterations, solution.converged
        self.wild_rows_ = wild_rows if unmasked_rows is None else unmasked_rows[wild_rows]

        if wild_rows.size:
            warn_about([wild_rows_note(self.wild_rows_)])
        warn_about(fit.whitening.notes)
        if not solution.converged:
            cure = "" if solution.doubts.arbitrary else " Raise max_iter."
            warnings.warn(solution.convergence_note + cure, ConvergenceWarning, stacklevel=3)
        warn_about(solution.data_notes)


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
    wild_rows_ : the indices of the rows that lie so far out that the fit left them out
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
        stays with the workers of the current client. Rows with a masked value are left out.
        """
        self._check_settings()
        X, unmasked_rows = without_masked_rows(X)
        matrix = self._training_matrix(X)
        with serial_blas, blocks_of(matrix, self.device) as data:
            fit, wild_rows = self._fit_without_wild_rows(data, self._separate, self.center)
        self.non_gaussianity_ = fit.solution.non_gaussianity
        self._finish(fit, wild_rows, unmasked_rows)
        return self

    def _separate(self, data: Blocks, rng: np.random.Generator) -> Fit:
        whitening = fit_whitening(data, self.n_components, center=self.center)
        white = data.map(partial(whitening.apply, precision=self._precision))
        if not self.center:
            whitening = replace(whitening, notes=whitening.notes + _mean_notes(white))
        solution = self._solve(white, rng)
        mixing = whitening.inverse @ solution.rotation.T
        signs = canonical_signs(mixing)
        filters = signs[:, None] * solution.rotation @ whitening.matrix
        return Fit(whitening, filters, mixing * signs, solution)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The data that these sources mix to."""
        check_is_fitted(self)
        return self._mix(X, self.mean_)

    def _training_matrix(self, X: Any) -> Any:
        # The whitening finds NaN, without a pass of its own over data that may be large.
        if type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2 and X[1:].size > 0:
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
    random_signs : whether `fit_transform` gives each patch a random sign, as Inki does in place of
        centring. `transform` never does. `ICA(center=False)` finds the same either way.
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
        random_signs: bool = False,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.normalize = normalize
        self.random_signs = random_signs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn from raw patches of shape (n_patches, n_pixels), which are never modified."""
        self._check_components()
        X, _ = without_masked_rows(X)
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
        check_is_fitted(self)
        return self._map_rows(self.normalization_.apply, X)

    def fit_transform(self, X: ArrayLike, y: None = None) -> Array:
        """Fit, and return the normalised patches."""
        normalized = self.fit(X)._map_rows(self.normalization_.apply, X)
        return with_random_signs(normalized, self._rng()) if self.random_signs else normalized

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Back to pixels. A patch's mean and, with `normalize`, its contrast are not restored."""
        check_is_fitted(self)
        return self._mix(X, 0.0)


def _mean_notes(white: Blocks) -> tuple[str, ...]:
    mean = white.sum(lambda block: (column_sums(block),))[0] / white.rows
    if mean @ mean < _LARGE_MEAN:
        return ()
    return (
        "The data's mean is large, and with center=False it takes a component from the sources. "
        "Use center=True, unless the mean is one of them.",
    )


def _stand_in(lazy: Any) -> Array:
    """A small array that passes scikit-learn's checks if the Dask array would."""
    return np.zeros((min(2, lazy.shape[0]), *lazy.shape[1:]), lazy.dtype)
