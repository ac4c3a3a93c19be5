"""The structured bases as scikit-learn transformers. Users' pickles name this module."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import partial

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_number, require_whole
from patchica.common.layouts import Grid, require_grid
from patchica.ica.block_separator import BlockSeparator
from patchica.ica.contrasts import non_gaussianity
from patchica.ica.geometry import canonical_signs
from patchica.ica.optimizing import MAX_ITERATIONS, TOLERANCE
from patchica.ica.structured import compiled
from patchica.ica.structured.structures import (
    ALPHA,
    CODE_ERROR,
    Overcomplete,
    Refined,
    Search,
    Structure,
    Subspaces,
    Topography,
)
from patchica.ica.transformers import RandomState, Unmixing
from patchica.ica.whitening import Whitening


class _Structured(BlockSeparator):
    solver, fun = "lbfgs", "logcosh"  # of the ICA that they start from

    @abstractmethod
    def _structure(self) -> Structure: ...

    @abstractmethod
    def _keep(self, found: Refined, whitening: Whitening) -> None:
        """Set the attributes of this estimator's own."""

    def _refine(self, fit: Unmixing, inliers: Blocks) -> Unmixing:
        rng, structure = self._rng(), self._structure()
        dimensions = structure.dimensions_within(len(fit.filters))
        if dimensions < len(fit.filters):
            notes = fit.whitening.notes
            fit = self._separate(dimensions, inliers, rng)
            fit = replace(fit, whitening=replace(fit.whitening, notes=notes))
        whitening = fit.whitening
        white = inliers.shuffled(rng, partial(whitening.apply, dtype=self._pass_dtype))
        found = structure.refine(Search(white, rng, self.tol, self.max_iter), fit.solution.rotation)

        axes = found.axes[found.order_by(non_gaussianity(white, found.axes))]
        signs = canonical_signs(whitening.inverse @ axes.T)
        found = replace(found, axes=signs[:, None] * axes)
        self._keep(found, whitening)
        return Unmixing(
            replace(whitening, notes=whitening.notes + found.notes),
            filters=found.duals @ whitening.matrix,
            mixing=whitening.inverse @ found.axes.T,
            solution=found.after(fit.solution),
        )


class SubspaceICA(_Structured):
    """Independent subspace analysis: groups of components that are independent of each other.

    Within a group, the components are uncorrelated but active together [1]_. On image patches, a
    group's summed squares respond like a complex cell. The fit runs `ICA`, groups its components by
    the correlation of their magnitudes, and then makes the groups' energies as far from a
    Gaussian's as they can be. Only a group's span is determined, and not the directions within it.

    Parameters
    ----------
    n_components : int, optional
        How many principal components to keep and rotate. By default, the rank of the data.
    subspace_size : int, default=4
        How many components a group has. The last has fewer, if they do not come out even.
    center : bool, default=True
        Whether to subtract the mean. False keeps the fixed norm that `PatchNormalizer` gives.
    max_iter : int, default=1000
        The most steps of the ICA at the start, and again of what follows.
    tol : float, default=1e-3
        The largest relative gradient that counts as converged.
    random_state : int, RandomState or Generator, optional
        Seeds all random choices. An int gives the same result each time.
    device : str, optional
        A PyTorch device, such as "cuda", for the whitening and the passes over the data.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
        The filters, group by group, with the least Gaussian group first.
    mixing_ : ndarray of shape (n_features, n_components_)
        The basis vectors.
    groups_ : ndarray of shape (n_components_,)
        Each component's group, counted from 0.
    mean_, n_components_, n_iter_, converged_, wild_rows_, n_features_in_, feature_names_in_
        As in `ICA`.

    Warns
    -----
    DataWarning
        As `ICA` does, and if the members of the groups do not depend on each other.

    See Also
    --------
    TopographicICA : Overlapping groups, on a map.

    References
    ----------
    .. [1] A. Hyvärinen and P. Hoyer, "Emergence of Phase- and Shift-Invariant Features by
       Decomposition of Natural Images into Independent Feature Subspaces", Neural Computation,
       2000.

    Examples
    --------
    Three pairs of sources, each with a scale of its own:

    >>> import numpy as np
    >>> import patchica
    >>> rng = np.random.default_rng(0)
    >>> sources = rng.normal(size=(5000, 3, 2)) * rng.exponential(size=(5000, 3, 1))
    >>> X = sources.reshape(5000, 6) @ rng.normal(size=(6, 6))
    >>> patchica.SubspaceICA(subspace_size=2, random_state=0).fit(X).groups_
    array([0, 0, 1, 1, 2, 2])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        subspace_size: int = 4,
        center: bool = True,
        max_iter: int = MAX_ITERATIONS,
        tol: float = TOLERANCE,
        random_state: RandomState = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.subspace_size = subspace_size
        self.center = center
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device

    def _check_settings(self) -> None:
        super()._check_settings()
        require_whole("subspace_size", self.subspace_size, 1)

    def _structure(self) -> Structure:
        return Subspaces(self.subspace_size)

    def _keep(self, found: Refined, whitening: Whitening) -> None:
        self.groups_ = found.groups


class TopographicICA(_Structured):
    """Topographic ICA: components on a map, where neighbours are active together.

    The map is a torus, so its opposite edges meet. The fit runs `ICA`, places its components by the
    correlation of their magnitudes, and then makes the energies of all 3×3 neighbourhoods sparse
    [1]_. On image patches, orientation, frequency and position change smoothly across the map.

    Parameters
    ----------
    grid : tuple of int, optional
        The map's rows and columns. As many principal components are kept as it has places. By
        default, and if the data's rank is lower, it is the largest nearly square map that fits.
        A side of 4 or less is too short for its order to mean anything.
    center : bool, default=True
        Whether to subtract the mean. False keeps the fixed norm that `PatchNormalizer` gives.
    max_iter : int, default=1000
        The most steps of the ICA at the start, and again of what follows.
    tol : float, default=1e-3
        The largest relative gradient that counts as converged.
    random_state : int, RandomState or Generator, optional
        Seeds all random choices. An int gives the same result each time.
    device : str, optional
        A PyTorch device, such as "cuda", for the whitening and the passes over the data.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
        The filters, row by row of the map.
    mixing_ : ndarray of shape (n_features, n_components_)
        The basis vectors.
    grid_ : tuple of int
        The map's rows and columns.
    mean_, n_components_, n_iter_, converged_, wild_rows_, n_features_in_, feature_names_in_
        As in `ICA`.

    Warns
    -----
    DataWarning
        As `ICA` does, and if neighbours do not depend on each other.

    See Also
    --------
    SubspaceICA : Groups that do not overlap.

    References
    ----------
    .. [1] A. Hyvärinen, P. O. Hoyer and M. Inki, "Topographic Independent Component Analysis",
       Neural Computation, 2001.

    Examples
    --------
    >>> import patchica
    >>> patches = patchica.sample_patches(patchica.sample_photographs(), size=6, count=10_000)
    >>> X = patchica.PatchNormalizer(25).fit_transform(patches)
    >>> found = patchica.TopographicICA(grid=(5, 5), center=False, random_state=0).fit(X)
    >>> found.transform(X).reshape(-1, *found.grid_).shape
    (10000, 5, 5)
    """

    def __init__(
        self,
        grid: Grid | None = None,
        *,
        center: bool = True,
        max_iter: int = MAX_ITERATIONS,
        tol: float = TOLERANCE,
        random_state: RandomState = None,
        device: str | None = None,
    ) -> None:
        self.grid = grid
        self.center = center
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device

    @property
    def _dimensions(self) -> int | None:
        return None if self.grid is None else math.prod(self.grid)

    def _check_components(self) -> None:
        if self.grid is not None:
            require_grid("grid", self.grid)

    def _structure(self) -> Structure:
        return Topography(self.grid)

    def _keep(self, found: Refined, whitening: Whitening) -> None:
        self.grid_ = found.grid


class OvercompleteICA(_Structured):
    """More sparse components than the data has dimensions.

    The data is whitened, and the basis vectors, or atoms, are fitted so that few of them describe
    each row [1]_. No linear filters can separate more sources than dimensions, so `transform`
    searches for each row's sparse code [2]_.

    Parameters
    ----------
    n_components : int, optional
        How many atoms to learn. By default, two for each dimension.
    n_dimensions : int, optional
        How many principal components to keep. By default, the rank of the data. There are never
        more than atoms.
    alpha : float, default=1.0
        While the atoms are learned, a white row x costs ½‖x − s·atoms‖² + α‖s‖₁ with its code s.
    transform_error : float, default=0.05
        The share of each white row's energy that its code may leave out. More gives a sparser code,
        and 0 an exact one.
    center : bool, default=True
        Whether to subtract the mean. False keeps the fixed norm that `PatchNormalizer` gives.
    max_iter : int, default=1000
        The most steps of the ICA at the start, and again of what follows.
    tol : float, default=1e-3
        The largest relative gradient that counts as converged.
    random_state : int, RandomState or Generator, optional
        Seeds all random choices. An int gives the same result each time.
    device : str, optional
        A PyTorch device, such as "cuda", for the whitening and the passes over the data.

    Attributes
    ----------
    mixing_ : ndarray of shape (n_features, n_components_)
        The atoms, which give the data less `mean_` from the code. They have length 1 once whitened.
    components_ : ndarray of shape (n_components_, n_features)
        The linear filters that come nearest to the code. Their responses rebuild a row exactly, but
        are not sparse.
    whitening_ : ndarray of shape (n_dimensions, n_features)
        The filters that give the white coordinates.
    mean_, n_components_, n_iter_, converged_, wild_rows_, n_features_in_, feature_names_in_
        As in `ICA`.

    Warns
    -----
    DataWarning
        As `ICA` does.

    See Also
    --------
    sklearn.decomposition.MiniBatchDictionaryLearning : The same objective, without the whitening.

    References
    ----------
    .. [1] B. A. Olshausen and D. J. Field, "Sparse Coding with an Overcomplete Basis Set: A
       Strategy Employed by V1?", Vision Research, 1997.
    .. [2] S. Chen, S. A. Billings and W. Luo, "Orthogonal Least Squares Methods and Their
       Application to Non-Linear System Identification", International Journal of Control, 1989.

    Examples
    --------
    Twelve sources in eight columns, of which few are active at a time:

    >>> import numpy as np
    >>> import patchica
    >>> rng = np.random.default_rng(0)
    >>> atoms = rng.normal(size=(12, 8))
    >>> X = rng.normal(size=(5000, 12)) * (rng.random((5000, 12)) < 0.1) @ atoms
    >>> found = patchica.OvercompleteICA(12, random_state=0).fit(X)
    >>> correlations = np.corrcoef(atoms, found.mixing_.T)[:12, 12:]
    >>> bool(np.abs(correlations).max(axis=1).min() > 0.95)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_dimensions: int | None = None,
        alpha: float = ALPHA,
        transform_error: float = CODE_ERROR,
        center: bool = True,
        max_iter: int = MAX_ITERATIONS,
        tol: float = TOLERANCE,
        random_state: RandomState = None,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_dimensions = n_dimensions
        self.alpha = alpha
        self.transform_error = transform_error
        self.center = center
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device

    @property
    def _dimensions(self) -> int | None:
        return self.n_dimensions

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.n_dimensions is not None:
            require_whole("n_dimensions", self.n_dimensions, 1)
        require_number("alpha", self.alpha)
        if not 0 < self.alpha < math.inf:
            raise InputError(f"alpha must be a positive number, not {self.alpha!r}.")
        self._check_error()

    def _check_error(self) -> None:
        require_number("transform_error", self.transform_error)
        if not 0 <= self.transform_error < 1:
            raise InputError(
                f"transform_error must be from 0 to under 1, not {self.transform_error}."
            )

    def _structure(self) -> Structure:
        return Overcomplete(lambda dimensions: self.n_components or 2 * dimensions, self.alpha)

    def _keep(self, found: Refined, whitening: Whitening) -> None:
        self.whitening_ = whitening.matrix

    def _sources(self, centered: Array) -> Array:
        self._check_error()  # `set_params` may have changed it since the fit.
        atoms = self.mixing_.T @ self.whitening_.T
        return compiled.pursuit()(atoms, centered @ self.whitening_.T, self.transform_error)
