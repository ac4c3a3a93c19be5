"""A paper's claims, and their verdicts over several seeds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from patchica.common.intervals import mean_interval

Run = TypeVar("Run")


class Apart(StrEnum):
    """Why a statement is measured, but not counted among the paper's claims."""

    THEOREM = "a theorem, which no data can refute"
    SECOND_MEASURE = "a second measure of a claim that is counted"
    UNSAID = "not said in the paper"


@dataclass(frozen=True)
class Claim(Generic[Run]):
    """A statement that holds where its measure lies from `low` to `high`."""

    name: str
    section: str
    statement: str
    measure: str  # in words
    take: Callable[[Run], float]  # the measure itself; NaN where the run has none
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

    def judge(self, values: Sequence[float]) -> dict[str, Any]:
        """The claim's row in the table, from its measure on each seed."""
        seeds = np.array(values, float)
        measured = bool(np.isfinite(seeds).all())
        interval = mean_interval(seeds) if measured and not self.discrete else None
        reach = [*values, interval.low, interval.high] if interval else values
        return {
            "name": self.name,
            "section": self.section,
            "claim": self.statement,
            "measure": self.measure,
            "published": self.published,
            "measured": float(seeds.mean()) if measured else None,
            "lowest": float(seeds.min()) if measured else None,
            "highest": float(seeds.max()) if measured else None,
            "rule": self.rule,
            "verdict": self._verdict(min(reach), max(reach)) if measured else "not measured",
            "on": self.on,
            "interval_low": interval.low if interval else None,
            "interval_high": interval.high if interval else None,
            "evidence": self.evidence,
            **({"apart": self.apart.value} if self.apart else {}),
            "values": [finite_or_none(value) for value in values],
            "style": self.style,
        }

    def _verdict(self, lowest: float, highest: float) -> str:
        if self.low <= lowest and highest <= self.high:
            return "holds"
        return "does not hold" if highest < self.low or lowest > self.high else "mixed"


def finite_or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


def take_measures(claims: Iterable[Claim[Run]], run: Run) -> dict[str, float]:
    return {claim.name: float(claim.take(run)) for claim in claims}


def judge_claims(
    claims: Iterable[Claim[Any]], runs: Sequence[Mapping[str, float]]
) -> dict[str, Any]:
    """The part of `results.json` that has the verdicts, from each seed's measures."""
    rows = [claim.judge([run[claim.name] for run in runs]) for claim in claims]
    return {
        "claims": [row for row in rows if "apart" not in row],
        "checks": [row for row in rows if "apart" in row],
        "seeds": len(runs),
    }


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts:
    """`results` is `results.json`, and each table is the CSV file of its name."""

    results: dict[str, Any]

    @property
    def claims(self) -> pd.DataFrame:
        """The paper's own claims, each once."""
        return self._table("claims")

    @property
    def checks(self) -> pd.DataFrame:
        """What else was measured, and why it stands `apart`."""
        return self._table("checks")

    def _table(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self.results[name]).drop(columns=["values", "style"])
