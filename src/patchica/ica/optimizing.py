"""From white data to a rotation at which one contrast's objective is highest.

`find_start` takes cheap steps on subsets of the rows, and `descend` finishes on all of them. The
momentum steps' schedule was tuned on image patches; which images is not on record, nor is the data
behind the other values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.common.settings import Solver
from patchica.ica import steps
from patchica.ica.contrasts import Contrast, logcosh, non_gaussianity
from patchica.ica.geometry import Point, measure
from patchica.ica.pairs import PairStatistics, describe_pairs
from patchica.ica.saddles import LOG_COSH_SCORE, SaddleScore, escape_saddle

TOLERANCE = 1e-3  # Near it, the objective on fresh image patches stops improving.
MAX_ITERATIONS = 1000  # Most fits need far fewer, even with their steps on subsets.
STAGE = "Learning components"

_MIN_SUBSET_ROWS = 4000  # On fewer, a pass costs mostly Python's overhead.
_SUBSET_ROWS_PER_COMPONENT = 70

# The two runs that choose the signs are this long, but take at most this share of the limit each.
_START_STEPS = 10
_START_SHARE = 1 / 8

# Where Python costs more than a pass does, the method with the fewest steps is the quickest.
_TINY_PASS = 1e6  # rows × components²
_FIXED_POINT_STEPS = 30  # If that has not settled by then, L-BFGS takes over.

# Steps past the tolerance make all seeds agree to several digits, and so in their order. They are
# taken where a pass takes milliseconds, and elsewhere for as long as each halves the gradient.
_CHEAP_PASS = 3e8  # rows × components²
_POLISH_STEPS = 20
_POLISH_TOLERANCE = 1e-5

# The momentum steps first explore, on small batches at a high rate, and then settle.
_FIRST_BATCH_ROWS_PER_COMPONENT, _LAST_BATCH_ROWS_PER_COMPONENT = 90, 200
_FIRST_RATE, _LAST_RATE = 0.9, 0.1
_MIN_BATCHES = 3  # With less data than so many first batches, all rows are about as cheap.
_MOMENTUM_STEPS = 70
# Components whose stability is under this after the start are slow to part. They get more steps,
# with the square of the shortfall and up to the factor below.
_CLEAR_STABILITY = 0.08
_MAX_STEPS_FACTOR = 2.5
_MIN_STABILITY = 1e-9  # keeps the shortfall finite

# The share of the work that counts as done before and during the momentum steps.
_PROGRESS_OF_START, _PROGRESS_OF_MOMENTUM = 0.1, 0.7


@dataclass(frozen=True)
class Method:
    solver: Solver = "lbfgs"
    contrast: Contrast = logcosh
    tolerance: float = TOLERANCE
    saddle_score: SaddleScore = LOG_COSH_SCORE


@dataclass(frozen=True)
class Start:
    rotation: Array
    iterations: int  # spent so far, counting steps on subsets
    curvature: Array | None = None  # of each pair, if the momentum steps measured it
    fixed_point_first: bool = False  # whether that iteration goes before L-BFGS


@dataclass(frozen=True)
class Optimum:
    """Where a descent ended, whether or not it converged."""

    point: Point
    non_gaussianity: Array  # (k,), by log cosh, whatever the contrast
    pairs: PairStatistics
    iterations: int
    converged: bool


def random_rotation(k: int, rng: np.random.Generator) -> Array:
    return np.linalg.qr(rng.standard_normal((k, k))).Q


def find_start(
    white: Blocks, rng: np.random.Generator, method: Method, limit: int, progress: Progress = silent
) -> Start:
    """Cheap steps on subsets of `white`, whose rows are in random order."""
    rotation = random_rotation(white.columns, rng)
    if _pass_cost(white) <= _TINY_PASS and method.solver != "hebbian":
        return Start(rotation, 0, fixed_point_first=True)
    length = min(_START_STEPS, int(_START_SHARE * limit))
    start = _best_of_both_signs(white, rotation, method, length, rng)
    if method.solver != "lbfgs":
        return start
    schedule = _schedule(white, start.rotation, method.contrast, limit // 2, rng)
    batches = ((white.pick(rows, rng), rate) for rows, rate in schedule)
    rotation = start.rotation
    curvature = None
    taken = 0
    for state in steps.momentum(batches, rotation, method.contrast):
        rotation, curvature = state
        taken += 1
        progress(STAGE, _PROGRESS_OF_START + _PROGRESS_OF_MOMENTUM * taken / len(schedule))
    # The steps end early near independent sources, where the fixed-point iteration is Newton's.
    ended_early = taken < len(schedule)
    return Start(rotation, start.iterations + taken, curvature, fixed_point_first=ended_early)


def descend(
    white: Blocks, rng: np.random.Generator, method: Method, start: Start, limit: int
) -> Optimum:
    """Steps on all rows, until they converge or the iterations, with the start's, reach `limit`."""
    rotation, iterations = start.rotation, start.iterations
    cheap = _pass_cost(white) <= _CHEAP_PASS
    while True:
        iterates = _iterates(white, rotation, method, start)
        point, taken = converge(iterates, method.tolerance, limit - iterations)
        point, polished = _polish(iterates, point, limit - iterations - taken, cheap)
        iterations += taken + polished
        subset = _subset(white, rng)
        pairs = describe_pairs(subset, point.rotation, method.contrast)
        escape = escape_saddle(subset, point.rotation, pairs, method.saddle_score)
        if escape is None or iterations >= limit:
            scores = non_gaussianity(white, point.rotation)
            converged = point.own_residual < method.tolerance and escape is None
            return Optimum(point, scores, pairs, iterations, converged)
        rotation = escape
        iterations += 1


def _iterates(white: Blocks, rotation: Array, method: Method, start: Start) -> Iterator[Point]:
    if method.solver == "fastica":
        return steps.fixed_point(white, rotation, method.contrast)
    if method.solver == "hebbian":
        return steps.hebbian(white, rotation, method.contrast)
    if start.fixed_point_first:
        return _fixed_point_first(white, rotation, method.contrast)
    return steps.lbfgs(white, rotation, method.contrast, start.curvature)


def converge(iterates: Iterator[Point], tolerance: float, most: int) -> tuple[Point, int]:
    """Step until the tolerance is met, at `most` so often. Returns the point and the count."""
    point = next(iterates)
    taken = 0
    while taken < most and point.own_residual >= tolerance:
        point = next(iterates)
        taken += 1
    return point, taken


def _polish(iterates: Iterator[Point], point: Point, most: int, cheap: bool) -> tuple[Point, int]:
    """Like `converge`, but for the point with the least residual, as a step may raise it."""
    best = point
    taken = 0
    while taken < min(most, _POLISH_STEPS) and best.own_residual >= _POLISH_TOLERANCE:
        previous = point
        point = next(iterates)
        taken += 1
        if point.own_residual < best.own_residual:
            best = point
        if not cheap and point.own_residual > previous.own_residual / 2:
            break
    return best, taken


def _pass_cost(white: Blocks) -> int:
    return white.rows * white.columns**2


def _subset(white: Blocks, rng: np.random.Generator) -> Blocks:
    return white.pick(max(_MIN_SUBSET_ROWS, _SUBSET_ROWS_PER_COMPONENT * white.columns), rng)


def _best_of_both_signs(
    white: Blocks, rotation: Array, method: Method, length: int, rng: np.random.Generator
) -> Start:
    """The better of two short runs: all components taken for super-Gaussian, and all for sub-.

    From a random rotation every component is nearly Gaussian, so its sign would be chance. On
    patches of fixed norm that leads to a false optimum with many sub-Gaussian components.
    """
    k = white.columns
    training, held_out = _subset(white, rng), _subset(white, rng)
    run = steps.hebbian if method.solver == "hebbian" else steps.lbfgs
    candidates = []
    iterations = 0
    for signs in (np.ones(k), -np.ones(k)):
        for taken, point in enumerate(run(training, rotation, method.contrast, fixed_signs=signs)):
            if taken == length or point.residual(signs) < TOLERANCE:
                break
        candidates.append(point.rotation)
        iterations += taken
    best = max(candidates, key=lambda candidate: non_gaussianity(held_out, candidate).sum())
    return Start(best, iterations)


def _fixed_point_first(white: Blocks, rotation: Array, contrast: Contrast) -> Iterator[Point]:
    """The fixed-point iteration needs few steps, but on some data it never settles."""
    for point in islice(steps.fixed_point(white, rotation, contrast), _FIXED_POINT_STEPS):
        yield point
    yield from steps.lbfgs(white, point.rotation, contrast)


def _schedule(
    white: Blocks, rotation: Array, contrast: Contrast, most: int, rng: np.random.Generator
) -> list[tuple[int, float]]:
    """The momentum steps' rows and rates; none where a batch would be much of the data."""
    first = max(_MIN_SUBSET_ROWS, _FIRST_BATCH_ROWS_PER_COMPONENT * white.columns)
    last = max(_MIN_SUBSET_ROWS, _LAST_BATCH_ROWS_PER_COMPONENT * white.columns)
    if _MIN_BATCHES * first > white.rows:
        return []
    stability = np.median(np.abs(measure(_subset(white, rng), rotation, contrast).stability))
    shortfall = _CLEAR_STABILITY / (stability + _MIN_STABILITY)
    steps_factor = np.clip(shortfall, 1, _MAX_STEPS_FACTOR**0.5) ** 2
    count = min(int(steps_factor * _MOMENTUM_STEPS), most)
    settled = np.linspace(0, 1, count) ** 2  # The square leaves most of the steps to exploring.
    batch_rows = first * (last / first) ** settled
    rates = np.interp(settled, (0, 1), (_FIRST_RATE, _LAST_RATE))
    return [(int(rows), rate) for rows, rate in zip(batch_rows, rates, strict=True)]
