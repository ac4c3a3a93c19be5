"""The report of `patchica gabor`."""

from dataclasses import dataclass

from patchica.report.analysis_pages import BANK
from patchica.results.banks import BankFindings
from patchica.studies.saving import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class BankReport(BankFindings, Saveable):
    page = BANK
    data_files = ()
