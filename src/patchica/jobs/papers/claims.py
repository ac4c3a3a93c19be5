"""A paper's claims, and their verdicts over several seeds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from patchica.common.intervals import mean_interval
from patchica.common.records import OMITTED_IF_NONE

Trial = TypeVar("Trial")
Verdict = Literal["holds", "mixed", "does not hold", "not measured"]


class Apart(StrEnum):
    """Why a statement is measured, but not counted among the paper's claims."""

    THEOREM = "a theorem, which no data can refute"
    SECOND_MEASURE = "a second measure of a claim that is counted"
    UNSAID = "not said in the paper"


@dataclass(frozen=True)
class JudgedClaim:
    """A row of `claims.csv` or `checks.csv`. The numbers are None if some seed has no measure."""

    name: str
    section: str
    claim: str
    measure: str
    published: float | None
    measured: float | None  # the mean over the seeds
    lowest: float | None
    highest: float | None
    rule: str
    verdict: Verdict
    on: str
    interval_low: float | None  # None for a discrete measure too
    interval_high: float | None
    evidence: str
    apart: str | None = field(metadata=OMITTED_IF_NONE)
    values: list[float | None]  # each seed's; this and the next are only in `results.json`
    style: str


@dataclass(frozen=True)
class Verdicts:
    claims: list[JudgedClaim]  # the paper's own, each once
    checks: list[JudgedClaim]  # what stands apart
    seeds: int


@dataclass(frozen=True)
class Claim(Generic[Trial]):
    """A statement that holds where its measure lies from `low` to `high`.

    Those limits are our reading of the paper's words. Each figure that a paper prints meets them.
    """

    name: str
    section: str
    statement: str
    measure: str  # in words
    take: Callable[[Trial], float]  # the measure itself; NaN where the trial has none
    _: KW_ONLY
    evidence: str  # the id of a figure or table of the report
    published: float | None = None  # None if the paper says it in prose alone
    low: float = -math.inf
    high: float = math.inf
    style: str = ".2f"
    discrete: bool = False  # a count or a knot's place, for which Student's interval is no guide
    on: str = "these images"
    apart: Apart | None = None

    @property
    def rule(self) -> str:
        low, high = format(self.low, self.style), format(self.high, self.style)
        if self.low == self.high:
            return f"exactly {low}"
        if math.isinf(self.low) or math.isinf(self.high):
            return f"at most {high}" if math.isinf(self.low) else f"at least {low}"
        return f"{low} to {high}"

    def judge(self, values: Sequence[float]) -> JudgedClaim:
        """From the claim's measure on each seed."""
        seeds = np.array(values, float)
        measured = bool(np.isfinite(seeds).all())
        interval = mean_interval(seeds) if measured and not self.discrete else None
        reach = [*values, interval.low, interval.high] if interval else values
        return JudgedClaim(
            name=self.name,
            section=self.section,
            claim=self.statement,
            measure=self.measure,
            published=self.published,
            measured=float(seeds.mean()) if measured else None,
            lowest=float(seeds.min()) if measured else None,
            highest=float(seeds.max()) if measured else None,
            rule=self.rule,
            verdict=self._verdict(min(reach), max(reach)) if measured else "not measured",
            on=self.on,
            interval_low=interval.low if interval else None,
            interval_high=interval.high if interval else None,
            evidence=self.evidence,
            apart=self.apart.value if self.apart else None,
            values=[finite_or_none(value) for value in values],
            style=self.style,
        )

    def _verdict(self, lowest: float, highest: float) -> Verdict:
        if self.low <= lowest and highest <= self.high:
            return "holds"
        return "does not hold" if highest < self.low or lowest > self.high else "mixed"


def finite_or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


def take_measures(claims: Iterable[Claim[Trial]], trial: Trial) -> dict[str, float]:
    return {claim.name: float(claim.take(trial)) for claim in claims}


def judge_claims(claims: Iterable[Claim[Any]], trials: Sequence[Mapping[str, float]]) -> Verdicts:
    """From each seed's measures."""
    judged = [claim.judge([trial[claim.name] for trial in trials]) for claim in claims]
    return Verdicts(
        claims=[each for each in judged if each.apart is None],
        checks=[each for each in judged if each.apart is not None],
        seeds=len(trials),
    )
