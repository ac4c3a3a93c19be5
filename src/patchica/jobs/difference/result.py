"""The result of `diff`, with its files and its report."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from patchica.basis.record import Basis
from patchica.drawing.mosaics import square_mosaic
from patchica.jobs.difference import figures
from patchica.jobs.difference.measures import DEPENDENCE, TUNING
from patchica.jobs.difference.summary import DiffSummary
from patchica.report.rendering import Report
from patchica.report.saving import DataFiles, Result


def _report_values(found: "Diff") -> dict[str, Any]:
    summary = found.summary
    return found.results | {
        "tuning": summary.tuning,
        "dependence": summary.dependence,
        "changes": summary.tuning | summary.dependence,
        "measures": TUNING | DEPENDENCE,
    }


@dataclass(frozen=True, eq=False, repr=False)
class Diff(Result[DiffSummary]):
    """How two collections differ, as `diff` found it. In a notebook it shows as its report.

    Attributes
    ----------
    basis_a, basis_b : Basis
        Each collection's own.
    shared_basis : Basis
        Learned from both. The dependencies are measured in it.
    features : DataFrame
        The Gabor fit to each feature of both bases, by ``collection`` and ``component``.
    matches : DataFrame
        The components ``a`` and ``b`` that are most alike, and their ``similarity``.
    pairs : DataFrame
        The variance and the mean of each ordered pair of shared components, in both collections.
    summary : DiffSummary
        The measures, counts, settings and inputs, as records. ``results`` has the same as a dict.

    Examples
    --------
    >>> import patchica
    >>> photographs = patchica.sample_photographs()
    >>> found = patchica.diff(photographs[:4], photographs[4:], patch_size=4, patches=8000)
    >>> found.matches.shape
    (15, 3)
    >>> frequency = found.tuning.loc["frequency"]
    >>> bool(frequency["low"] < frequency["difference"] < frequency["high"])
    True
    """

    basis_a: Basis
    basis_b: Basis
    shared_basis: Basis
    features: pd.DataFrame
    matches: pd.DataFrame
    pairs: pd.DataFrame

    data_files: ClassVar[DataFiles["Diff"]] = {
        "basis_a.npz": lambda found: found.basis_a,
        "basis_b.npz": lambda found: found.basis_b,
        "shared_basis.npz": lambda found: found.shared_basis,
        "tuning.csv": lambda found: found.tuning.reset_index(),
        "dependence.csv": lambda found: found.dependence.reset_index(),
        "features.csv": lambda found: found.features,
        "matches.csv": lambda found: found.matches,
        "pairs.csv": lambda found: found.pairs,
        "results.json": lambda found: found.results,
    }
    report: ClassVar[Report["Diff"]] = Report(
        template="jobs/difference/templates/difference.html",
        figures={
            "matches": lambda canvas, found: figures.matches(
                canvas, found.basis_a.basis, found.basis_b.basis, found.matches
            ),
            "tuning": lambda canvas, found: figures.tuning(canvas, found.features),
            "shared_features": lambda canvas, found: square_mosaic(
                canvas, found.shared_basis.basis, "Features of the shared basis"
            ),
            "dependencies": lambda canvas, found: figures.dependencies(canvas, found.pairs),
        },
        values=_report_values,
    )

    def __repr__(self) -> str:
        a, b = (each.images for each in self.summary.collections.values())
        return f"<Diff of {a:,} and {b:,} images>"

    @property
    def tuning(self) -> pd.DataFrame:
        """A row for each measure: ``a``, ``b``, the ``difference`` b − a, ``low`` and ``high``."""
        return self._table("tuning")

    @property
    def dependence(self) -> pd.DataFrame:
        """Like `tuning`, for the strength of the dependencies in the shared basis."""
        return self._table("dependence")

    def _table(self, part: str) -> pd.DataFrame:
        table = pd.DataFrame.from_dict(self.results[part], orient="index", dtype=float)
        return table.rename_axis("measure")
