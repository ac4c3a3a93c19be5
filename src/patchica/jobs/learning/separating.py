"""From patches to their independent components."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from patchica.basis.record import Basis
from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, as_rows
from patchica.common.progress import Progress
from patchica.common.records import as_json
from patchica.common.threads import serial_blas
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH, mean_log_cosh
from patchica.ica.geometry import nearest_orthonormal, strongest_positive
from patchica.ica.importance import rank_components
from patchica.ica.levels import ChannelLevels
from patchica.ica.normalization import fit_normalization, screen_patches, with_random_signs
from patchica.ica.solvers import Solution
from patchica.jobs.fitting import (
    require_found,
    require_left,
    solution_notes,
    solver_for,
)
from patchica.jobs.learning.patches import Patches
from patchica.jobs.learning.result import IcaOutcome, Learned, LearningSummary, PatchCounts
from patchica.jobs.learning.settings import BasisSettings, LearningSettings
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
    signs = strongest_positive(features)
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
    """The channels' levels come first, and then the independent components of the detail."""
    k = settings.dimension_of(patches.shape)
    channels = math.prod(patches.shape[2:]) // settings.frames
    usable, flat, _, outlier_notes = screen_patches(patches.blocks)  # Outliers would set the gains.
    notes += outlier_notes
    levels = ChannelLevels.of(usable, channels, most=k // 2)
    details = replace(patches, blocks=usable.map(levels.details))
    count = min(k - len(levels.filters), patches.blocks.columns - channels)
    learned = learn_basis(details, replace(settings, components=count), progress, notes)

    filters = np.vstack([levels.filters, levels.details(as_rows(learned.basis.filters))])
    features = np.vstack([levels.features, as_rows(learned.basis.basis) / levels.gains])
    _, measures = rank_components(usable, features, filters, keep_order=True)
    provenance = replace(learned.summary.provenance, settings=settings.only(LearningSettings))
    counts = learned.summary.patches
    counts = replace(counts, sampled=patches.blocks.rows, flat=flat + counts.flat)
    summary = replace(learned.summary, patches=counts, components=measures, provenance=provenance)
    shape = (-1, *patches.shape)
    return Basis(features.reshape(shape), filters.reshape(shape), as_json(summary))
