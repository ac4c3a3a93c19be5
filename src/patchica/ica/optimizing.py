"""From white data to a rotation at which one contrast's objective is highest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.common.settings import Solver
from patchica.ica import steps
from patchica.ica.contrasts import Contrast, logcosh, non_gaussianity
from patchica.ica.geometry import Point, measure
from patchica.ica.half_turns import BY_LOG_COSH, Judge, unmix_pair
from patchica.ica.pairs import Pairs, describe_pairs

TOLERANCE = 1e-3
MAX_ITERATIONS = 1000
STAGE = "Learning components"

_START_STEPS = 10
_SUBSET_ROWS_PER_COMPONENT = 70
_MIN_ROWS = 4000

# Where Python costs more than a pass does, the method with the fewest steps is the quickest.
_TINY_PASS = 1e6  # rows × components²
_TINY_STEPS = 30

# Steps past the tolerance make all seeds agree to several digits, and so in their order. They are
# taken where a pass takes milliseconds, and elsewhere for as long as each halves the gradient.
_CHEAP_PASS = 3e8  # rows × components²
_POLISH_STEPS = 20
_POLISHED = 1e-5

# The momentum steps first explore, and then settle: rows per component in a batch, and the rate.
_BATCH_ROWS, _RATES = (90, 200), (0.9, 0.1)
# Components that are still nearly Gaussian after the start are slow to part, and get more steps.
_MOMENTUM_STEPS, _CLEAR_STABILITY, _MOST_STRETCH = 70, 0.08, 2.5


@dataclass(frozen=True)
class Method:
    solver: Solver = "lbfgs"
    contrast: Contrast = logcosh
    tolerance: float = TOLERANCE
    judge: Judge = BY_LOG_COSH


@dataclass(frozen=True)
class Start:
    rotation: Array
    iterations: int  # spent so far, counting steps on subsets
    curvature: Array | None = None
    by_fixed_point: bool = False  # whether that iteration goes first


@dataclass(frozen=True)
class Optimum:
    """Where a descent ended, whether or not it converged."""

    point: Point
    scores: Array  # (k,), each component's non-Gaussianity by log cosh
    pairs: Pairs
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
        return Start(rotation, 0, by_fixed_point=True)
    start = _best_of_both_signs(white, rotation, method, min(_START_STEPS, limit // 8), rng)
    if method.solver != "lbfgs":
        return start
    rotation, curvature, done = start.rotation, None, 0
    schedule = _schedule(white, rotation, method.contrast, limit // 2, rng)
    batches = ((white.pick(rows, rng), rate) for rows, rate in schedule)
    for done, state in enumerate(steps.momentum(batches, rotation, method.contrast), 1):
        rotation, curvature = state
        progress(STAGE, 0.1 + 0.7 * done / len(schedule))
    # Near independent sources, the fixed-point iteration is Newton's method.
    return Start(rotation, start.iterations + done, curvature, by_fixed_point=done < len(schedule))


def descend(
    white: Blocks, rng: np.random.Generator, method: Method, start: Start, limit: int
) -> Optimum:
    """Steps on all rows, until they converge or the iterations, with the start's, reach `limit`."""
    lbfgs = partial(steps.lbfgs, curvature=start.curvature)
    methods: dict[Solver, Callable[[Blocks, Array, Contrast], Iterator[Point]]] = {
        "lbfgs": _fixed_point_first if start.by_fixed_point else lbfgs,
        "fastica": steps.fixed_point,
        "hebbian": steps.hebbian,
    }
    rotation, iterations = start.rotation, start.iterations
    cheap = _pass_cost(white) <= _CHEAP_PASS
    while True:
        iterates = methods[method.solver](white, rotation, method.contrast)
        point, taken = converge(iterates, method.tolerance, limit - iterations)
        point, polished = _polish(iterates, point, limit - iterations - taken, cheap)
        iterations += taken + polished
        subset = _subset(white, rng)
        pairs = describe_pairs(subset, point.rotation, method.contrast)
        escape = unmix_pair(subset, point.rotation, pairs, method.judge)
        if escape is None or iterations >= limit:
            scores = non_gaussianity(white, point.rotation)
            converged = point.free_residual < method.tolerance and escape is None
            return Optimum(point, scores, pairs, iterations, converged)
        rotation, iterations = escape, iterations + 1


def converge(iterates: Iterator[Point], tolerance: float, most: int) -> tuple[Point, int]:
    """Step until the tolerance is met, but at `most` so often."""
    point, taken = next(iterates), 0
    while taken < most and point.free_residual >= tolerance:
        point, taken = next(iterates), taken + 1
    return point, taken


def _polish(iterates: Iterator[Point], point: Point, most: int, cheap: bool) -> tuple[Point, int]:
    """The point with the least gradient on the way, as a step may raise it."""
    best, taken = point, 0
    while taken < min(most, _POLISH_STEPS) and best.free_residual >= _POLISHED:
        previous, point, taken = point, next(iterates), taken + 1
        best = min(best, point, key=lambda each: each.free_residual)
        if not cheap and point.free_residual > previous.free_residual / 2:
            break
    return best, taken


def _pass_cost(white: Blocks) -> int:
    return white.rows * white.columns**2


def _subset(white: Blocks, rng: np.random.Generator) -> Blocks:
    return white.pick(max(_MIN_ROWS, _SUBSET_ROWS_PER_COMPONENT * white.columns), rng)


def _best_of_both_signs(
    white: Blocks, random: Array, method: Method, length: int, rng: np.random.Generator
) -> Start:
    """The better of two short runs: all components taken for super-Gaussian, and all for sub-.

    From a random rotation every component is nearly Gaussian, so its sign would be chance. On
    patches of fixed norm that leads to a false optimum with many sub-Gaussian components.
    """
    k = white.columns
    training, judging = _subset(white, rng), _subset(white, rng)
    run = steps.hebbian if method.solver == "hebbian" else steps.lbfgs
    candidates, iterations = [], 0
    for signs in (np.ones(k), -np.ones(k)):
        for taken, point in enumerate(run(training, random, method.contrast, fixed_signs=signs)):
            if taken == length or point.residual(signs) < TOLERANCE:
                break
        candidates.append(point.rotation)
        iterations += taken
    return Start(max(candidates, key=lambda w: non_gaussianity(judging, w).sum()), iterations)


def _fixed_point_first(white: Blocks, rotation: Array, contrast: Contrast) -> Iterator[Point]:
    """The fixed-point iteration needs few steps, but on some data it never settles."""
    for point in islice(steps.fixed_point(white, rotation, contrast), _TINY_STEPS):
        yield point
    yield from steps.lbfgs(white, point.rotation, contrast)


def _schedule(
    white: Blocks, rotation: Array, contrast: Contrast, most: int, rng: np.random.Generator
) -> list[tuple[int, float]]:
    """The momentum steps' rows and rates; none where a batch would be much of the data."""
    first, last = (max(_MIN_ROWS, rows * white.columns) for rows in _BATCH_ROWS)
    if 3 * first > white.rows:
        return []
    stability = np.median(np.abs(measure(_subset(white, rng), rotation, contrast).stability))
    stretch = np.clip(_CLEAR_STABILITY / (stability + 1e-9), 1, _MOST_STRETCH**0.5) ** 2
    settled = np.linspace(0, 1, min(int(stretch * _MOMENTUM_STEPS), most)) ** 2
    rows, rates = first * (last / first) ** settled, np.interp(settled, (0, 1), _RATES)
    return [(int(n), rate) for n, rate in zip(rows, rates, strict=True)]
