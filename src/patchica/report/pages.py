"""Which figures and values each report has."""

from typing import Any

from patchica.report import (
    codec_plots,
    letter_plots,
    model_plots,
    mosaics,
    rank_plots,
    tuning_plots,
)
from patchica.report.explorer import explorer_data
from patchica.report.page import Page
from patchica.report.published import INKI
from patchica.results.banks import BankFindings
from patchica.results.comparisons import ComparisonFindings, ExactFindings
from patchica.results.findings import Findings
from patchica.results.ranks import RankFindings
from patchica.results.reproductions import ArltBrauseFindings, InkiFindings


def _analysis_values(findings: Findings) -> dict[str, Any]:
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
    lambda found: _analysis_values(found) | {"explorer": explorer_data(found)},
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

RANKS: Page[RankFindings] = Page(
    "ranks.html",
    {
        "features": lambda ranks: mosaics.square_mosaic(ranks.basis.basis, "Ranked basis"),
        "truncation": lambda ranks: rank_plots.truncation(ranks.measurements),
        "reconstructions": lambda ranks: rank_plots.strip(ranks.measurements, ranks.picture),
        "entropies": lambda ranks: rank_plots.entropies(ranks.measurements),
        "rate_distortion": lambda ranks: rank_plots.rate_distortion(ranks.rate_distortion),
    },
    lambda ranks: (
        ranks.results
        | {"components": ranks.components.to_dict("records"), "measured": ranks.measurements}
    ),
)

INKI_REPRODUCTION: Page[InkiFindings] = Page(
    "inki.html",
    {
        "features": lambda found: mosaics.features(found.analysis),
        "mean_patches": lambda found: mosaics.mean_patches(found.analysis),
        "curves": lambda found: model_plots.curves(found.analysis),
        "link": lambda found: model_plots.link(found.analysis),
        "normalization": model_plots.normalization,
    },
    lambda found: _analysis_values(found.analysis) | found.results,
)

ARLT_BRAUSE_REPRODUCTION: Page[ArltBrauseFindings] = Page(
    "arlt_brause.html",
    {
        "letters": lambda found: letter_plots.primitives(found.letters),
        "distributions": lambda found: letter_plots.distributions(found.letters),
        "features": lambda found: mosaics.square_mosaic(found.features, "Basis of the photograph"),
        "entropies": lambda found: rank_plots.entropies(found.measurements),
        "truncation": lambda found: rank_plots.truncation(found.measurements),
        "reconstructions": lambda found: rank_plots.strip(found.measurements, found.picture),
    },
    lambda found: (
        found.results
        | {"letters": found.letters.table.to_dict("records"), "measured": found.measurements}
    ),
)

COMPARISON: Page[ComparisonFindings] = Page(
    "comparison.html",
    {"curves": codec_plots.curves, "crops": codec_plots.crops},
    lambda found: found.results | {"shown": [row[0].name for row in found.sightings]},
)
EXACT_COMPARISON: Page[ExactFindings] = Page(
    "exact_comparison.html", {"sizes": codec_plots.exact_sizes}, lambda found: found.results
)
