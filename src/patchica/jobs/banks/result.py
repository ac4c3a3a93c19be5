"""The report of the Gabor fits to a filter bank."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from patchica.gabor.quality import bank_notes
from patchica.jobs.banks.run import Bank
from patchica.report.fits import gabor_fits
from patchica.report.rendering import Report
from patchica.report.saving import DataFiles, Saveable
from patchica.report.tuning import tiling_figure, tuning_figure


def _report_values(found: "BankFits") -> dict[str, Any]:
    return {
        "features": found.fits.to_dict("records"),
        "kind": found.bank.kind,
        "shape": found.bank.filters.shape[1:],
        "origin": found.bank.origin,
        "notes": bank_notes(found.fits),
    }


@dataclass(frozen=True, eq=False, repr=False)
class BankFits(Saveable):
    bank: Bank
    fits: pd.DataFrame  # that of `fit_gabors`, with the column `component`

    data_files: ClassVar[DataFiles["BankFits"]] = {}  # The command writes the table elsewhere.
    report: ClassVar[Report["BankFits"]] = Report(
        template="jobs/banks/templates/bank.html",
        figures={
            "gabor_fits": lambda canvas, found: gabor_fits(
                canvas, found.bank.filters, found.fits, found.bank.title, "reliable"
            ),
            "tuning": lambda canvas, found: tuning_figure(canvas, {found.bank.title: found.fits}),
            "tiling": lambda canvas, found: tiling_figure(
                canvas, {found.bank.title: found.fits}, found.bank.filters.shape[1:]
            ),
        },
        values=_report_values,
    )
