"""What the jobs that run ICA on patches share: their limits, their solver and its notes."""

from dataclasses import dataclass, replace
from functools import partial

from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.settings import Separation
from patchica.ica.contrasts import CONTRASTS
from patchica.ica.solvers import Solution, Solve, solve
from patchica.images.sampling import Sample, draw_sample
from patchica.images.sources import ImageSet

MIN_PATCHES_PER_COMPONENT = 10
_SCARCE_PATCHES_PER_COMPONENT = 30


@dataclass(frozen=True)
class Convergence:
    components: int
    converged: bool
    iterations: int


def draw_enough(
    images: ImageSet, settings: Separation, progress: Progress, notes: list[str]
) -> Sample:
    """Adds to `notes` which images were left out."""
    require_asked(settings)
    sample = draw_sample(images, settings, progress)
    notes += sample.left_out
    require_found(len(sample.patches), settings)
    return sample


def require_asked(settings: Separation) -> None:
    require_patches(settings.patches, settings.dimension, "`patches` asks for", "more `patches`")


def require_found(count: int, settings: Separation) -> None:
    require_patches(count, settings.dimension, "the images have", "more or larger images")


def require_patches(count: int, dimension: int, origin: str, cure: str) -> None:
    needed = MIN_PATCHES_PER_COMPONENT * dimension
    if count < needed:
        raise InputError(
            f"Too few patches: {dimension} components need at least {needed:,}, and {origin} "
            f"{count:,}. Use {cure}, a smaller `patch_size` or fewer `components`."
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
    others = replace(solution.diagnosis, imprecise=0)  # The note above says as much.
    return [scarce, *replace(solution, diagnosis=others).notes]
