"""From a random rotation to near an optimum, by cheap steps on samples of the rows.

The values were chosen on planted sources, and on patches of the nature, GB82 and CLIC photographs.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from patchica.blocks.base import Blocks
from patchica.blocks.rough import arithmetic_for
from patchica.common.arrays import TINY, Array
from patchica.common.progress import Progress, silent
from patchica.ica import steps
from patchica.ica.contrasts import FAINT_STRENGTH, noise_scale, non_gaussianity
from patchica.ica.geometry import RotationPoint, random_rotation
from patchica.ica.objectives import Independence, is_near_sources
from patchica.ica.optimizing import (
    MIN_SAMPLE_ROWS,
    STAGE,
    TOLERANCE,
    Method,
    Pace,
    Schedule,
    Start,
    converge,
    explore,
    sample_of,
)

_SHARE_OF_LIMIT = 1 / 8  # the most that one run of the start takes
_MIN_SAMPLES = 3  # With less data than so many samples, all rows are about as cheap.

# The fixed-point iteration finds k sources in about twenty steps on k² rows.
_MIN_ROWS_PER_COMPONENT = 100
_FIXED_POINT_STEPS = 60
# It has stalled if so many steps raise the mean strength by less than the first factor. Among many
# components of either sign no other method is quicker, and the second factor holds.
_STALLED_STEPS = 3
_STALLED_GAIN, _STALLED_GAIN_OF_BOTH_SIGNS = 1.15, 1.03
_MANY_SHARE = 0.25
_LEAST_VARIANCE = 0.01  # A sample may lack a rare source, whose direction is then not stretched.

_SIGNED_STEPS = 10

_PACE = Pace(first_rows=50, last_rows=200, first_rate=1.2, last_rate=0.05)
_MOMENTUM_STEPS = 50
# Components that are weaker than this after the start are slow to part. They get more steps, with
# the square of the shortfall and up to the factor below.
_CLEAR_STRENGTH = 0.8
_MAX_STEPS_FACTOR = 2.5

# The share of the work that counts as done before and during the momentum steps.
_PROGRESS_OF_START, _PROGRESS_OF_MOMENTUM = 0.2, 0.6


def find_start(
    white: Blocks,
    rng: np.random.Generator,
    method: Method,
    limit: int,
    *,
    shuffled: bool = False,
    progress: Progress = silent,
) -> Start:
    """`shuffled` says that the rows are in random order already, which spares a copy."""
    start = Start(random_rotation(white.columns, rng), iterations=0)
    most = int(_SHARE_OF_LIMIT * limit)
    if method.solver == "hebbian":
        return _best_of_both_signs(white, rng, method, start, most)

    sample = _white_sample(white, rng)
    point, taken = _until_stalled(sample, start.axes, method.objective, most)
    start = Start(steps.fixed_point_step(point), taken, fixed_point_first=True)
    if point.residual < TOLERANCE:
        return start
    strength = np.abs(point.stability).mean() / noise_scale(method.contrast)
    curvature = method.objective.curvature(sample, point)
    are_sources = is_near_sources(point, curvature)
    if strength < FAINT_STRENGTH:
        start = _best_of_both_signs(white, rng, method, start, most)
    elif not are_sources:  # Among components that depend on each other, that iteration is slow.
        start = Start(point.axes, taken, curvature)
    schedule = _schedule(white, strength, limit // 2)
    if are_sources or not schedule or method.solver != "lbfgs":
        return start

    def advance(done: float) -> None:
        progress(STAGE, _PROGRESS_OF_START + _PROGRESS_OF_MOMENTUM * done)

    mixed = white if shuffled else white.shuffled(rng)
    return explore(mixed, rng, method.objective, start, schedule, advance)


def start_at(axes: Array, white: Blocks, rng: np.random.Generator, method: Method) -> Start:
    """For a rotation that is known to lie near an optimum."""
    sample, objective = sample_of(white, rng), method.objective
    return Start(axes, 0, objective.curvature(sample, objective.measure(sample, axes)))


def _white_sample(white: Blocks, rng: np.random.Generator) -> Blocks:
    """The fixed-point iteration takes the chance correlations of any other for a gradient."""
    k = white.columns
    rows = max(MIN_SAMPLE_ROWS, k * max(k, _MIN_ROWS_PER_COMPONENT))
    if white.rows < _MIN_SAMPLES * rows:
        return white
    sample = white.sample(rows, rng)
    (scatter,) = sample.sum(lambda block: (block.T @ block,))
    variances, axes = np.linalg.eigh(scatter / sample.rows)
    whitening = axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) @ axes.T
    return sample.map(lambda block: arithmetic_for(block).project(whitening, block))


def _until_stalled(
    white: Blocks, rotation: Array, objective: Independence, most: int
) -> tuple[RotationPoint, int]:
    """The fixed-point iteration's last point, and how many there were."""
    totals = []  # of the stabilities
    iterates = steps.fixed_point(white, rotation, objective)
    for point in islice(iterates, max(1, min(most, _FIXED_POINT_STEPS))):
        totals.append(np.abs(point.stability).sum())
        earlier = totals[-1 - _STALLED_STEPS] if len(totals) > _STALLED_STEPS else 0
        if point.residual < TOLERANCE:
            break
        if totals[-1] < _STALLED_GAIN * earlier:
            has_both = _MANY_SHARE < np.mean(point.signs > 0) < 1 - _MANY_SHARE
            if not has_both or totals[-1] < _STALLED_GAIN_OF_BOTH_SIGNS * earlier:
                break
    return point, len(totals)


def _best_of_both_signs(
    white: Blocks, rng: np.random.Generator, method: Method, start: Start, most: int
) -> Start:
    """Two short runs: all components taken for super-Gaussian, and all for sub-Gaussian.

    While every component is nearly Gaussian its own sign is chance, and leads to false optima.
    Returns the better run, or the `start` if that is better still on other rows.
    """
    training, held_out = sample_of(white, rng), sample_of(white, rng)
    run = steps.hebbian if method.solver == "hebbian" else steps.lbfgs
    candidates, iterations = [start], start.iterations
    for sign in (1, -1):
        objective = Independence(method.contrast, np.full(white.columns, sign))
        iterates = run(training, start.axes, objective)
        point, taken = converge(iterates, TOLERANCE, min(most, _SIGNED_STEPS))
        candidates.append(Start(point.axes, 0))
        iterations += taken
    best = max(candidates, key=lambda each: non_gaussianity(held_out, each.axes).sum())
    return replace(best, iterations=iterations)


def _schedule(white: Blocks, strength: float, most: int) -> Schedule:
    """No steps where a batch would be much of the data."""
    if white.rows < max(_MIN_SAMPLES * MIN_SAMPLE_ROWS, _PACE.last_rows * white.columns):
        return []
    factor = np.clip(_CLEAR_STRENGTH / (strength + TINY), 1, _MAX_STEPS_FACTOR**0.5) ** 2
    return _PACE.schedule(min(int(factor * _MOMENTUM_STEPS), most), white.columns)
