"""Rows so far out that they bend the components: glitches, and numbers that stand for missing ones.

Such a row takes a component for itself, and leaves one too few for the sources. The far tail of a
real source looks the same, but does no harm. So far rows are wild only if the other rows give
sources that the fit to all rows lacks.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, centered_responses, column_sums
from patchica.common.errors import InputError, some_names
from patchica.ica.bulk import holds_in_bulk
from patchica.ica.contrasts import logcosh
from patchica.ica.pairs import describe_pairs
from patchica.ica.screens import Screen, end_of_tail, screen_from_core
from patchica.ica.sizes import Sizes
from patchica.ica.solvers import Solution, Solve
from patchica.ica.whitening import Whitening, fit_whitening

# A component scores 0.08 if a few rows hold a quarter of its variance. A Laplacian scores 0.04.
SUSPECT_SCORE = 0.05

_SAMPLE_ROWS, _GAUGE_ROWS_PER_COMPONENT, _TRIAL_ROWS_PER_COMPONENT = 4000, 50, 200
# The share of the rows that distances are measured by. The second is for sparse sources, which
# are absent from the first, or nearly.
_CORE_SHARES = (0.8, 0.985)
_ABSENT = 0.1  # the spread of such a source in the core
_CLEAR_GAP = 6  # The patches of photographs and micrographs leave no gap this wide.
_MOST_FAR, _MOST_WILD = 0.15, 0.03  # shares of the rows, where no gap sets them apart

_CHANCE_DEPENDENCE = 2.5  # standard errors
_SLIGHT_DEPENDENCE, _FAR_LESS_DEPENDENT = 0.03, 4  # a correlation, and a factor
_PATCHES = (0.2, 0.7)  # the median correlation that their common contrast gives their components
_FEW_COMPONENTS = 8  # Mixtures of so few sources depend on each other as much as patches do.
_MISSED, _CHANCE_ERRORS = 0.05, 3  # a share of a source's variance, beyond so many expected errors
_FEW_ROWS, _ROWS_OF_A_SOURCE = 10, 4
_LONG_TAILED = 0.1  # a score. Such a source's largest value may lie beyond any gap.
_ROUGHLY_ALONG = 0.85  # of its energy, as the source's direction is an estimate
_QUIET = 0.03  # the spread of a source between its events
_MANY = 0.25  # a share of the sources


@dataclass(frozen=True)
class _Trial:
    """A sample of the rows that pass a screen."""

    whitening: Whitening
    white: Blocks
    found: Array  # the filters of the fit to all rows, in these coordinates and of unit spread
    spreads: Array  # of their responses, which is 1 over all rows

    @property
    def lost_directions(self) -> int:
        """How many more the fit to all rows has."""
        return len(self.found) - self.white.columns

    def filters(self, solution: Solution) -> Array:
        return solution.rotation @ self.whitening.matrix

    def count_missed(self, solution: Solution) -> int:
        """How many sources of this solution to the sample the fit to all rows lacks."""
        unexplained = 1 - np.max((solution.rotation @ self.found.T) ** 2, axis=1)
        missed = unexplained > _MISSED + _CHANCE_ERRORS * solution.error
        return int((missed & solution.is_clear).sum())

    def dependence(self, axes: Array) -> Array:
        """Each pair's beyond chance, as a correlation."""
        excess = describe_pairs(self.white, axes, logcosh).dependence - _CHANCE_DEPENDENCE
        return np.maximum(excess, 0) / np.sqrt(self.white.rows)


@dataclass(frozen=True)
class Refit:
    """How the fit was made."""

    components: int | None
    center: bool
    solver: Solve


@dataclass(frozen=True)
class Suspicion:
    """A fit to all of `data`."""

    data: Blocks
    mean: Array
    filters: Array
    refit: Refit
    rng: np.random.Generator

    def screen(self) -> Screen | None:
        """What tells the wild rows, if there are any."""
        gauge = self._sample(_GAUGE_ROWS_PER_COMPONENT).to_array()
        is_whole = len(self.filters) == (self.refit.components or self.data.columns)
        if is_whole and holds_in_bulk((gauge - self.mean) @ self.filters.T):
            return None
        for share in _CORE_SHARES:
            # Without the rare events, a constant background has no variance.
            with suppress(InputError):
                core = screen_from_core(gauge, share, self._whiten)
                tail_end = end_of_tail(core.distances(gauge), self.data.rows)
                screen = self._screen_around(core, tail_end)
                core_spreads = np.linalg.norm(self.filters @ core.core.inverse, axis=1)
                if screen is not None or core_spreads.min() > _ABSENT:
                    return screen
        return None

    def _screen_around(self, core: Screen, tail_end: float) -> Screen | None:
        sizes = Sizes.of(self.data, core.distances)
        for limit in sizes.gaps(_CLEAR_GAP):
            with suppress(InputError):
                if self._harm_past_gap(replace(core, limit=limit)):
                    return replace(core, limit=limit)
        if not 0 < sizes.count_above(tail_end) <= _MOST_FAR * self.data.rows:
            return None

        far = replace(core, limit=tail_end)
        sources = self._independent_sources(far)
        if sources is None:
            return None
        wild = replace(far, sources=sources)
        count, events = self._events(wild)
        # Rows that recur along one component, as blinks do, are a source too many and no glitch.
        if not 0 < count <= _MOST_WILD * self.data.rows or events.any():
            return None
        return None if self._independent_sources(wild) is None else wild

    def _harm_past_gap(self, screen: Screen) -> bool:
        trial = self._trial(screen)
        if trial.lost_directions < 0:
            return True
        solution = self.refit.solver(trial.white, self.rng)
        stopped, along = screen.tally(self.data, trial.filters(solution), _ROUGHLY_ALONG)
        if along[solution.non_gaussianity > _LONG_TAILED].sum() == stopped:
            return False
        # If the rest has no sound sources, a few rows must not pass for some.
        _, events = self._events(screen)
        few = stopped <= max(_FEW_ROWS, _ROWS_OF_A_SOURCE * len(self.filters)) and not events.any()
        is_sound = solution.is_clear.all() and not solution.notes
        if few and not is_sound and not trial.lost_directions:
            return True
        return self._was_bent(screen, trial, solution)

    def _was_bent(self, screen: Screen, trial: _Trial, solution: Solution) -> bool:
        """Whether the fit to all rows lacks sources that the trial has."""
        missed = trial.count_missed(solution)
        # Rows with directions of their own are rare sources, unless they harm many others.
        if missed <= (_MANY * trial.white.columns if trial.lost_directions > 0 else 0):
            return False
        _, events = self._events(screen)
        if not events.any():
            return True
        # Of a source whose events it lacks, the trial has only the noise. If that is strong, the
        # trial can also cancel it in the other sources, which makes them differ.
        too_many_sources = solution.is_clear.sum() + events.sum() > len(self.filters)
        is_quiet = trial.spreads[events].max() < _QUIET
        _, along = screen.tally(self.data, trial.filters(solution))
        excused = np.count_nonzero(along >= _ROWS_OF_A_SOURCE) + solution.doubts.arbitrary
        return bool(missed > excused and (too_many_sources or is_quiet))

    def _events(self, screen: Screen) -> tuple[int, Array]:
        """How many rows the screen stops, and which components have most of them as events."""
        stopped, along = screen.tally(self.data, self.filters)
        return stopped, (along >= _ROWS_OF_A_SOURCE) & (along.sum() > stopped / 2)

    def _independent_sources(self, screen: Screen) -> Array | None:
        """The filters for the rows that pass, if they are sound and the fit to all rows lacks any.

        Where components depend on each other, as in images, two fits differ anyway, and rare rows
        are what the data is about.
        """
        trial = self._trial(screen)
        k, before = trial.white.columns, trial.dependence(trial.found)
        like_patches = k > _FEW_COMPONENTS and _PATCHES[0] < np.median(before) < _PATCHES[1]
        if like_patches or before.max() < _SLIGHT_DEPENDENCE:
            return None
        solution = self.refit.solver(trial.white, self.rng)
        mostly_noise = solution.doubts.arbitrary > k / 2
        if mostly_noise or not self._was_bent(screen, trial, solution):
            return None
        if trial.dependence(solution.rotation).mean() >= before.mean() / _FAR_LESS_DEPENDENT:
            return None
        return trial.filters(solution)

    def _trial(self, screen: Screen) -> _Trial:
        tame = self._sample(_TRIAL_ROWS_PER_COMPONENT).map(screen.passing)
        whitening = self._whiten(tame)
        found = self.filters @ whitening.inverse
        # Not from `found`, as a filter may also amplify the rounding that the whitening drops.
        (squares,) = tame.sum(partial(_squared_responses, whitening.mean, self.filters))
        spreads = np.maximum(np.sqrt(squares / tame.rows), np.finfo(float).tiny)
        return _Trial(whitening, tame.map(whitening.apply), found / spreads[:, None], spreads)

    def _sample(self, rows_per_component: int) -> Blocks:
        rows = rows_per_component * (self.refit.components or self.data.columns)
        return self.data.pick(max(rows, _SAMPLE_ROWS), self.rng)

    def _whiten(self, rows: Blocks) -> Whitening:
        return fit_whitening(rows, self.refit.components, center=self.refit.center)


def _squared_responses(mean: Array, filters: Array, block: Array) -> tuple[Array]:
    return (column_sums(centered_responses(mean, filters, block) ** 2),)


def wild_rows_note(rows: Array) -> str:
    named = some_names([str(row) for row in rows.tolist()])
    subject = f"Row {named} lies" if len(rows) == 1 else f"Rows {named} lie"
    return (
        f"{subject} far outside the rest of the data, and would bend the components. The fit "
        "leaves out all such rows, and lists them in wild_rows_."
    )
