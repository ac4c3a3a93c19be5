"""Which figures and values the reports of `analyze` and `gabor` have."""

from typing import Any

from patchica.report import (
    model_plots,
    mosaics,
    rank_plots,
    tuning_plots,
)
from patchica.report.explorer import explorer_data
from patchica.report.page import Page
from patchica.report.published import INKI
from patchica.results.banks import BankFindings
from patchica.results.findings import Findings


def analysis_values(findings: Findings) -> dict[str, Any]:
    return findings.results | {
        "paper": INKI,
        "features": findings.features.to_dict("records"),
        "pair_count": len(findings.pairs),
    }


ANALYSIS: Page[Findings] = Page(
    "analysis.html",
    {
        "features": mosaics.features,
        "mean_patches": mosaics.mean_patches,
        "ranking": rank_plots.explained_variance,
        "stability": rank_plots.stability,
        "gabor_fits": lambda found: mosaics.gabor_fits(
            found.basis.basis, found.features, "selected"
        ),
        "tuning": lambda found: tuning_plots.tuning(found.features),
        "tiling": lambda found: tuning_plots.tiling(found.features, found.basis.shape),
        "curves": model_plots.curves,
        "link": model_plots.link,
        "readable_curves": model_plots.readable_curves,
        "thresholds": model_plots.thresholds,
    },
    lambda found: analysis_values(found) | {"explorer": explorer_data(found)},
)

BANK: Page[BankFindings] = Page(
    "bank.html",
    {
        "gabor_fits": lambda bank: mosaics.gabor_fits(bank.filters, bank.features, "reliable"),
        "tuning": lambda bank: tuning_plots.tuning(bank.features),
        "tiling": lambda bank: tuning_plots.tiling(bank.features, bank.filters.shape[1:]),
    },
    lambda bank: {
        "features": bank.features.to_dict("records"),
        "shape": bank.filters.shape[1:],
        "origin": bank.origin,
        "notes": [],
    },
)
