"""From images to a basis."""

from typing import Unpack

import numpy as np

from patchica.blocks.base import Blocks, Holder
from patchica.common.arrays import beside
from patchica.common.errors import warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Learning, LearningOptions, Machines
from patchica.common.threads import serial_blas
from patchica.ica.importance import rank_components
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.images.sampling import deal_patches
from patchica.images.sources import Gathering, Images, gather_sources
from patchica.results.basis import Basis
from patchica.studies.bookkeeping import (
    provenance,
    require_asked,
    require_found,
    require_patches,
    solution_notes,
    solver_for,
)
from patchica.studies.placement import holder_within


def learn(
    images: Images,
    *,
    memory: int | str | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **options: Unpack[LearningOptions],
) -> Basis:
    """Learn the independent components of a collection of images, as Inki (2004) does.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    memory : bytes, or a size such as "1GB". Patches that would exceed it are kept on disk.
    scheduler : the address of a Dask scheduler, whose workers read the images and keep the patches
    device : a PyTorch device, such as "cuda", for the whitening and ICA
    progress : called with a stage's name and the share of it that is done
    options : those of `patchica learn`: patch_size, patches, seed, downscale, log, stretch,
        color, components, normalize, solver, fun, key, axes and skip_damaged
    """
    settings = Learning(**options)
    require_asked(settings)
    with holder_within(Machines(memory, scheduler, device), settings) as holder:
        basis, _ = learn_with_responses(
            gather_sources(images, settings), settings, holder, progress
        )
    warn_about(basis.meta["notes"])
    return basis


@serial_blas
def learn_with_responses(
    images: Gathering, settings: Learning, holder: Holder, progress: Progress
) -> tuple[Basis, Blocks]:
    """The basis, and its responses to the training patches, in random order with random signs."""
    if holder.remote:
        images = images.with_absolute_paths()
    patches, account = deal_patches(images, settings, holder.hold, holder.hands, progress)
    sampled = patches.rows
    require_found(sampled, settings)
    normalization, white = fit_normalization(
        patches, settings.dimension, settings.normalize, progress
    )
    require_patches(white.rows, white.columns, "flat and repeated ones leave", "images with detail")

    rng = np.random.default_rng(settings.seed)
    white = white.map_random(with_random_signs, rng)
    solution = solver_for(settings, progress)(white, rng, shuffled=True)

    # The component that explains most comes first, and each one's strongest pixel is positive.
    features = solution.rotation @ normalization.inverse.T
    signs = np.where(features.max(1) >= -features.min(1), 1.0, -1.0)
    patches = normalization.without_wild(patches)
    order, measures = rank_components(patches, features, solution.rotation @ normalization.matrix)
    del patches
    rotation = (signs[:, None] * solution.rotation)[order]

    meta = {
        "ica": {
            "components": white.columns,
            "converged": solution.converged,
            "iterations": solution.iterations,
            "objective": float(solution.non_gaussianity.sum()),
        },
        "patches": {
            "sampled": sampled,
            "flat": normalization.flat,
            "repeated": normalization.repeated,
            "used": white.rows,
            "whitening_rounds": normalization.rounds,
        },
        "components": measures,
        "notes": [*account.notes, *normalization.notes, *solution_notes(solution, white.rows)],
        **provenance(settings, account.images),
    }
    shape = (-1, *settings.shape)
    basis = Basis(
        (rotation @ normalization.inverse.T).reshape(shape),
        (rotation @ normalization.matrix).reshape(shape),
        meta,
    )
    return basis, white.map(lambda block: block @ beside(block, rotation).T)
