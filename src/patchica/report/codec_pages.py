"""Which figures and values the reports of `compare` have."""

from patchica.report import (
    codec_plots,
)
from patchica.report.page import Page
from patchica.results.comparisons import ComparisonFindings, ExactFindings

COMPARISON: Page[ComparisonFindings] = Page(
    "comparison.html",
    {"curves": codec_plots.curves, "crops": codec_plots.crops},
    lambda found: found.results | {"shown": [row[0].name for row in found.sightings]},
)
EXACT_COMPARISON: Page[ExactFindings] = Page(
    "exact_comparison.html", {"sizes": codec_plots.exact_sizes}, lambda found: found.results
)
