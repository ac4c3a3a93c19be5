"""What patchica's scikit-learn transformers share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeVar, get_args

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from patchica.blocks.base import Blocks
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_choice, require_whole, warn_about
from patchica.common.masks import keeping_mask
from patchica.common.settings import ContrastName, Solver
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.outliers.search import (
    SUSPECT_NON_GAUSSIANITY,
    FitSettings,
    OutlierSearch,
    outliers_note,
)
from patchica.ica.solvers import MIN_FLOAT32_TOLERANCE, Solution, solve
from patchica.ica.whitening import Whitening

RandomState = int | np.random.RandomState | np.random.Generator | None

FLOATS = [np.float64, np.float32]
_SEED_LIMIT = 2**31 - 1  # what `RandomState.randint` can draw on any platform
MIN_SAMPLES = 2  # to have a variance

_MAX_OUTLIER_SEARCHES = 3  # Gross outliers can hide milder ones. No data for this is on record.


@dataclass(frozen=True)
class Unmixing:
    """What an estimator found in some rows."""

    whitening: Whitening
    filters: Array  # (k, n)
    mixing: Array  # (n, k)
    solution: Solution

    @property
    def may_have_outliers(self) -> bool:
        """Whether an outlier could have taken a component for itself."""
        scores = self.solution.non_gaussianity
        # Two-valued sources are found before the solver runs, so they have no score.
        has_unscored = len(scores) < len(self.filters)
        return has_unscored or scores.max() > SUSPECT_NON_GAUSSIANITY


SomeUnmixing = TypeVar("SomeUnmixing", bound=Unmixing)


class LinearTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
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
        return validate_data(self, X, ensure_min_samples=MIN_SAMPLES, **checks)

    def _map_rows(self, function: Callable[[Array], Array], X: ArrayLike) -> Array:
        return keeping_mask(
            lambda plain: LocalBlocks.of(self._new_data(plain)).to_array(function), X
        )

    def _new_data(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False)

    def _mix(self, X: ArrayLike, mean: Array | float, leading: bool = False) -> Array:
        """The data that the sources X give. With `leading`, X may hold only the first ones."""
        return keeping_mask(partial(self._mix_plain, mean=mean, leading=leading), X)

    def _mix_plain(self, X: ArrayLike, mean: Array | float, leading: bool) -> Array:
        sources = check_array(X, dtype=FLOATS)
        given = sources.shape[1]
        k = len(self.components_)
        if given > k or (given < k and not leading):
            raise InputError(f"X has {given} columns, not {k}.")
        return LocalBlocks.of(sources).to_array(
            lambda block: (block @ self.mixing_[:, :given].T + mean).astype(block.dtype)
        )

    def _rng(self) -> np.random.Generator:
        return generator_for(self.random_state)


class Separator(LinearTransformer):
    """What the estimators that run an ICA solver share."""

    solver: Solver
    fun: ContrastName
    max_iter: int
    tol: float

    def transform(self, X: ArrayLike) -> Array:
        """Give the sources in X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Data with the columns of the training data. It may be masked, or a Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
            The sources: float32 if X is, and otherwise float64. Rows with a masked value are
            masked, and a Dask array gives a Dask array.
        """
        if not is_dask_array(X):
            return self._map_rows(self._unmix, X)
        lazy: Any = X
        empty = self._unmix(self._new_data(stand_in(lazy)))[:0]
        chunks = lazy.chunks[0], (empty.shape[1],)
        return lazy.rechunk({1: -1}).map_blocks(self._unmix, chunks=chunks, meta=empty)

    def _unmix(self, block: Array) -> Array:
        dtype = np.float32 if block.dtype == np.float32 else np.float64
        return self._sources(block - self.mean_).astype(dtype)

    def _sources(self, centered: Array) -> Array:
        return centered @ self.components_.T

    @property
    def _dimensions(self) -> int | None:
        """How many principal components to keep."""
        return self.n_components

    def _check_settings(self) -> None:
        self._check_components()
        require_choice("solver", self.solver, get_args(Solver))
        require_choice("fun", self.fun, get_args(ContrastName))
        require_whole("max_iter", self.max_iter, 1)
        if not (isinstance(self.tol, Real) and self.tol > 0):
            raise InputError(f"tol must be a positive number, not {self.tol!r}.")

    @property
    def _pass_dtype(self) -> str:
        return "float32" if self.tol >= MIN_FLOAT32_TOLERANCE else "float64"

    @property
    def _solve(self) -> Callable[..., Solution]:
        return partial(
            solve,
            solver=self.solver,
            contrast=CONTRASTS[self.fun],
            tolerance=self.tol,
            max_iterations=self.max_iter,
        )

    def _fit_without_outliers(
        self,
        data: Blocks,
        separate: Callable[[Blocks, np.random.Generator], SomeUnmixing],
        center: bool,
    ) -> tuple[SomeUnmixing, Array, Blocks]:
        """The fit, the indices of the rows that it leaves out, and the other rows."""
        rng = self._rng()
        inliers = data
        outliers = np.zeros(0, int)
        fit = separate(data, rng)
        for _ in range(_MAX_OUTLIER_SEARCHES):
            if not fit.may_have_outliers:
                break
            settings = FitSettings(self._dimensions, center, self._solve)
            search = OutlierSearch(inliers, fit.whitening.mean, fit.filters, settings, rng)
            rule = search.find_rule()
            if rule is None:
                break
            outliers = np.union1d(outliers, np.flatnonzero(data.map(rule.flags).to_array()))
            inliers = inliers.map(rule.inliers)
            fit = separate(inliers, rng)
        return fit, outliers, inliers

    def _finish(self, fit: Unmixing, outliers: Array, unmasked_rows: Array | None) -> None:
        """Set the shared attributes, and warn. `outliers` are indices among the unmasked rows."""
        solution = fit.solution
        self.components_ = fit.filters
        self.mixing_ = fit.mixing
        self.mean_ = fit.whitening.mean
        self.n_components_ = len(fit.filters)
        self.n_iter_ = solution.iterations
        self.converged_ = solution.converged
        self.wild_rows_ = outliers if unmasked_rows is None else unmasked_rows[outliers]

        if outliers.size:
            warn_about([outliers_note(self.wild_rows_)])
        warn_about(fit.whitening.notes)
        if not solution.converged:
            cure = "" if solution.diagnosis.arbitrary else " Raise max_iter."
            warnings.warn(solution.convergence_note + cure, ConvergenceWarning, stacklevel=3)
        warn_about(solution.data_notes)


def generator_for(state: RandomState) -> np.random.Generator:
    if isinstance(state, np.random.Generator | Integral):
        return np.random.default_rng(state)
    return np.random.default_rng(check_random_state(state).randint(_SEED_LIMIT))


def stand_in(lazy: Any) -> Array:
    """A small array that passes scikit-learn's checks if the Dask array would."""
    return np.zeros((min(MIN_SAMPLES, lazy.shape[0]), *lazy.shape[1:]), lazy.dtype)
