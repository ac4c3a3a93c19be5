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
from patchica.ica.evidence import NOT_GAUSSIAN, Evidence, joint_kurtosis, weigh
from patchica.ica.optimizing import (
    MAX_ITERATIONS,
    STAGE,
    TOLERANCE,
    Method,
    Optimum,
    Start,
    descend,
    find_start,
)
from patchica.ica.pairs import rows_per_sample
from patchica.ica.second_look import AMPLE_SAMPLES, leave_chance_optimum, separate_unseen

FLOAT32_REACH = 1e-5  # a smaller tolerance needs passes in float64

# A contrast that is blind to some sources may never converge, so some steps are kept for another.
_FIRST_SHARE = 0.6
# With fewer steps than this, components that look Gaussian may just not be separated yet.
_FAIR_TRIAL = 200
_MOST_ERROR = 0.07  # of a component's variance, which leaves a correlation of 0.96 with its source


@dataclass(frozen=True)
class Doubts:
    """How many of the components cannot be trusted, by cause. At most one count is above zero."""

    gaussian: int = 0  # cannot be told from Gaussian noise
    mixed: int = 0  # look so one by one, but not together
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
    residual: float
    converged: bool
    doubts: Doubts

    @classmethod
    def empty(cls, iterations: int) -> "Solution":
        """For data with no components left to separate."""
        none = np.zeros(0)
        return cls(np.eye(0), none, none, none.astype(bool), iterations, 0.0, True, Doubts())

    @property
    def convergence_note(self) -> str:
        start = f"ICA did not converge in {self.iterations} iterations:"
        if not self.doubts.mixed:
            return f"{start} the gradient is still {self.residual:.1e}."
        return (
            f"{start} {self.doubts.mixed} of the {len(self.rotation)} components are still "
            f"mixtures, which {self.doubts.samples:,.0f} independent samples are too few to "
            "separate. Use more samples or fewer components."
        )

    @property
    def data_notes(self) -> list[str]:
        """What the data cannot give, however long the solver runs."""
        k, samples = len(self.rotation), f"{self.doubts.samples:,.0f} independent samples"
        if self.doubts.gaussian:
            return [
                f"{self.doubts.gaussian} of the {k} components cannot be told from Gaussian noise "
                f"with {samples}, and ICA cannot separate Gaussian sources. Their directions are "
                "arbitrary."
            ]
        if self.doubts.imprecise:
            return [
                f"{samples} are few for {k} components, so {self.doubts.imprecise} of them partly "
                "fit noise. Use more samples or fewer components."
            ]
        return []

    @property
    def notes(self) -> list[str]:
        return self.data_notes if self.converged else [self.convergence_note, *self.data_notes]


class Solve(Protocol):
    """`solve` with its settings fixed."""

    def __call__(
        self, white: Blocks, rng: np.random.Generator, *, shuffled: bool = False
    ) -> Solution: ...


@serial_blas
def solve(
    white: Blocks,
    rng: np.random.Generator,
    *,
    shuffled: bool = False,
    solver: Solver = "lbfgs",
    contrast: Contrast = logcosh,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    progress: Progress = silent,
) -> Solution:
    """Rotate `white`. Steps on subsets count as iterations.

    `shuffled` says that its rows are in random order already, which spares a copy.
    """
    progress(STAGE, 0.0)
    in_order, white = white, white if shuffled else white.shuffled(rng)
    method = Method(solver, contrast, tolerance)

    def evidence_for(optimum: Optimum) -> Evidence:
        spans = rows_per_sample(in_order, optimum.point.rotation, method.contrast, rng)
        return weigh(optimum, contrast, white.rows, spans)

    start = find_start(white, rng, method, max_iterations, progress)
    first_limit = max(int(_FIRST_SHARE * max_iterations), min(max_iterations, _FAIR_TRIAL))
    optimum = descend(white, rng, method, start, first_limit)
    evidence = evidence_for(optimum)

    retried = leave_chance_optimum(white, rng, method, (optimum, evidence), max_iterations)
    if retried is not optimum:
        optimum, evidence = retried, evidence_for(retried)
    if unseen := separate_unseen(white, rng, method, (optimum, evidence), max_iterations):
        optimum, method, seen = unseen
        evidence = evidence_for(optimum)
        evidence.significance[seen] = np.inf  # Log cosh is no judge of these.
    elif not optimum.converged and optimum.iterations < max_iterations:
        start = Start(optimum.point.rotation, optimum.iterations)
        optimum = descend(white, rng, method, start, max_iterations)
        evidence = evidence_for(optimum)

    doubts, order = _doubts(white, optimum, evidence), np.argsort(-optimum.scores, kind="stable")
    progress(STAGE, 1.0)
    return Solution(
        rotation=optimum.point.rotation[order],
        non_gaussianity=optimum.scores[order],
        error=evidence.error[order],
        is_clear=evidence.is_clear()[order],
        iterations=optimum.iterations,
        residual=optimum.point.free_residual,
        converged=optimum.converged and not doubts.mixed,
        doubts=doubts,
    )


def _doubts(white: Blocks, optimum: Optimum, evidence: Evidence) -> Doubts:
    if not optimum.converged and optimum.iterations < _FAIR_TRIAL:
        return Doubts()
    group = evidence.gaussian()
    if group.size:
        samples = float(np.median(evidence.samples[group]))
        scarce = samples < AMPLE_SAMPLES * len(group)
        axes = optimum.point.rotation[group]
        if scarce and abs(joint_kurtosis(white, axes, samples)) > NOT_GAUSSIAN:
            return Doubts(mixed=len(group), samples=samples)
        return Doubts(gaussian=len(group), samples=samples)
    imprecise = evidence.error > _MOST_ERROR
    if not imprecise.any():
        return Doubts()
    return Doubts(imprecise=int(imprecise.sum()), samples=np.median(evidence.samples[imprecise]))
