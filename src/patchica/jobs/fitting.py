"""What the jobs that run ICA on patches share: their limits, their solver and its notes."""

from dataclasses import dataclass, replace
from functools import partial

from patchica.blocks.base import Blocks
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
    if settings.patches < _needed_patches(settings.dimension):
        origin = f"`patches` asks for {settings.patches:,}"
        raise _too_few_patches(settings, settings.dimension, origin, "more `patches`")


def require_found(count: int, settings: Separation) -> None:
    if count < _needed_patches(settings.dimension):
        origin = f"the images have {count:,}"
        raise _too_few_patches(settings, settings.dimension, origin, "more or larger images")


def require_left(white: Blocks, settings: Separation) -> None:
    if white.rows < _needed_patches(white.columns):
        origin = f"flat and repeated ones leave {white.rows:,}"
        raise _too_few_patches(settings, white.columns, origin, "images with detail")


def _needed_patches(components: int) -> int:
    return MIN_PATCHES_PER_COMPONENT * components


def _too_few_patches(settings: Separation, components: int, origin: str, cure: str) -> InputError:
    if "components" in settings.fixed:
        cures = f"{cure} or a smaller `patch_size`"
    else:
        cures = f"{cure}, a smaller `patch_size` or fewer `components`"
    return InputError(
        f"Too few patches: {components} components need at least {_needed_patches(components):,}, "
        f"and {origin}. Use {cures}."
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
