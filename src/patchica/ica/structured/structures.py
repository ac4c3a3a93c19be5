"""The three structures, and the way from ICA's rotation to each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from patchica.blocks.arithmetic import project
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, unit_rows
from patchica.common.layouts import Grid, grid_within
from patchica.common.progress import Progress, silent
from patchica.ica import steps
from patchica.ica.geometry import random_rotation
from patchica.ica.objectives import Objective, SomePoint
from patchica.ica.optimizing import (
    MAX_ITERATIONS,
    TOLERANCE,
    Pace,
    Schedule,
    Start,
    explore,
    finish,
    sample_of,
    spare_steps,
)
from patchica.ica.pairs import size_correlations
from patchica.ica.solvers import Solution
from patchica.ica.structured import compiled
from patchica.ica.structured.atoms import SparseCoding, revived
from patchica.ica.structured.pooling import PooledEnergy, group_pools, torus_pools

ALPHA = 1.0  # the cost of a coefficient, in standard deviations of the white data
CODE_ERROR = 0.05  # the share of a white row's energy that a sparse code leaves out by default

# These were chosen on planted sources, and on the nature and CLIC photographs.
_AFFINITY_ROWS = 50_000
_CLEAR_STEADINESS = 0.03  # a stability
# In standard errors. In Gaussian noise, a fit finds an excess affinity of 1.2 √(k / partners).
_CLEAR_EXCESS, _CHANCE_EXCESS = 3.5, 1.7
_STEPS_PER_REVIVAL = 25
_ROTATION_PACE = Pace(first_rows=90, last_rows=200, first_rate=0.9, last_rate=0.1)
_ATOM_PACE = _ROTATION_PACE._replace(first_rows=15, last_rows=70)
_SCATTER = 0.7  # the length of the noise that parts the copies of an ICA component

_PROGRESS_OF_MOMENTUM = 0.7


@dataclass(frozen=True)
class Search:
    """Where to search, and when to stop."""

    white: Blocks  # in random order
    rng: np.random.Generator
    tolerance: float = TOLERANCE
    max_iterations: int = MAX_ITERATIONS
    progress: Progress = silent


@dataclass(frozen=True)
class Refined:
    axes: Array  # (k, d), of length 1: the features, in white coordinates
    iterations: int
    residual: float
    converged: bool
    notes: tuple[str, ...] = ()
    groups: Array | None = None  # (k,), in runs
    grid: Grid | None = None
    is_rotation: bool = True

    @property
    def duals(self) -> Array:
        """(k, d): the filters whose responses rebuild a row with the least energy."""
        return self.axes if self.is_rotation else np.linalg.pinv(self.axes).T

    def after(self, start: Solution) -> Solution:
        """ICA's verdict on the data, with this search's on its convergence."""
        return replace(
            start,
            iterations=start.iterations + self.iterations,
            residual=self.residual,
            converged=self.converged,
            diagnosis=replace(start.diagnosis, mixed=0),
        )

    def order_by(self, scores: Array) -> Array:
        """The components by falling score, as far as the structure lets them move.

        A smaller group stays last, so `groups` holds in this order too.
        """
        if self.grid is not None:
            return np.arange(len(scores))
        groups = np.arange(len(scores)) if self.groups is None else self.groups
        sizes, totals = np.bincount(groups), np.bincount(groups, scores)
        return np.lexsort((-scores, groups, -totals[groups], -sizes[groups]))


class Structure(ABC):
    stage: ClassVar[str]
    momentum_steps: ClassVar[int] = 70

    def dimensions_within(self, rank: int) -> int:
        """How many principal components it can use."""
        return rank

    @abstractmethod
    def refine(self, search: Search, rotation: Array) -> Refined:
        """From ICA's `rotation`, with the least Gaussian component first."""

    def _explore(
        self, search: Search, objective: Objective[SomePoint], start: Start, schedule: Schedule
    ) -> Start:
        """Momentum steps, which take half of the iterations at most."""
        schedule = schedule[: max(0, search.max_iterations // 2 - start.iterations)]

        def advance(share: float) -> None:
            taken = start.iterations + share * len(schedule)
            search.progress(self.stage, _PROGRESS_OF_MOMENTUM * taken / self.momentum_steps)

        return explore(search.white, search.rng, objective, start, schedule, advance)

    def _descend(
        self, search: Search, objective: Objective[SomePoint], start: Start, schedule: Schedule
    ) -> Refined:
        white, limit = search.white, search.max_iterations
        start = self._explore(search, objective, start, schedule)
        iterates = steps.lbfgs(white, start.axes, objective, start.curvature)
        point, taken = finish(
            iterates, search.tolerance, limit - start.iterations, spare_steps(white)
        )
        search.progress(self.stage, 1.0)
        converged = point.residual < search.tolerance
        return Refined(point.axes, start.iterations + taken, point.residual, converged)


@dataclass(frozen=True)
class Subspaces(Structure):
    """Groups of `size` components. The last has fewer, if they do not come out even."""

    size: int
    stage = "Finding subspaces"

    def refine(self, search: Search, rotation: Array) -> Refined:
        groups = np.arange(len(rotation)) // self.size
        pools = group_pools(groups)
        axes = _arranged(search, rotation, pools)
        objective = PooledEnergy(pools, _group_signs(search, axes, pools)[groups])
        schedule = _ROTATION_PACE.schedule(self.momentum_steps, len(rotation))
        found = self._descend(search, objective, Start(axes, 0), schedule)
        return replace(
            found, groups=groups, notes=_idle_notes(search, found, objective, "groups are")
        )


@dataclass(frozen=True)
class Topography(Structure):
    """A torus with this `grid`, or else with the largest that is nearly square."""

    grid: Grid | None
    stage = "Arranging the map"

    def dimensions_within(self, rank: int) -> int:
        return math.prod(grid_within(rank, self.grid))

    def refine(self, search: Search, rotation: Array) -> Refined:
        grid = grid_within(len(rotation), self.grid)
        pools = torus_pools(grid)
        start = Start(_arranged(search, rotation, pools), 0)
        schedule = _ROTATION_PACE.schedule(self.momentum_steps, len(rotation))
        objective = PooledEnergy(pools, np.ones(len(pools)))
        found = self._descend(search, objective, start, schedule)
        return replace(found, grid=grid, notes=_idle_notes(search, found, objective, "map is"))


@dataclass(frozen=True)
class Overcomplete(Structure):
    """Atoms for a sparse code."""

    count_in: Callable[[int], int]  # from the dimensions to how many atoms there are
    alpha: float = ALPHA
    stage = "Learning atoms"
    momentum_steps = 100

    def dimensions_within(self, rank: int) -> int:
        return min(rank, self.count_in(rank))

    def refine(self, search: Search, rotation: Array) -> Refined:
        white, rng, objective = search.white, search.rng, SparseCoding(self.alpha)
        shape = (self.count_in(white.columns), white.columns)
        axes = np.resize(rotation, shape) + _SCATTER * unit_rows(rng.standard_normal(shape))
        start = Start(unit_rows(axes), 0)
        schedule = _ATOM_PACE.schedule(self.momentum_steps, len(axes))
        first, _ = schedule[0]
        while len(schedule) > _STEPS_PER_REVIVAL:
            run, schedule = schedule[:_STEPS_PER_REVIVAL], schedule[_STEPS_PER_REVIVAL:]
            start = self._explore(search, objective, start, run)
            point = objective.measure(white.pick(first, rng), start.axes)
            start = Start(revived(point, rng), start.iterations)
        return replace(self._descend(search, objective, start, schedule), is_rotation=False)


def _group_signs(search: Search, axes: Array, pools: Array) -> Array:
    """−1 for each group whose energy is clearly steadier than a Gaussian's and a random group's.

    Among patches of one norm, any group's is a little steadier than a Gaussian's.
    """
    sample, unsigned = sample_of(search.white, search.rng), PooledEnergy(pools, np.ones(len(axes)))
    own, at_random = (
        pools @ unsigned.measure(sample, each).stability / pools.sum(1)
        for each in (axes, random_rotation(len(axes), search.rng))
    )
    return np.where(own < np.minimum(at_random, 0) - _CLEAR_STEADINESS, -1.0, 1.0)


def _affinity(search: Search, axes: Array) -> tuple[Array, int]:
    """How far each pair's magnitudes go together, and from how many rows.

    A fixed norm gives all pairs a correlation of about −1 / (k − 1), which is no affinity.
    """
    responses = search.white.pick(_AFFINITY_ROWS, search.rng).map(partial(project, axes))
    correlations = size_correlations(responses, power=1)
    usual = np.clip(np.median(correlations), -1 / max(1, len(axes) - 1), 0)
    return correlations - usual, responses.rows


def _arranged(search: Search, rotation: Array, pools: Array) -> Array:
    """Steps cannot move a component past others, so this gives each its place first."""
    affinity, _ = _affinity(search, rotation)
    return rotation[compiled.annealer()(np.abs(affinity), pools.T @ pools, search.rng)]


def _idle_notes(
    search: Search, found: Refined, objective: PooledEnergy, subject: str
) -> tuple[str, ...]:
    """For a structure that the data does not have."""
    shared_pools = np.triu(objective.pools.T @ objective.pools, 1)
    inside = shared_pools > shared_pools.max() / 2  # a group's members, or a place's neighbours
    outside = np.triu(~inside, 1)
    if not (inside.any() and outside.any()):
        return ()
    affinity, rows = _affinity(search, found.axes)
    excess = (objective.signs * (affinity - affinity[outside].mean()))[inside].mean()
    k = len(affinity)
    partners = 2 * inside.sum() / k
    if excess * math.sqrt(rows) > max(_CLEAR_EXCESS, _CHANCE_EXCESS * math.sqrt(k / partners)):
        return ()
    return (f"The components do not clearly share their activity, so the {subject} arbitrary.",)
