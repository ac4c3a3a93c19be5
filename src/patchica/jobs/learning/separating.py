"""From patches to their independent components."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from patchica.basis.record import Basis
from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, as_rows
from patchica.common.layouts import Shape, grid_within
from patchica.common.progress import Progress
from patchica.common.records import as_json
from patchica.common.threads import serial_blas
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH, mean_log_cosh, non_gaussianity
from patchica.ica.geometry import nearest_orthonormal, strongest_positive
from patchica.ica.importance import ComponentMeasures, as_given, rank_components
from patchica.ica.levels import ChannelLevels
from patchica.ica.normalization import (
    Normalization,
    fit_normalization,
    screen_patches,
    with_random_signs,
)
from patchica.ica.solvers import Solution
from patchica.ica.structured.structures import (
    Overcomplete,
    Refined,
    Search,
    Structure,
    Subspaces,
    Topography,
)
from patchica.jobs.fitting import (
    require_found,
    require_left,
    solution_notes,
    solver_for,
)
from patchica.jobs.learning.patches import Patches
from patchica.jobs.learning.result import IcaOutcome, Learned, LearningSummary, PatchCounts
from patchica.jobs.learning.settings import (
    MAX_OVERCOMPLETENESS,
    BasisSettings,
    LearningSettings,
    MethodSettings,
)
from patchica.jobs.provenance import Provenance

# The median non-Gaussianity of the components is 0.02 to 0.04 on the nature, GB82 and CLIC
# photographs, and under 0.015 on noisy micrographs and once they are scrambled.
_FAINT = 0.015
# Wherever the second start gained over 1% on those images, 36% or more had been sub-Gaussian.
_SUB_GAUSSIAN_SHARE = 0.25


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
    structure = _structure_of(settings.only(MethodSettings))
    normalization, white = _whiten(patches, settings, structure, progress)
    notes += [*patches.remarks, *normalization.notes]

    rng = np.random.default_rng(settings.seed)
    white = white.map_random(with_random_signs, rng)
    start = None
    if near is not None and len(near.filters) == white.columns:
        start = _same_components(near, normalization.matrix)
    solution = _separate(white, settings, rng, progress, start)
    found = Refined(solution.rotation, solution.iterations, solution.residual, solution.converged)
    if structure is not None:
        found = structure.refine(Search(white, rng, progress=progress), solution.rotation)
        solution = replace(
            found.after(solution), non_gaussianity=non_gaussianity(white, found.axes)
        )
    notes += [*solution_notes(solution, white.rows, len(found.axes)), *found.notes]

    usable = normalization.without_outliers(patches.blocks)
    unmixing, mixing, measures = _ordered(found, normalization, usable)
    summary = LearningSummary(
        ica=IcaOutcome(
            components=len(unmixing),
            converged=solution.converged,
            iterations=solution.iterations,
            objective=float(solution.non_gaussianity.sum()),
        ),
        white=patches.white,
        groups=found.groups,
        grid=found.grid,
        patches=PatchCounts.of(patches.blocks, normalization, white),
        components=measures,
        provenance=Provenance.of(notes, settings.only(LearningSettings), patches.inputs),
    )
    shape = (-1, *patches.shape)
    basis = Basis(
        basis=(mixing @ normalization.inverse.T).reshape(shape),
        filters=(unmixing @ normalization.matrix).reshape(shape),
        meta=as_json(summary),
        whitening=None if found.is_rotation else normalization.matrix.reshape(shape),
    )
    return Learned(basis, summary, white.map(partial(project, unmixing)))


def _structure_of(settings: MethodSettings) -> Structure | None:
    structures = {
        "subspace": Subspaces(settings.subspace_size),
        "topographic": Topography(settings.grid),
        "overcomplete": Overcomplete(settings.count_in),
    }
    return structures.get(settings.method)


def _whiten(
    patches: Patches, settings: BasisSettings, structure: Structure | None, progress: Progress
) -> tuple[Normalization, Blocks]:
    k = settings.dimension_of(patches.shape)
    require_found(patches.blocks.rows, settings, k)
    normalization, white = fit_normalization(patches.blocks, k, settings.normalize, progress)
    if structure is not None and (k := structure.dimensions_within(white.columns)) < white.columns:
        notes = normalization.notes  # They tell of the low rank, which leaves a map unfilled.
        normalization, white = fit_normalization(patches.blocks, k, settings.normalize, progress)
        normalization = replace(normalization, notes=notes)
    require_left(white, settings)
    return normalization, white


def _ordered(
    found: Refined, normalization: Normalization, patches: Blocks
) -> tuple[Array, Array, ComponentMeasures]:
    """The filters and the features in white coordinates, and their measures.

    The component that explains most comes first, where the structure allows that. Each one's
    response has variance 1, and its strongest pixel is positive.
    """
    duals = found.duals
    signs = strongest_positive(found.axes @ normalization.inverse.T)
    gains = (signs / np.linalg.norm(duals, axis=1))[:, None]
    unmixing, mixing = duals * gains, found.axes / gains
    features, filters = mixing @ normalization.inverse.T, unmixing @ normalization.matrix
    order, measures = rank_components(patches, features, filters, found.order_by)
    return unmixing[order], mixing[order], measures


def _separate(
    white: Blocks,
    settings: BasisSettings,
    rng: np.random.Generator,
    progress: Progress,
    start: Array | None,
) -> Solution:
    """Textures without edges have faint components near their principal axes.

    From a random start, the solver may settle on sub-Gaussian noise instead. Then it also starts
    from these axes, and for scrambled images only from them.
    """

    def solve(near: Array | None = None) -> Solution:
        return solver_for(settings, progress, near)(white, rng, shuffled=True)

    principal_axes = np.eye(white.columns)
    if start is not None or settings.scramble:
        return solve(near=principal_axes if start is None else start)
    solution = solve()
    if not _is_faint_and_sub_gaussian(white, solution):
        return solution
    return max(solution, solve(near=principal_axes), key=lambda each: each.non_gaussianity.sum())


def _is_faint_and_sub_gaussian(white: Blocks, solution: Solution) -> bool:
    if np.median(solution.non_gaussianity) >= _FAINT:
        return False
    is_sub_gaussian = mean_log_cosh(white, solution.rotation) > GAUSSIAN_LOG_COSH
    return bool(is_sub_gaussian.mean() > _SUB_GAUSSIAN_SHARE)


def _same_components(basis: Basis, whitening: Array) -> Array:
    """The rotation after this whitening that has the basis's own zero-phase whitened vectors."""
    filters = as_rows(basis.filters)
    return nearest_orthonormal(nearest_orthonormal(filters) @ nearest_orthonormal(whitening).T)


@serial_blas
def learn_with_levels(
    patches: Patches, settings: LearningSettings, progress: Progress, notes: list[str]
) -> Basis:
    """The channels' levels come first, and then the independent components of the detail.

    After groups or a map they come last, so that those keep their indices.
    """
    k = settings.dimension_of(patches.shape)
    channels = math.prod(patches.shape[2:]) // settings.frames
    usable, flat, _, outlier_notes = screen_patches(patches.blocks)  # Outliers would set the gains.
    notes += outlier_notes
    levels = ChannelLevels.of(usable, channels, most=k // 2)
    details = replace(patches, blocks=usable.map(levels.details))
    of_details = _for_details(settings, patches.shape, len(levels.filters), channels)
    learned = learn_basis(details, of_details, progress, notes)
    found, summary, shape = learned.basis, learned.summary, (-1, *patches.shape)

    place = 0 if summary.groups is None and summary.grid is None else len(found.filters)
    filters = np.insert(levels.details(as_rows(found.filters)), [place], levels.filters, axis=0)
    features = np.insert(as_rows(found.basis) / levels.gains, [place], levels.features, axis=0)
    whitening = found.whitening
    if whitening is not None:
        whitening = np.vstack([levels.filters, levels.details(as_rows(whitening))]).reshape(shape)
    if summary.groups is not None:  # Each level is a group of its own.
        alone = summary.groups[-1] + 1 + np.arange(len(levels.filters))
        summary = replace(summary, groups=np.concatenate([summary.groups, alone]))

    _, measures = rank_components(usable, features, filters, as_given)
    provenance = replace(summary.provenance, settings=settings.only(LearningSettings))
    counts = replace(summary.patches, sampled=patches.blocks.rows, flat=flat + summary.patches.flat)
    summary = replace(summary, patches=counts, components=measures, provenance=provenance)
    return Basis(features.reshape(shape), filters.reshape(shape), as_json(summary), None, whitening)


def _for_details(
    settings: LearningSettings, shape: Shape, levels: int, channels: int
) -> LearningSettings:
    """The levels count among the `components`, but have no place on a map."""
    rank = math.prod(shape) - channels
    if settings.method == "topographic":
        grid = grid_within(min(settings.dimension_of(shape), rank), settings.grid)
        return replace(settings, components=None, grid=grid)
    if settings.method == "overcomplete":
        count = settings.components - levels if settings.components else settings.count_in(rank)
        factor = min(max(settings.overcompleteness, count / rank), MAX_OVERCOMPLETENESS)
        return replace(settings, components=count, overcompleteness=factor)
    return replace(settings, components=min(settings.dimension_of(shape) - levels, rank))
