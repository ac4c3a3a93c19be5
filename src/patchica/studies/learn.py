"""From images to a basis."""

from typing import Unpack

import numpy as np

from patchica.blocks.base import Blocks
from patchica.blocks.memory import MemoryBlocks
from patchica.common.errors import warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Learning, LearningOptions
from patchica.common.threads import serial_blas
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.images.sources import Images, Source, gather_sources
from patchica.results.basis import Basis
from patchica.studies.bookkeeping import (
    draw_enough,
    provenance,
    require_patches,
    solution_notes,
    solver_for,
)


def learn(
    images: Images, *, progress: Progress = silent, **options: Unpack[LearningOptions]
) -> Basis:
    """Learn the independent components of a collection of images, as Inki (2004) does.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    progress : called with a stage's name and the share of it that is done
    options : those of `patchica learn`: patch_size, patches, seed, downscale, log, stretch,
        color, components, normalize, solver and fun
    """
    settings = Learning(**options)
    basis, _ = learn_with_responses(gather_sources(images), settings, progress)
    warn_about(basis.meta["notes"])
    return basis


@serial_blas
def learn_with_responses(
    sources: list[Source], settings: Learning, progress: Progress
) -> tuple[Basis, Blocks]:
    """The basis, and its responses to the training patches, in random order with random signs."""
    sample = draw_enough(sources, settings, progress)
    sampled, inputs, notes = len(sample.patches), sample.images, sample.notes
    normalization, white = fit_normalization(
        MemoryBlocks.of(sample.patches), settings.dimension, settings.normalize, progress
    )
    del sample
    require_patches(white.rows, white.columns, "flat and repeated ones leave", "images with detail")

    rng = np.random.default_rng(settings.seed)
    white = white.map_random(with_random_signs, rng)
    solution = solver_for(settings, progress)(white, rng)

    # The largest feature comes first, and each one's strongest pixel is positive.
    features = solution.rotation @ normalization.inverse.T
    signs = np.where(features.max(1) >= -features.min(1), 1.0, -1.0)
    rotation = (signs[:, None] * solution.rotation)[np.argsort(-np.square(features).sum(1))]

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
        "notes": [*notes, *normalization.notes, *solution_notes(solution, white.rows)],
        **provenance(settings, inputs),
    }
    shape = (-1, *settings.shape)
    basis = Basis(
        (rotation @ normalization.inverse.T).reshape(shape),
        (rotation @ normalization.matrix).reshape(shape),
        meta,
    )
    return basis, white.map(lambda block: block @ rotation.astype(block.dtype).T)
