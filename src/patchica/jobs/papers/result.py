"""What the reproductions of both papers have in common."""

from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

import pandas as pd

from patchica.common.records import FLATTENED, as_json
from patchica.jobs.papers.claims import JudgedClaim, Verdicts
from patchica.report.saving import DataFiles, Result


@dataclass(frozen=True)
class PaperSummary:
    """How each `results.json` starts."""

    verdicts: Verdicts = field(metadata=FLATTENED)


SomePaperSummary = TypeVar("SomePaperSummary", bound=PaperSummary)


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result[SomePaperSummary]):
    data_files: ClassVar[DataFiles["Reproduction[PaperSummary]"]] = {
        "claims.csv": lambda found: found.claims,
        "checks.csv": lambda found: found.checks,
        "results.json": lambda found: found.results,
    }

    @property
    def claims(self) -> pd.DataFrame:
        """The paper's own claims, each once, as in ``claims.csv``."""
        return _table(self.summary.verdicts.claims)

    @property
    def checks(self) -> pd.DataFrame:
        """What else was measured, and why it stands ``apart``, as in ``checks.csv``."""
        return _table(self.summary.verdicts.checks)


def _table(rows: list[JudgedClaim]) -> pd.DataFrame:
    return pd.DataFrame(as_json(rows)).drop(columns=["values", "style"])
