"""From white data to a rotation at which one contrast's objective is highest.

`explore` takes cheap steps on batches of the rows, and `finish` goes on with all of them. Both take
any objective. `descend` is ICA's own finish, from a start that `starts` finds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.settings import Solver
from patchica.ica import steps
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH, Contrast, logcosh, mean_log_cosh
from patchica.ica.geometry import RotationPoint
from patchica.ica.objectives import Independence, Objective, SomePoint
from patchica.ica.pairs import PairStatistics, describe_pairs
from patchica.ica.saddles import LOG_COSH_SCORE, SaddleScore, escape_saddle

TOLERANCE = 1e-3  # Near it, the objective on fresh image patches stops improving.
MAX_ITERATIONS = 1000  # Most fits need far fewer, even with their steps on subsets.
STAGE = "Learning components"

MIN_SAMPLE_ROWS = 4000  # On fewer, a pass costs mostly Python's overhead.
_SAMPLE_ROWS_PER_COMPONENT = 70

_FIXED_POINT_STEPS = 30  # If that has not settled by then, L-BFGS takes over.

# Steps past the tolerance make all seeds agree to several digits, and so in their order.
_POLISH_TOLERANCE = 1e-5
_QUICK_FALL = 4  # They are taken for as long as each cuts the gradient by this factor,
_SPARE_STEPS, _SPARE_WORK = 20, 3e8  # and then at most so many, of so many rows × components².

Schedule = list[tuple[int, float]]
"""For each momentum step, the rows of its batch and its rate."""


class Pace(NamedTuple):
    """Momentum steps first explore, on small batches at a high rate, and then settle."""

    first_rows: int  # of a batch, for each component
    last_rows: int
    first_rate: float
    last_rate: float

    def schedule(self, count: int, components: int) -> Schedule:
        first, last = (
            max(MIN_SAMPLE_ROWS, rows * components) for rows in (self.first_rows, self.last_rows)
        )
        settled = np.linspace(0, 1, count) ** 2  # The square leaves most of the steps to exploring.
        sizes = first * (last / first) ** settled
        rates = np.interp(settled, (0, 1), (self.first_rate, self.last_rate))
        return [(int(rows), rate) for rows, rate in zip(sizes, rates, strict=True)]


@dataclass(frozen=True)
class Method:
    solver: Solver = "lbfgs"
    contrast: Contrast = logcosh
    tolerance: float = TOLERANCE
    saddle_score: SaddleScore = LOG_COSH_SCORE
    polish: bool = True  # whether to take slow steps past the tolerance, where they are cheap

    @property
    def objective(self) -> Independence:
        return Independence(self.contrast, rough=self.tolerance >= TOLERANCE)


@dataclass(frozen=True)
class Start:
    axes: Array
    iterations: int  # spent so far, counting steps on subsets
    curvature: Array | None = None  # of each pair, if it was measured on the way
    fixed_point_first: bool = False  # whether that iteration goes before L-BFGS


@dataclass(frozen=True)
class Optimum:
    """Where a descent ended, whether or not it converged."""

    point: RotationPoint
    non_gaussianity: Array  # (k,), by log cosh, whatever the contrast
    pairs: PairStatistics
    iterations: int
    converged: bool


def explore(
    white: Blocks,
    rng: np.random.Generator,
    objective: Objective[SomePoint],
    start: Start,
    schedule: Schedule,
    advance: Callable[[float], None],
) -> Start:
    """Momentum steps on batches of `white`. `advance` gets the share of them that is done."""
    batches = ((white.pick(rows, rng), rate) for rows, rate in schedule)
    reached = start
    for taken, (axes, curvature) in enumerate(steps.momentum(batches, start.axes, objective), 1):
        reached = Start(axes, start.iterations + taken, curvature)
        advance(taken / len(schedule))
    return reached


def descend(
    white: Blocks, rng: np.random.Generator, method: Method, start: Start, limit: int
) -> Optimum:
    """Steps on all rows, until they converge or the iterations, with the start's, reach `limit`."""
    rotation, iterations = start.axes, start.iterations
    spare = spare_steps(white) if method.polish else 0
    while True:
        iterates = _iterates(white, rotation, method, start)
        point, taken = finish(iterates, method.tolerance, limit - iterations, spare)
        iterations += taken
        sample = sample_of(white, rng)
        pairs = describe_pairs(sample, point.axes, method.contrast)
        escape = escape_saddle(sample, point.axes, pairs, method.saddle_score)
        if escape is None or iterations >= limit:
            means = mean_log_cosh(white, point.axes) if point.log_cosh is None else point.log_cosh
            converged = point.residual < method.tolerance and escape is None
            return Optimum(point, np.abs(means - GAUSSIAN_LOG_COSH), pairs, iterations, converged)
        rotation = escape
        iterations += 1


def _iterates(
    white: Blocks, rotation: Array, method: Method, start: Start
) -> Iterator[RotationPoint]:
    if method.solver == "fastica":
        return steps.fixed_point(white, rotation, method.objective)
    if method.solver == "hebbian":
        return steps.hebbian(white, rotation, method.objective)
    if start.fixed_point_first:
        return _fixed_point_first(white, rotation, method.objective)
    return steps.lbfgs(white, rotation, method.objective, start.curvature)


def finish(
    iterates: Iterator[SomePoint], tolerance: float, most: int, spare: int
) -> tuple[SomePoint, int]:
    """The stopping rule: meet the tolerance, and go on for as long as the gradient falls quickly.

    `spare` slow steps are allowed past it. Returns the best point since then, and the count.
    """
    best = point = next(iterates)
    taken, is_quick = 0, True
    while taken < most and best.residual >= min(tolerance, _POLISH_TOLERANCE):
        if best.residual < tolerance and not is_quick:
            if not spare:
                break
            spare -= 1
        previous, point = point, next(iterates)
        taken += 1
        is_quick = point.residual < previous.residual / _QUICK_FALL
        if best.residual >= tolerance or point.residual < best.residual:
            best = point
    return best, taken


def spare_steps(white: Blocks) -> int:
    return min(_SPARE_STEPS, int(_SPARE_WORK / (white.rows * white.columns**2)))


def converge(iterates: Iterator[SomePoint], tolerance: float, most: int) -> tuple[SomePoint, int]:
    """Step until the tolerance is met, at `most` so often. Returns the point and the count."""
    point = next(iterates)
    taken = 0
    while taken < most and point.residual >= tolerance:
        point = next(iterates)
        taken += 1
    return point, taken


def sample_of(white: Blocks, rng: np.random.Generator) -> Blocks:
    return white.sample(max(MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * white.columns), rng)


def _fixed_point_first(
    white: Blocks, rotation: Array, objective: Independence
) -> Iterator[RotationPoint]:
    """The fixed-point iteration needs few steps, but on some data it never settles."""
    for point in islice(steps.fixed_point(white, rotation, objective), _FIXED_POINT_STEPS):
        yield point
    yield from steps.lbfgs(white, point.axes, objective)
