"""What all jobs check about their patches, and record about how they ran."""

import platform
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

import patchica
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.settings import Separation
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.solvers import Solution, Solve, solve
from patchica.images.cutting import ImageUse
from patchica.images.sampling import Sample, draw_sample
from patchica.images.sources import Gathering

MIN_PATCHES_PER_COMPONENT = 10
_SCARCE_PATCHES_PER_COMPONENT = 30
_READERS = ("astropy", "h5py", "imagecodecs", "openimageio", "pillow", "tifffile")


def draw_enough(images: Gathering, settings: Separation, progress: Progress) -> Sample:
    require_asked(settings)
    sample = draw_sample(images, settings, progress)
    require_found(len(sample.patches), settings)
    return sample


def require_asked(settings: Separation) -> None:
    require_patches(settings.patches, settings.dimension, "--patches asks for", "more --patches")


def require_found(count: int, settings: Separation) -> None:
    require_patches(count, settings.dimension, "the images have", "more or larger images")


def require_patches(count: int, dimension: int, origin: str, cure: str) -> None:
    needed = MIN_PATCHES_PER_COMPONENT * dimension
    if count < needed:
        raise InputError(
            f"Too few patches: {dimension} components need at least {needed:,}, and {origin} "
            f"{count:,}. Use {cure}, a smaller --patch-size or fewer --components."
        )


def solver_for(settings: Separation, progress: Progress = silent) -> Solve:
    return partial(
        solve, solver=settings.solver, contrast=CONTRASTS[settings.fun], progress=progress
    )


def solution_notes(solution: Solution, patches: int) -> list[str]:
    k = len(solution.rotation)
    if patches >= _SCARCE_PATCHES_PER_COMPONENT * k:
        return solution.notes
    scarce = (
        f"{patches:,} patches are few for {k} components, so the features partly fit noise. "
        "Inki has 1,400 patches for each."
    )
    return [scarce, *replace(solution, doubts=replace(solution.doubts, imprecise=0)).notes]


def provenance(settings: Separation, inputs: Iterable[ImageUse]) -> dict[str, Any]:
    return {
        "settings": _plain(asdict(settings)),
        "versions": versions("scipy", *_READERS),
        "inputs": [_plain(asdict(use)) for use in inputs],
    }


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """JSON knows no NumPy scalars, which a seed from `numpy.arange` is."""
    return {key: v.item() if isinstance(v, np.generic) else v for key, v in values.items()}


def versions(*names: str) -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", *names)}
    return {"patchica": patchica.__version__, "python": platform.python_version()} | libraries
