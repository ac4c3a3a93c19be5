"""From images to a basis."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated

import numpy as np

from patchica.basis.record import Basis
from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.blocks.budget import backend_within_budget
from patchica.common.arrays import Array
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.options import About, about
from patchica.common.progress import Progress
from patchica.common.records import as_json
from patchica.common.settings import Machines, PatchSizes, Watched
from patchica.common.signatures import takes
from patchica.common.threads import serial_blas
from patchica.ica.geometry import nearest_orthonormal
from patchica.ica.importance import rank_components
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.ica.solvers import Solution
from patchica.images.sources import ImageInput, Images, gather_sources
from patchica.jobs.fitting import (
    require_asked,
    require_found,
    require_left,
    solution_notes,
    solver_for,
)
from patchica.jobs.learning.patches import GivenPatches, Patches, cut_blocks, stacked_cutting
from patchica.jobs.learning.result import IcaOutcome, Learned, LearningSummary, PatchCounts
from patchica.jobs.learning.settings import BasisSettings, LearningSettings
from patchica.jobs.provenance import Provenance

# The median non-Gaussianity of the components is 0.02 to 0.04 on the nature, GB82 and CLIC
# photographs and on micrographs, and under 0.015 once they are scrambled.
_FAINT = 0.015


@dataclass(frozen=True)
class _Arguments(Watched, Machines, LearningSettings):
    images: Annotated[Images | None, about(ImageInput, "images")] = None
    _: KW_ONLY
    patches: Annotated[
        int | Array,
        About(
            f"{about(PatchSizes, 'patches').meaning} In place of `images`, the patches themselves, "
            "as (n, h, w) or (n, h, w, c).",
            takes="int or ndarray",
        ),
    ] = PatchSizes.patches  # type: ignore[assignment]

    def __post_init__(self) -> None:
        """The `LearningSettings` check themselves, once they have a number of patches."""


@takes(_Arguments)
def learn(arguments: _Arguments) -> Basis:
    """Learn the independent components of a collection of images.

    As in Inki (2004) [1]_, each patch loses its mean, and the patches are made both white and of
    one norm before ICA.

    Returns
    -------
    Basis
        The components, with the one that explains most variance first.

    See Also
    --------
    analyze : Also describes the components, and models their dependencies.
    ICA : The same solver, for any matrix.

    References
    ----------
    .. [1] M. Inki, "A Model for Analyzing Dependencies between Two ICA Features in Natural
       Images", 2004.

    Examples
    --------
    >>> import patchica
    >>> patchica.learn(patchica.sample_photographs(), patch_size=4, patches=5000)
    <Basis of 15 components, 4×4>

    Two views of one scene, as an image with two channels:

    >>> import numpy as np
    >>> scene = patchica.read_image(patchica.sample_photographs()[2])
    >>> pair = np.dstack([scene[:, :-6], scene[:, 6:]])
    >>> patchica.learn(pair, channels=True, patch_size=3, patches=5000)
    <Basis of 17 components, 3×3×2>
    """
    machines, progress = arguments.only(Machines), arguments.progress
    if np.ndim(arguments.patches):
        given = GivenPatches.of(arguments.patches, arguments.only(LearningSettings, patches=1))
        return _learn_from_patches(given, arguments.images, machines, progress)
    if arguments.images is None:
        raise InputError("Give `images`, or the patches themselves as `patches`.")
    return _learn_from_images(
        arguments.images, arguments.only(LearningSettings), machines, progress
    )


def _learn_from_images(
    inputs: Images, settings: LearningSettings, machines: Machines, progress: Progress
) -> Basis:
    if not settings.is_stacked:  # Otherwise only the images tell how many components there are.
        require_asked(settings, settings.dimension)
    images = gather_sources(inputs, settings, settings)
    with collected_notes(images.notes) as notes:
        cutting = stacked_cutting(images, settings, notes)
        require_asked(settings, settings.dimension_of(cutting.shape))
        with backend_within_budget(machines, cutting.shape, settings.patches) as backend:
            patches = cut_blocks(images, cutting, backend, progress, notes)
            basis = learn_basis(patches, settings, progress, notes).basis
    warn_about(notes)
    return basis


def _learn_from_patches(
    given: GivenPatches, images: Images | None, machines: Machines, progress: Progress
) -> Basis:
    if images is not None:
        raise InputError("Give either `images` or an array as `patches`, not both.")
    if machines.scheduler is not None:
        raise InputError("A `scheduler` takes `images`. For a Dask array, use `patchica.ICA`.")
    settings = given.settings
    require_asked(settings, settings.dimension_of(given.shape))
    with (
        collected_notes() as notes,
        backend_within_budget(machines, given.shape, settings.patches) as backend,
    ):
        basis = learn_basis(given.stored(backend, notes), settings, progress, notes).basis
    warn_about(notes)
    return basis


@serial_blas
def learn_basis(
    patches: Patches,
    settings: BasisSettings,
    progress: Progress,
    notes: list[str],
    near: Basis | None = None,
) -> Learned:
    """Adds to the job's `notes` what the user should know, and records them all in the basis.

    Of the many nearly equal optima, the solver takes one `near` that basis, if it is as large.
    """
    k = settings.dimension_of(patches.shape)
    require_found(patches.blocks.rows, settings, k)
    normalization, white = fit_normalization(patches.blocks, k, settings.normalize, progress)
    require_left(white, settings)
    notes += [*patches.remarks, *normalization.notes]

    rng = np.random.default_rng(settings.seed)
    white = white.map_random(with_random_signs, rng)
    start = None
    if near is not None and len(near.filters) == white.columns:
        start = _same_components(near, normalization.matrix)
    solution = _separate(white, settings, rng, progress, start)
    notes += solution_notes(solution, white.rows)

    # The component that explains most comes first, and each one's strongest pixel is positive.
    features = solution.rotation @ normalization.inverse.T
    signs = np.where(features.max(1) >= -features.min(1), 1.0, -1.0)
    filters = solution.rotation @ normalization.matrix
    order, measures = rank_components(
        normalization.without_outliers(patches.blocks), features, filters
    )
    rotation = (signs[:, None] * solution.rotation)[order]

    summary = LearningSummary(
        ica=IcaOutcome(
            components=white.columns,
            converged=solution.converged,
            iterations=solution.iterations,
            objective=float(solution.non_gaussianity.sum()),
        ),
        white=patches.white,
        patches=PatchCounts.of(patches.blocks, normalization, white),
        components=measures,
        provenance=Provenance.of(notes, settings.only(LearningSettings), patches.inputs),
    )
    shape = (-1, *patches.shape)
    basis = Basis(
        basis=(rotation @ normalization.inverse.T).reshape(shape),
        filters=(rotation @ normalization.matrix).reshape(shape),
        meta=as_json(summary),
    )
    return Learned(basis, summary, white.map(partial(project, rotation)))


def _separate(
    white: Blocks,
    settings: BasisSettings,
    rng: np.random.Generator,
    progress: Progress,
    start: Array | None,
) -> Solution:
    """Textures without edges have faint components near their principal axes.

    From a random start, the solver misses those and settles on noise. So it also starts from
    these axes, and for scrambled images only from them.
    """

    def solve(near: Array | None = None) -> Solution:
        return solver_for(settings, progress, near)(white, rng, shuffled=True)

    principal_axes = np.eye(white.columns)
    if start is not None or settings.scramble:
        return solve(near=principal_axes if start is None else start)
    solution = solve()
    if np.median(solution.non_gaussianity) >= _FAINT:
        return solution
    return max(solution, solve(near=principal_axes), key=lambda each: each.non_gaussianity.sum())


def _same_components(basis: Basis, whitening: Array) -> Array:
    """The rotation after this whitening that has the basis's own zero-phase whitened vectors."""
    filters = basis.filters.reshape(len(basis.filters), -1)
    return nearest_orthonormal(nearest_orthonormal(filters) @ nearest_orthonormal(whitening).T)
