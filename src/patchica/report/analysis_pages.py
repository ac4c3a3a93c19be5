"""Which figures and values the reports of `analyze` and `gabor` have."""

from typing import Any

import pandas as pd

from patchica.gabor.quality import bank_notes
from patchica.gabor.tuning import filter_fits
from patchica.report import component_plots, model_plots, mosaics, tuning_plots, verdicts
from patchica.report.explorer import explorer_data
from patchica.report.page import Page
from patchica.report.published import INKI
from patchica.results.banks import BankFindings
from patchica.results.findings import Findings


def analysis_values(findings: Findings) -> dict[str, Any]:
    return findings.results | {
        "paper": INKI,
        "verdicts": verdicts,
        "features": findings.features.to_dict("records"),
        "pair_count": len(findings.pairs),
    }


def _whole_analysis_values(findings: Findings) -> dict[str, Any]:
    assert findings.shape_models
    return analysis_values(findings) | {
        "filters": filter_fits(findings.features).to_dict("records"),
        "best_weights": findings.shape_models.best["variance"].weights.size,
        "explorer": explorer_data(findings),
    }


def _both_banks(findings: Findings) -> dict[str, pd.DataFrame]:
    return {"Features": findings.features, "Filters": filter_fits(findings.features)}


ANALYSIS: Page[Findings] = Page(
    "analysis.html",
    {
        "filters": mosaics.filters,
        "features": mosaics.features,
        "mean_patches": mosaics.mean_patches,
        "ranking": component_plots.explained_variance,
        "stability": component_plots.stability,
        "gabor_fits": lambda found: mosaics.gabor_fits(
            found.basis.basis, found.features, "Features", "selected"
        ),
        "filter_fits": lambda found: mosaics.gabor_fits(
            found.basis.filters, filter_fits(found.features), "Filters", "reliable"
        ),
        "tuning": lambda found: tuning_plots.tuning(_both_banks(found)),
        "tiling": lambda found: tuning_plots.tiling(_both_banks(found), found.basis.shape),
        "curves": model_plots.curves,
        "link": model_plots.link,
        "readable_curves": model_plots.readable_curves,
        "thresholds": model_plots.thresholds,
    },
    _whole_analysis_values,
)


def _name(bank: BankFindings) -> str:
    return f"{bank.kind.title()}s"


BANK: Page[BankFindings] = Page(
    "bank.html",
    {
        "gabor_fits": lambda bank: mosaics.gabor_fits(
            bank.filters, bank.features, _name(bank), "reliable"
        ),
        "tuning": lambda bank: tuning_plots.tuning({_name(bank): bank.features}),
        "tiling": lambda bank: tuning_plots.tiling(
            {_name(bank): bank.features}, bank.filters.shape[1:]
        ),
    },
    lambda bank: {
        "features": bank.features.to_dict("records"),
        "kind": bank.kind,
        "shape": bank.filters.shape[1:],
        "origin": bank.origin,
        "notes": bank_notes(bank.features),
    },
)
