"""The search for a rule that flags the outliers of a fit, and spares the tails of its sources.

Each candidate rule is tried by running ICA again on a sample of its inliers. The "full fit" is the
one to all rows, which is under suspicion. A component's "events" are flagged rows that recur along
it, as eye blinks do: those are a rare source, and no glitch.

The thresholds were set on planted sources: those of tests/source_kinds.py, and the 150 seeds of the
property test. They were checked on micrographs, CT and MR images and the sample photographs.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchica.blocks.arithmetic import centered_responses, column_sums
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError, some_names
from patchica.ica.contrasts import logcosh
from patchica.ica.histogram import LogHistogram
from patchica.ica.outliers.precheck import holds_without_far_rows
from patchica.ica.outliers.rule import FlagCounts, OutlierRule, end_of_tail, rule_around_core
from patchica.ica.pairs import describe_pairs
from patchica.ica.solvers import Solution, Solve
from patchica.ica.whitening import Whitening, fit_whitening

# A fit is searched only if a component is less Gaussian than this. One scores 0.08 if a few rows
# hold a quarter of its variance, and a Laplacian source scores 0.04.
SUSPECT_NON_GAUSSIANITY = 0.05

# The sizes of samples.
_MIN_SAMPLE_ROWS = 4000
_CORE_ROWS_PER_COMPONENT = 50  # to find the core in
_REFIT_ROWS_PER_COMPONENT = 200  # to run ICA on again

# The share of the rows in the core. The second is for sparse sources, which the first may lack.
_CORE_SHARES = (0.8, 0.985)
_ABSENT_SPREAD = 0.1  # The core lacks a component that spreads less than this there.

# Rows beyond a gap in the distances.
_CLEAR_GAP = 6  # a factor. The patches of photographs and micrographs leave no gap this wide.
_LONG_TAILED = 0.1  # a non-Gaussianity. Such a source's largest value may lie beyond any gap.
_ROUGHLY_ALONG_SHARE = 0.85  # of a row's energy, as the source's direction is an estimate
_FEW_ROWS = 10  # So few are no source, however few components there are.

# Rows in the tail, which no gap sets apart.
_MAX_FAR_SHARE = 0.15  # of the rows, with the sources' own tails
_MAX_OUTLIER_SHARE = 0.03  # of the rows, without those tails
_CHANCE_DEPENDENCE = 2.5  # standard errors
_SLIGHT_DEPENDENCE = 0.03  # a correlation. Beneath it, the full fit's components are independent.
_DEPENDENCE_REDUCTION = 4  # the factor by which leaving the rows out must lower the dependence
_PATCH_DEPENDENCE = (0.2, 0.7)  # the median correlation that a patch's contrast gives components
_FEW_COMPONENTS = 8  # Mixtures of so few sources depend on each other as much as patches do.

# The full fit lacks a source if its nearest component leaves this share of the source's variance
# unexplained, beyond so many times the error that the sample's size leads one to expect.
_MISSED_SHARE = 0.05
_CHANCE_ERRORS = 3
_MANY_MISSED_SHARE = 0.25  # of the sources

_MIN_EVENTS = 4  # flagged rows along one direction, to make a source
_QUIET_SPREAD = 0.03  # A source that spreads less between its events is silent there.


@dataclass(frozen=True)
class _Inliers:
    """A sample of the rows that a rule lets pass."""

    whitening: Whitening
    white: Blocks
    full_filters: Array  # the full fit's, in these white coordinates and with unit variance here
    full_spreads: Array  # of the full fit's components here; over all rows they are 1

    @property
    def lost_directions(self) -> int:
        """How much higher the rank of all rows is. It is lower if outliers drown the others."""
        return len(self.full_filters) - self.white.columns

    def filters(self, solution: Solution) -> Array:
        """The filters of a solution for this sample, in the data's own coordinates."""
        return solution.rotation @ self.whitening.matrix

    def count_missed(self, solution: Solution) -> int:
        """How many clear sources of a solution for this sample the full fit lacks."""
        unexplained = 1 - np.max((solution.rotation @ self.full_filters.T) ** 2, axis=1)
        missed = unexplained > _MISSED_SHARE + _CHANCE_ERRORS * solution.error
        return int((missed & solution.is_clear).sum())

    def dependence(self, axes: Array) -> Array:
        """How far each pair of these components depends beyond chance, as a correlation."""
        excess = describe_pairs(self.white, axes, logcosh).dependence - _CHANCE_DEPENDENCE
        return np.maximum(excess, 0) / np.sqrt(self.white.rows)


@dataclass(frozen=True)
class FitSettings:
    """How the full fit was made, so that samples are fitted alike."""

    components: int | None
    center: bool
    solver: Solve


@dataclass(frozen=True)
class OutlierSearch:
    """For the full fit to `data`, which has this `mean` and these `filters`."""

    data: Blocks
    mean: Array
    filters: Array
    settings: FitSettings
    rng: np.random.Generator

    def find_rule(self) -> OutlierRule | None:
        """The rule that flags the outliers, if there are any."""
        sample = self._sample(_CORE_ROWS_PER_COMPONENT)
        if len(self.filters) == self._most_components:
            responses = sample.map(partial(centered_responses, self.mean, self.filters))
            if holds_without_far_rows(responses.to_array()):
                return None
        rows = sample.to_array()
        for share in _CORE_SHARES:
            # Whitening refuses a core without variance, as between rare events. A wider one may do.
            with suppress(InputError):
                unlimited = rule_around_core(rows, share, self._whiten)
                tail_end = end_of_tail(unlimited.distances(rows), self.data.rows)
                rule = self._with_limit(unlimited, tail_end)
                core_spreads = np.linalg.norm(self.filters @ unlimited.core.inverse, axis=1)
                if rule is not None or core_spreads.min() > _ABSENT_SPREAD:
                    return rule
        return None

    def _with_limit(self, unlimited: OutlierRule, tail_end: float) -> OutlierRule | None:
        """Try each gap in the distances as the limit, and then the end of their tail."""
        distances = LogHistogram.of(self.data, unlimited.distances)
        for limit in distances.gaps(_CLEAR_GAP):
            rule = replace(unlimited, limit=limit)
            with suppress(InputError):  # Inliers that cannot be whitened are not the data.
                if self._harms_beyond_gap(rule):
                    return rule
        if not 0 < distances.count_above(tail_end) <= _MAX_FAR_SHARE * self.data.rows:
            return None
        return self._sparing_sources(replace(unlimited, limit=tail_end))

    def _harms_beyond_gap(self, rule: OutlierRule) -> bool:
        """Whether the rows that a gap parts from the others are outliers."""
        inliers = self._inliers(rule)
        if inliers.lost_directions < 0:
            return True
        solution = self.settings.solver(inliers.white, self.rng)
        flagged, along = rule.count(self.data, inliers.filters(solution), _ROUGHLY_ALONG_SHARE)
        if along[solution.non_gaussianity > _LONG_TAILED].sum() == flagged:
            return False
        # If the inliers have no sound sources, a few far rows must not pass for some.
        has_events = _has_events(rule.count(self.data, self.filters))
        few = flagged <= max(_FEW_ROWS, _MIN_EVENTS * len(self.filters)) and not has_events.any()
        is_sound = solution.is_clear.all() and not solution.notes
        if few and not is_sound and not inliers.lost_directions:
            return True
        return self._was_distorted(rule, inliers, solution)

    def _sparing_sources(self, far: OutlierRule) -> OutlierRule | None:
        """The rule for those of the far rows that are in no source's tail, if they do harm."""
        sources = self._independent_sources(far)
        if sources is None:
            return None
        rule = replace(far, spared_sources=sources)
        counts = rule.count(self.data, self.filters)
        if not 0 < counts.flagged <= _MAX_OUTLIER_SHARE * self.data.rows:
            return None
        if _has_events(counts).any() or self._independent_sources(rule) is None:
            return None
        return rule

    def _independent_sources(self, rule: OutlierRule) -> Array | None:
        """The inliers' filters, if their sources are independent and the full fit lacks any.

        Where components depend on each other, as in images, two fits differ anyway, and rare rows
        are what the data is about.
        """
        inliers = self._inliers(rule)
        k = inliers.white.columns
        before = inliers.dependence(inliers.full_filters)
        low, high = _PATCH_DEPENDENCE
        like_patches = k > _FEW_COMPONENTS and low < np.median(before) < high
        if like_patches or before.max() < _SLIGHT_DEPENDENCE:
            return None
        solution = self.settings.solver(inliers.white, self.rng)
        mostly_noise = solution.diagnosis.arbitrary > k / 2
        if mostly_noise or not self._was_distorted(rule, inliers, solution):
            return None
        if inliers.dependence(solution.rotation).mean() >= before.mean() / _DEPENDENCE_REDUCTION:
            return None
        return inliers.filters(solution)

    def _was_distorted(self, rule: OutlierRule, inliers: _Inliers, solution: Solution) -> bool:
        """Whether the flagged rows cost the full fit some sources of the inliers' `solution`."""
        missed = inliers.count_missed(solution)
        # Rows with directions of their own are rare sources, unless they harm many others.
        tolerated = _MANY_MISSED_SHARE * inliers.white.columns if inliers.lost_directions > 0 else 0
        if missed <= tolerated:
            return False
        has_events = _has_events(rule.count(self.data, self.filters))
        if not has_events.any():
            return True
        # Without its events, only a source's noise is left among the inliers. If that is strong,
        # their fit can cancel it in the other sources, and differs from the full fit for that.
        too_many_sources = solution.is_clear.sum() + has_events.sum() > len(self.filters)
        is_quiet = inliers.full_spreads[has_events].max() < _QUIET_SPREAD
        # Nor can the two fits agree on sources that have events, or whose direction is arbitrary.
        along = rule.count(self.data, inliers.filters(solution)).along
        excused = np.count_nonzero(along >= _MIN_EVENTS) + solution.diagnosis.arbitrary
        return bool(missed > excused and (too_many_sources or is_quiet))

    def _inliers(self, rule: OutlierRule) -> _Inliers:
        rows = self._sample(_REFIT_ROWS_PER_COMPONENT).map(rule.inliers)
        whitening = self._whiten(rows)
        full_filters = self.filters @ whitening.inverse
        # Measured on the rows, as a filter may also amplify the rounding that the whitening drops.
        (squares,) = rows.sum(partial(_squared_responses, whitening.mean, self.filters))
        spreads = np.maximum(np.sqrt(squares / rows.rows), np.finfo(float).tiny)
        white = rows.map(whitening.apply)
        return _Inliers(whitening, white, full_filters / spreads[:, None], spreads)

    @property
    def _most_components(self) -> int:
        return self.settings.components or self.data.columns

    def _sample(self, rows_per_component: int) -> Blocks:
        rows = max(rows_per_component * self._most_components, _MIN_SAMPLE_ROWS)
        return self.data.pick(rows, self.rng)

    def _whiten(self, rows: Blocks) -> Whitening:
        return fit_whitening(rows, self.settings.components, center=self.settings.center)


def _has_events(counts: FlagCounts) -> Array:
    """Which components have events. None has, unless most flagged rows lie along a component."""
    return (counts.along >= _MIN_EVENTS) & (counts.along.sum() > counts.flagged / 2)


def _squared_responses(mean: Array, filters: Array, block: Array) -> tuple[Array]:
    return (column_sums(centered_responses(mean, filters, block) ** 2),)


def outliers_note(rows: Array) -> str:
    named = some_names([str(row) for row in rows.tolist()])
    subject = f"Row {named} lies" if len(rows) == 1 else f"Rows {named} lie"
    return (
        f"{subject} far outside the rest of the data, and would bend the components. The fit "
        "leaves out all such rows, and lists them in wild_rows_."
    )
