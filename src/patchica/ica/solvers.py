"""From white data to its independent components, with a verdict on how far they can be trusted."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.common.settings import Solver
from patchica.common.threads import serial_blas
from patchica.ica.contrasts import Contrast, logcosh
from patchica.ica.optimizing import (
    MAX_ITERATIONS,
    STAGE,
    TOLERANCE,
    Method,
    Optimum,
    Start,
    descend,
)
from patchica.ica.pairs import Pick, rows_per_sample
from patchica.ica.reliability import CLEAR_JOINT_KURTOSIS, assess, joint_kurtosis
from patchica.ica.retries import (
    AMPLE_SAMPLES,
    AssessedOptimum,
    leave_spurious_optimum,
    separate_with_fitted_contrasts,
)
from patchica.ica.starts import find_start, start_at

MIN_FLOAT32_TOLERANCE = 1e-5  # A smaller one needs passes in float64.

# The data behind these three is not on record. Tests on planted sources check them.
# A contrast that is blind to some sources may never converge. So the first descent gets only this
# share of the steps, and the rest are kept for a fitted contrast.
_FIRST_DESCENT_SHARE = 0.6
# With fewer steps than this, components that look Gaussian may just not be separated yet.
_MIN_STEPS_TO_DIAGNOSE = 200
_MAX_ERROR = 0.07  # of a component's variance, which leaves a correlation of 0.96 with its source


@dataclass(frozen=True)
class Diagnosis:
    """How many of the components cannot be trusted, by cause. At most one count is above zero."""

    gaussian: int = 0  # cannot be told from Gaussian noise
    mixed: int = 0  # look Gaussian one by one, but not together
    imprecise: int = 0  # have too few samples
    samples: float = 0  # how many independent ones these components have

    @property
    def arbitrary(self) -> int:
        """How many components have directions that mean nothing."""
        return self.gaussian + self.mixed


@dataclass(frozen=True)
class Solution:
    """A rotation of white data, with the least Gaussian component first."""

    rotation: Array  # (k, k)
    non_gaussianity: Array  # (k,)
    error: Array  # (k,), the share of each one's variance that is expected to be other sources'
    is_clear: Array  # (k,), whether it stands above Gaussian noise
    iterations: int
    residual: float  # the largest relative gradient that is left
    converged: bool
    diagnosis: Diagnosis

    @classmethod
    def empty(cls, iterations: int) -> "Solution":
        """For data with no components left to separate."""
        none = np.zeros(0)
        return cls(np.eye(0), none, none, none.astype(bool), iterations, 0.0, True, Diagnosis())

    @property
    def convergence_note(self) -> str:
        start = f"ICA did not converge in {self.iterations} iterations:"
        if not self.diagnosis.mixed:
            return f"{start} the gradient is still {self.residual:.1e}."
        return (
            f"{start} {self.diagnosis.mixed} of the {len(self.rotation)} components are still "
            f"mixtures, which {self.diagnosis.samples:,.0f} independent samples are too few to "
            "separate. Use more samples or fewer components."
        )

    @property
    def data_notes(self) -> list[str]:
        """What the data cannot give, however long the solver runs."""
        k = len(self.rotation)
        samples = f"{self.diagnosis.samples:,.0f} independent samples"
        if self.diagnosis.gaussian:
            return [
                f"{self.diagnosis.gaussian} of the {k} components cannot be told from Gaussian "
                f"noise with {samples}, and ICA cannot separate Gaussian sources. Their "
                "directions are arbitrary."
            ]
        if self.diagnosis.imprecise:
            return [
                f"{samples} are few for {k} components, so {self.diagnosis.imprecise} of them "
                "partly fit noise. Use more samples or fewer components."
            ]
        return []

    @property
    def notes(self) -> list[str]:
        return self.data_notes if self.converged else [self.convergence_note, *self.data_notes]


class Solve(Protocol):
    """`solve` with its settings fixed."""

    def __call__(
        self,
        white: Blocks,
        rng: np.random.Generator,
        *,
        shuffled: bool = False,
        polish: bool = True,
    ) -> Solution: ...


@serial_blas
def solve(
    white: Blocks,
    rng: np.random.Generator,
    *,
    shuffled: bool = False,
    in_order: Pick | None = None,
    near: Array | None = None,
    solver: Solver = "lbfgs",
    contrast: Contrast = logcosh,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    polish: bool = True,
    progress: Progress = silent,
) -> Solution:
    """Rotate `white`. Steps on subsets count as iterations.

    `shuffled` says that its rows are in random order already, which spares a copy. If they were
    not always, `in_order` picks from them as they came. `near` is a rotation to start from, in
    place of a random one. `polish` is as in `Method`.
    """
    progress(STAGE, 0.0)
    method = Method(solver, contrast, tolerance, polish=polish)

    def assessed(optimum: Optimum, its_contrast: Contrast = contrast) -> AssessedOptimum:
        redundancy = rows_per_sample(in_order or white.pick, optimum.point.axes, its_contrast, rng)
        return AssessedOptimum(optimum, assess(optimum, contrast, white.rows, redundancy))

    if near is None:
        start = find_start(white, rng, method, max_iterations, shuffled=shuffled, progress=progress)
    else:
        start = start_at(near, white, rng, method)
    first_limit = max(
        int(_FIRST_DESCENT_SHARE * max_iterations), min(max_iterations, _MIN_STEPS_TO_DIAGNOSE)
    )
    found = assessed(descend(white, rng, method, start, first_limit))

    retried = leave_spurious_optimum(white, rng, method, found, max_iterations)
    if retried is not None:
        found = assessed(retried)
    refitted = separate_with_fitted_contrasts(white, rng, method, found, max_iterations)
    if refitted is not None:
        found = assessed(refitted.optimum, refitted.contrast)
        found.reliability.significance[refitted.fitted] = np.inf  # Log cosh is no judge of these.
    elif not found.optimum.converged and found.optimum.iterations < max_iterations:
        start = Start(found.optimum.point.axes, found.optimum.iterations)
        found = assessed(descend(white, rng, method, start, max_iterations))

    optimum, reliability = found
    diagnosis = _diagnose(white, found)
    order = (-optimum.non_gaussianity).argsort(kind="stable")
    progress(STAGE, 1.0)
    return Solution(
        rotation=optimum.point.axes[order],
        non_gaussianity=optimum.non_gaussianity[order],
        error=reliability.error[order],
        is_clear=reliability.is_clear()[order],
        iterations=optimum.iterations,
        residual=optimum.point.residual,
        converged=optimum.converged and not diagnosis.mixed,
        diagnosis=diagnosis,
    )


def _diagnose(white: Blocks, found: AssessedOptimum) -> Diagnosis:
    optimum, reliability = found
    if not optimum.converged and optimum.iterations < _MIN_STEPS_TO_DIAGNOSE:
        return Diagnosis()
    group = reliability.gaussian_group()
    if group.size:
        samples = float(np.median(reliability.samples[group]))
        scarce = samples < AMPLE_SAMPLES * len(group)
        axes = optimum.point.axes[group]
        if scarce and abs(joint_kurtosis(white, axes, samples)) > CLEAR_JOINT_KURTOSIS:
            return Diagnosis(mixed=len(group), samples=samples)
        return Diagnosis(gaussian=len(group), samples=samples)
    imprecise = reliability.error > _MAX_ERROR
    if not imprecise.any():
        return Diagnosis()
    samples = np.median(reliability.samples[imprecise])
    return Diagnosis(imprecise=int(imprecise.sum()), samples=samples)
