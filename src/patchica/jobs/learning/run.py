"""From images to a basis."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.basis import Basis
from patchica.blocks.arithmetic import project
from patchica.blocks.base import Backend
from patchica.blocks.budget import backend_within_budget
from patchica.common.errors import collected_notes, warn_about
from patchica.common.progress import Progress
from patchica.common.records import as_json
from patchica.common.settings import Machines, Watched
from patchica.common.signatures import takes
from patchica.common.threads import serial_blas
from patchica.ica.importance import rank_components
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.images.sampling import cut_in_batches
from patchica.images.sources import ImageInput, ImageSet, gather_sources
from patchica.jobs.fitting import (
    require_asked,
    require_found,
    require_left,
    solution_notes,
    solver_for,
)
from patchica.jobs.learning.result import IcaOutcome, Learned, LearningSummary, PatchCounts
from patchica.jobs.learning.settings import LearningSettings
from patchica.jobs.provenance import Provenance


@dataclass(frozen=True)
class _Arguments(Watched, Machines, LearningSettings, ImageInput):
    """Those of `learn`."""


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
    """
    settings = arguments.only(LearningSettings)
    require_asked(settings)
    with backend_within_budget(arguments, settings) as backend:
        images = gather_sources(arguments.images, settings)
        with collected_notes(images.notes) as notes:
            basis = learn_basis(images, settings, backend, arguments.progress, notes).basis
    warn_about(notes)
    return basis


@serial_blas
def learn_basis(
    images: ImageSet,
    settings: LearningSettings,
    backend: Backend,
    progress: Progress,
    notes: list[str],
) -> Learned:
    """Adds to the job's `notes` what the user should know, and records them all in the basis."""
    if backend.remote:
        images = images.with_absolute_paths()
    patches, sample = cut_in_batches(images, settings, backend.build, backend.workers, progress)
    notes += sample.left_out
    sampled = patches.rows
    require_found(sampled, settings)
    normalization, white = fit_normalization(
        patches, settings.dimension, settings.normalize, progress
    )
    require_left(white, settings)
    notes += [*sample.remarks, *normalization.notes]

    rng = np.random.default_rng(settings.seed)
    white = white.map_random(with_random_signs, rng)
    solution = solver_for(settings, progress)(white, rng, shuffled=True)
    notes += solution_notes(solution, white.rows)

    # The component that explains most comes first, and each one's strongest pixel is positive.
    features = solution.rotation @ normalization.inverse.T
    signs = np.where(features.max(1) >= -features.min(1), 1.0, -1.0)
    patches = normalization.without_outliers(patches)
    order, measures = rank_components(patches, features, solution.rotation @ normalization.matrix)
    del patches  # The responses below take as much memory again.
    rotation = (signs[:, None] * solution.rotation)[order]

    summary = LearningSummary(
        ica=IcaOutcome(
            components=white.columns,
            converged=solution.converged,
            iterations=solution.iterations,
            objective=float(solution.non_gaussianity.sum()),
        ),
        patches=PatchCounts(
            sampled=sampled,
            flat=normalization.flat,
            repeated=normalization.repeated,
            used=white.rows,
            whitening_rounds=normalization.rounds,
        ),
        components=measures,
        provenance=Provenance.of(notes, settings, sample.images),
    )
    shape = (-1, *settings.shape)
    basis = Basis(
        basis=(rotation @ normalization.inverse.T).reshape(shape),
        filters=(rotation @ normalization.matrix).reshape(shape),
        meta=as_json(summary),
    )
    return Learned(basis, summary, white.map(partial(project, rotation)))
