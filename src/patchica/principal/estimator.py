"""The scikit-learn face of the principal independent components."""

from dataclasses import dataclass
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from patchica.blocks.base import Blocks
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_choice, require_whole, warn_about
from patchica.common.masks import without_masked_rows
from patchica.common.settings import ContrastName, Order, Solver
from patchica.common.threads import serial_blas
from patchica.ica.estimators import Fit, RandomState, Separator
from patchica.ica.optimizing import MAX_ITERATIONS, TOLERANCE
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import Components, fit_components
from patchica.principal.transform import Transform


@dataclass(frozen=True)
class _RankedFit(Fit):
    components: Components
    total_variance: float


class PrincipalICA(Separator):
    """PCA to k components, then ICA inside that subspace, most important component first.

    Two-valued sources (events) are found by a search of their own, at any probability. `solver`
    separates the other sources.

    Parameters
    ----------
    n_components : k; by default the rank of the data
    order : "energy", the squared norm of the basis vector, which is what dropping the component
        costs; "virtual-variance" (eq. 9); "entropy"; or "probability", for events. With
        "probability", sources that are no events come last, by entropy, with a `DataWarning`.
    solver, fun, max_iter, tol, random_state : as for `ICA`

    Attributes
    ----------
    components_, mixing_, mean_, n_components_, n_iter_, converged_, wild_rows_ : as for `ICA`
    energy_, virtual_variance_ : (k,)
    explained_variance_ratio_ : (k,), the energy as a share of the data's whole variance
    entropy_ : (k,), in bits, over 256 bins between the component's extremes
    two_valued_ : (k,), whether each source is an event
    probabilities_ : (k,), how often each event is present, on any constant background. NaN for
        other sources, and where a primitive of both signs leaves open which value is "present".
    eq8_probabilities_ : (k,), the paper's own estimate, which assumes a zero background
    primitives_ : (k, n_features), what each event adds to a sample; for other sources, the
        basis vector
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        order: Order = "energy",
        solver: Solver = "lbfgs",
        fun: ContrastName = "logcosh",
        max_iter: int = MAX_ITERATIONS,
        tol: float = TOLERANCE,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.solver = solver
        self.fun = fun
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn from X of shape (n_samples, n_features), which is never modified."""
        self._check_settings()
        require_choice("order", self.order, get_args(Order))
        X, unmasked_rows = without_masked_rows(X)
        data = LocalBlocks.of(self._training_data(X, dtype="numeric"))
        with serial_blas:
            fit, wild_rows = self._fit_without_wild_rows(data, self._separate, center=True)
        found, transform = fit.components, fit.components.transform
        self.energy_, self.virtual_variance_ = transform.energy, transform.virtual_variance
        self.explained_variance_ratio_ = transform.energy / fit.total_variance
        self.entropy_, self.two_valued_ = found.entropy, found.two_valued
        self.probabilities_, self.eq8_probabilities_ = found.probability, found.eq8_probability
        self.primitives_ = found.primitives
        self._finish(fit, wild_rows, unmasked_rows)
        if self.order == "probability":
            warn_about(found.probability_notes)
        return self

    def _separate(self, rows: Blocks, rng: np.random.Generator) -> _RankedFit:
        whitening, data = fit_whitening(rows, self.n_components), rows.to_array()
        if data.dtype == np.longdouble:  # LAPACK has none.
            data = data.astype(np.float64)
        found = fit_components(data, Transform.of(whitening), rng, self._solve, self._precision)
        found = found.ordered(self.order)
        filters, mixing = found.transform.filters, found.transform.basis.T
        variance = data.var(0, dtype=np.float64).sum()
        return _RankedFit(whitening, filters, mixing, found.solution, found, variance)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The data that these sources mix to. X may hold only the first k′ sources."""
        check_is_fitted(self)
        return self._mix(X, self.mean_, leading=True)

    def reconstruct(self, X: ArrayLike, n_components: int | None = None) -> Array:
        """X as its first `n_components` components give it; by default all of them."""
        sources = np.asanyarray(self.transform(X))
        if n_components is not None:
            require_whole("n_components", n_components, 1)
            if n_components > self.n_components_:
                raise InputError(f"There are {self.n_components_} components, not {n_components}.")
        return self.inverse_transform(sources[:, :n_components])
