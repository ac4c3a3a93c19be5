"""Which figures and values the reports of `rank` and `reproduce` have."""

from patchica.report import (
    inki_plots,
    letter_plots,
    model_plots,
    mosaics,
    rank_plots,
)
from patchica.report.analysis_pages import analysis_values
from patchica.report.page import Page
from patchica.results.ranks import RankFindings
from patchica.results.reproductions import ArltBrauseFindings, InkiFindings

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
        "signs": inki_plots.signs,
        "coactivity": inki_plots.coactivity,
        "sizes": inki_plots.sizes,
        "extents": inki_plots.extents,
    },
    lambda found: analysis_values(found.analysis) | found.results | {"run": found.run},
)

ARLT_BRAUSE_REPRODUCTION: Page[ArltBrauseFindings] = Page(
    "arlt_brause.html",
    {
        "letters": lambda found: letter_plots.primitives(found.letters.papers),
        "distributions": lambda found: letter_plots.distributions(found.letters.papers),
        "features": lambda found: mosaics.square_mosaic(found.features, "Basis of the photograph"),
        "entropies": lambda found: rank_plots.entropies(found.measurements),
        "truncation": lambda found: rank_plots.truncation(found.measurements),
        "reconstructions": lambda found: rank_plots.strip(found.measurements, found.picture),
        "subspaces": lambda found: rank_plots.subspaces(found.measurements),
    },
    lambda found: found.results | {"letters": found.letters, "measured": found.measurements},
)
