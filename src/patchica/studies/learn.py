"""From images to a basis."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, Unpack

import numpy as np

import patchica
from patchica.blocks.base import Blocks
from patchica.blocks.memory import MemoryBlocks
from patchica.common.errors import InputError, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import Learning, LearningOptions
from patchica.common.threads import serial_blas
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.normalization import fit_normalization, with_random_signs
from patchica.ica.solvers import solve
from patchica.images.sampling import draw_sample
from patchica.images.sources import Images, Source, gather_sources
from patchica.results.basis import Basis

MIN_PATCHES_PER_COMPONENT = 10
_SCARCE_PATCHES_PER_COMPONENT = 30


def learn(
    images: Images, *, progress: Progress = silent, **options: Unpack[LearningOptions]
) -> Basis:
    """Learn the independent components of a collection of images, as Inki (2004) does.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    progress : called with a stage's name and the share of it that is done
    options : those of `patchica learn`: patch_size, patches, seed, downscale, log, stretch,
        components, normalize, solver and fun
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
    _require_patches(settings.patches, settings.dimension, "--patches asks for", "more --patches")
    sample = draw_sample(sources, settings, progress)
    sampled, inputs, notes = len(sample.patches), sample.images, sample.notes
    _require_patches(sampled, settings.dimension, "the images have", "more or larger images")
    normalization, white = fit_normalization(
        MemoryBlocks.of(sample.patches), settings.dimension, settings.normalize, progress
    )
    del sample
    _require_patches(
        white.rows, white.columns, "flat and repeated ones leave", "images with detail"
    )

    rng = np.random.default_rng(settings.seed)
    white = white.map_random(with_random_signs, rng)
    contrast = CONTRASTS[settings.fun]
    solution = solve(white, rng, solver=settings.solver, contrast=contrast, progress=progress)

    # The largest feature comes first, and each one's strongest pixel is positive.
    features = solution.rotation @ normalization.inverse.T
    signs = np.where(features.max(1) >= -features.min(1), 1.0, -1.0)
    rotation = (signs[:, None] * solution.rotation)[np.argsort(-np.square(features).sum(1))]

    notes = [*notes, *normalization.notes]
    if white.rows < _SCARCE_PATCHES_PER_COMPONENT * white.columns:
        notes.append(
            f"{white.rows:,} patches are few for {white.columns} components, so the features "
            "partly fit noise. The paper has 1,400 patches for each."
        )
    if not solution.converged:
        notes.append(solution.convergence_note)
    if solution.gaussian:
        notes.append(solution.gaussian_note)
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
        },
        "notes": notes,
        "settings": _plain(asdict(settings)),
        "versions": _versions(),
        "inputs": [_plain(asdict(use)) for use in inputs],
    }
    shape = (-1, settings.patch_size, settings.patch_size)
    basis = Basis(
        (rotation @ normalization.inverse.T).reshape(shape),
        (rotation @ normalization.matrix).reshape(shape),
        meta,
    )
    return basis, white.map(lambda block: block @ rotation.astype(block.dtype).T)


def _require_patches(count: int, dimension: int, origin: str, cure: str) -> None:
    needed = MIN_PATCHES_PER_COMPONENT * dimension
    if count < needed:
        raise InputError(
            f"Too few patches: {dimension} components need at least {needed:,}, and {origin} "
            f"{count:,}. Use {cure}, a smaller --patch-size or fewer --components."
        )


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """JSON knows no NumPy scalars, which a seed from `numpy.arange` is."""
    return {key: v.item() if isinstance(v, np.generic) else v for key, v in values.items()}


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "openimageio")}
    return {"patchica": patchica.__version__, "python": platform.python_version()} | libraries
