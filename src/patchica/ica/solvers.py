"""From white data to the rotation that makes its components least Gaussian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.common.settings import Solver
from patchica.common.threads import serial_blas
from patchica.ica import steps
from patchica.ica.contrasts import GAUSSIAN_LOG_COSH_SPREAD, Contrast, logcosh, non_gaussianity
from patchica.ica.geometry import Point, measure, pair_curvature

TOLERANCE = 1e-3
MAX_ITERATIONS = 1000
FLOAT32_REACH = 1e-5  # a smaller tolerance needs passes in float64

_STAGE = "Learning components"
_START_STEPS = 10
_SUBSET_ROWS_PER_COMPONENT = 70
_SUSPECT_PAIRS = 8
_MIN_ROWS = 4000

# Where Python costs more than a pass does, the method with the fewest steps is the quickest.
_TINY_PASS = 1e6  # rows × components²
_TINY_STEPS = 30

# Where a pass takes milliseconds, steps past the tolerance make all seeds agree to several digits.
_CHEAP_PASS = 3e8  # rows × components²
_POLISH_STEPS = 20
_POLISHED = 1e-5

# The momentum steps first explore, and then settle: rows per component in a batch, and the rate.
_BATCH_ROWS, _RATES = (90, 200), (0.9, 0.1)
# Components that are still nearly Gaussian after the start are slow to part, and get more steps.
_MOMENTUM_STEPS, _CLEAR_STABILITY, _MOST_STRETCH = 70, 0.08, 2.5

# With fewer steps than this, components that look Gaussian may just not be separated yet.
_FAIR_TRIAL = 200


@dataclass(frozen=True)
class Solution:
    """A rotation of white data, with the least Gaussian component first."""

    rotation: Array  # (k, k)
    non_gaussianity: Array  # (k,)
    iterations: int
    residual: float
    converged: bool
    gaussian: int  # how many components can't be told from Gaussian noise, if two or more

    @property
    def convergence_note(self) -> str:
        return (
            f"ICA did not converge in {self.iterations} iterations: "
            f"the gradient is still {self.residual:.1e}."
        )

    @property
    def gaussian_note(self) -> str:
        return (
            f"{self.gaussian} of the {len(self.rotation)} components cannot be told from Gaussian "
            "noise with this many samples, and ICA cannot separate Gaussian sources. Their "
            "directions are arbitrary."
        )


Solve = Callable[[Blocks, np.random.Generator], Solution]
"""`solve` with its settings fixed."""


@serial_blas
def solve(
    white: Blocks,
    rng: np.random.Generator,
    *,
    solver: Solver = "lbfgs",
    contrast: Contrast = logcosh,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    progress: Progress = silent,
) -> Solution:
    """Rotate `white`, whose rows are in random order. Steps on subsets count as iterations."""
    progress(_STAGE, 0.0)
    cost = white.rows * white.columns**2
    rotation = np.linalg.qr(rng.standard_normal((white.columns,) * 2)).Q
    iterations, curvature = 0, None
    tiny = cost <= _TINY_PASS and solver != "hebbian"
    if not tiny:
        start_steps = min(_START_STEPS, max_iterations // 8)
        rotation, iterations = _start(white, rotation, solver, contrast, start_steps, rng)
    if solver == "lbfgs" and not tiny:
        batches = _batches(white, rotation, contrast, max_iterations // 2, rng)
        for done, state in enumerate(steps.momentum(batches, rotation, contrast), 1):
            rotation, curvature = state
            progress(_STAGE, 0.1 + 0.7 * done / len(batches))
        iterations += len(batches)

    polish = _POLISH_STEPS if cost <= _CHEAP_PASS else 0
    methods: dict[Solver, Callable[[Blocks, Array, Contrast], Iterator[Point]]] = {
        "lbfgs": _fixed_point_first if tiny else partial(steps.lbfgs, curvature=curvature),
        "fastica": steps.fixed_point,
        "hebbian": steps.hebbian,
    }
    while True:
        iterates = methods[solver](white, rotation, contrast)
        point, taken = _converge(iterates, tolerance, max_iterations - iterations, polish)
        iterations += taken
        scores = non_gaussianity(white, point.rotation)
        escape = _unmix_pair(white, point, contrast, scores, rng)
        if escape is None or iterations == max_iterations:
            break
        rotation, iterations = escape, iterations + 1
    residual = point.residual(point.signs)
    converged = residual < tolerance and escape is None

    order = np.argsort(-scores, kind="stable")
    gaussian = _count_gaussian(scores, white.rows) if converged or iterations >= _FAIR_TRIAL else 0
    progress(_STAGE, 1.0)
    return Solution(point.rotation[order], scores[order], iterations, residual, converged, gaussian)


def _subset(white: Blocks, rng: np.random.Generator) -> Blocks:
    return white.pick(max(_MIN_ROWS, _SUBSET_ROWS_PER_COMPONENT * white.columns), rng)


def _start(
    white: Blocks,
    random: Array,
    solver: Solver,
    contrast: Contrast,
    length: int,
    rng: np.random.Generator,
) -> tuple[Array, int]:
    """The better of two short runs: all components taken for super-Gaussian, and all for sub-.

    From a random rotation every component is nearly Gaussian, so its sign would be chance. On
    patches of fixed norm that leads to a false optimum with many sub-Gaussian components.
    """
    k = white.columns
    training, judging = _subset(white, rng), _subset(white, rng)
    method = steps.hebbian if solver == "hebbian" else steps.lbfgs
    candidates, iterations = [], 0
    for signs in (np.ones(k), -np.ones(k)):
        for taken, point in enumerate(method(training, random, contrast, fixed_signs=signs)):
            if taken == length or point.residual(signs) < TOLERANCE:
                break
        candidates.append(point.rotation)
        iterations += taken
    return max(candidates, key=lambda w: non_gaussianity(judging, w).sum()), iterations


def _fixed_point_first(white: Blocks, rotation: Array, contrast: Contrast) -> Iterator[Point]:
    """The fixed-point iteration needs few steps, but on some data it never settles."""
    for point in islice(steps.fixed_point(white, rotation, contrast), _TINY_STEPS):
        yield point
    yield from steps.lbfgs(white, point.rotation, contrast)


def _batches(
    white: Blocks, rotation: Array, contrast: Contrast, most: int, rng: np.random.Generator
) -> list[tuple[Blocks, float]]:
    """The momentum steps' rows and rates; none where a batch would be much of the data."""
    first, last = (max(_MIN_ROWS, rows * white.columns) for rows in _BATCH_ROWS)
    if 3 * first > white.rows:
        return []
    stability = np.median(np.abs(measure(_subset(white, rng), rotation, contrast).stability))
    stretch = np.clip(_CLEAR_STABILITY / (stability + 1e-9), 1, _MOST_STRETCH**0.5) ** 2
    settled = np.linspace(0, 1, min(int(stretch * _MOMENTUM_STEPS), most)) ** 2
    rows, rates = first * (last / first) ** settled, np.interp(settled, (0, 1), _RATES)
    return [(white.pick(int(n), rng), rate) for n, rate in zip(rows, rates, strict=True)]


def _converge(
    iterates: Iterator[Point], tolerance: float, most: int, polish: int = 0
) -> tuple[Point, int]:
    """Step until the tolerance is met and `polish` times more, but at `most` so often in all."""
    point, taken = next(iterates), 0
    while taken < most:
        residual = point.residual(point.signs)
        if residual < tolerance:
            if not polish or residual < _POLISHED:
                break
            polish -= 1
        point, taken = next(iterates), taken + 1
    return point, taken


def _unmix_pair(
    white: Blocks, point: Point, contrast: Contrast, scores: Array, rng: np.random.Generator
) -> Array | None:
    """A clearly better rotation, if two sources are still evenly mixed.

    The gradient is zero there too: two alike make a saddle, and a sub- with a super-Gaussian one
    can cancel into a shallow optimum. Both are among the flattest pairs, and 45° off.
    """
    subset, pairs = _subset(white, rng), np.argwhere(np.tri(white.columns, k=-1))
    if not len(pairs):
        return None
    if len(pairs) > _SUSPECT_PAIRS:
        curvature = pair_curvature(subset, point, contrast)[tuple(pairs.T)]
        pairs = pairs[np.argsort(curvature)[:_SUSPECT_PAIRS]]
    unmixed = np.sqrt(0.5) * np.array([[1, 1], [-1, 1]]) @ point.rotation[pairs]
    before = scores[pairs].sum(1)
    after = non_gaussianity(subset, unmixed.reshape(-1, white.columns)).reshape(-1, 2).sum(1)
    gain = after - 1.2 * before - 4 * GAUSSIAN_LOG_COSH_SPREAD / np.sqrt(subset.rows)
    if gain.max() <= 0:
        return None
    rotation = point.rotation.copy()
    rotation[pairs[gain.argmax()]] = unmixed[gain.argmax()]
    return rotation


def _count_gaussian(scores: Array, rows: int) -> int:
    """The largest m ≥ 2 for which m components score no more than chance gives in m dimensions.

    The solver seeks out the least Gaussian directions of a Gaussian sample too, and in m dimensions
    finds some that are about 1.3√m standard errors out. The bounds lie above what it finds in
    simulations with 2 to 143 dimensions.
    """
    standard_errors = np.sort(scores) * np.sqrt(rows) / GAUSSIAN_LOG_COSH_SPREAD
    count, squares = 0, 0.0
    for m, errors in enumerate(standard_errors.tolist(), 1):
        squares += errors**2
        if (squares / m) ** 0.5 < 1.2 + 1.5 * m**0.5 and errors < 3 + 2.5 * m**0.5:
            count = m
    return count if count >= 2 else 0
