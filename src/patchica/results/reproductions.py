"""A paper's claims, their verdicts, and what else a reproduction found."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.principal.letter_experiment import LetterExperiment
from patchica.principal.measurements import Measurements
from patchica.results.findings import Findings
from patchica.results.ranks import Picture


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, which holds where its measure lies from `low` to `high`."""

    name: str
    section: str
    statement: str
    measure: str
    published: float | None = None  # None if the paper says it in prose alone
    low: float = -math.inf
    high: float = math.inf
    style: str = ".2f"

    @property
    def rule(self) -> str:
        low, high = format(self.low, self.style), format(self.high, self.style)
        if self.low == self.high:
            return low
        if math.isinf(self.low) or math.isinf(self.high):
            return f"at most {high}" if math.isinf(self.low) else f"at least {low}"
        return f"{low} to {high}"

    def judge(self, values: Sequence[float]) -> dict[str, Any]:
        """The claim's row in the table, from its measure on each seed."""
        passes = [self.low <= value <= self.high for value in values]
        return {
            "name": self.name,
            "section": self.section,
            "claim": self.statement,
            "measure": self.measure,
            "published": self.published,
            "measured": float(np.mean(values)),
            "lowest": float(min(values)),
            "highest": float(max(values)),
            "rule": self.rule,
            "verdict": "holds" if all(passes) else "mixed" if any(passes) else "does not hold",
            "values": list(map(float, values)),
            "style": self.style,
        }


def judge_claims(
    claims: Iterable[Claim], runs: Sequence[Mapping[str, float]]
) -> list[dict[str, Any]]:
    return [claim.judge([run[claim.name] for run in runs]) for claim in claims]


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts:
    """`results` is `results.json`, and `claims` is `claims.csv`: a row for each claim."""

    results: dict[str, Any]

    @property
    def claims(self) -> pd.DataFrame:
        return pd.DataFrame(self.results["claims"]).drop(columns=["values", "style"])


@dataclass(frozen=True, eq=False, repr=False)
class InkiFindings(Verdicts):
    """The verdicts, with the first seed's analysis with and without normalisation."""

    analysis: Findings
    unnormalized: Findings


@dataclass(frozen=True, eq=False, repr=False)
class ArltBrauseFindings(Verdicts):
    """The verdicts, with the first seed's letters and its first photograph."""

    letters: LetterExperiment
    measurements: Measurements
    picture: Picture

    @property
    def features(self) -> Array:
        basis = self.measurements.orderings["virtual_variance"].basis
        return basis.reshape(-1, self.picture.tile, self.picture.tile)
