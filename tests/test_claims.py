"""No counted claim holds or fails whatever the data."""

import planted_findings as data
import pytest

from patchica.jobs.papers.arlt_brause import run as arlt_brause
from patchica.jobs.papers.inki import run as inki

CLAIMS = [*inki.CLAIMS, *arlt_brause.CLAIMS]
COUNTED = {claim.name: claim for claim in CLAIMS if not claim.apart}

# Data on which some claims hold, data on which they do not, and those claims.
CASES = [
    (data.photographs, data.the_other_way_round, "distant_variance coactivity"),
    (data.white_noise, data.photographs, "rounds"),
    (data.as_in_the_paper, data.white_noise, "collinear_signs"),
    (
        data.as_in_the_paper,
        data.the_other_way_round,
        """coverage set_size small_features width_peak orientation_peak overlap_peak
        width_asymmetry like_shapes variance_overlap_range variance_width_range mean_overlap_range
        mean_orientation_range variance_overlap_most mean_overlap_most""",
    ),
    (
        data.as_in_the_paper,
        data.descriptors_interact,
        """variance_fits_best link_ends variance_error mean_error variance_mlp5 mean_mlp5
        variance_mlp50 mean_mlp50 variance_floor mean_floor""",
    ),
    (data.as_in_the_paper, data.overlap_and_frequency, "further_descriptors"),
    (data.collinearity_leads, data.overlap_and_frequency, "overlap_not_alone"),
    (
        data.collinearity_leads,
        data.the_other_way_round,
        "collinearity_peak variance_width_least mean_collinearity",
    ),
    (data.spreading_means, data.the_other_way_round, "mean_collinearity_range"),
    (data.spreading_means, data.shrinking_means, "longer wider"),
    (
        data.common_letters,
        data.blind_letters,
        "recovered blur eq8_error entropy_ratio coarse_excess",
    ),
    (data.common_letters, data.rare_letters, "pca_entropy"),
    (data.common_letters, data.fair_letters, "entropy_excess"),
    (data.uncorrelated_letters, data.common_letters, "order_fine"),
    (
        data.photograph,
        data.uniform_mixture,
        "gabor_r2 entropy_saving extra extra_gain six_bit_saving coarse_error",
    ),
    (data.photograph, data.events, "two_valued coarse_rate"),
    (data.photograph, data.sparse_pixels, "few_components"),
    (data.photograph, data.nearly_parallel, "virtual_variance_lead"),
    (data.sparse_pixels, data.events, "entropy_spread dropping_cost six_bit_error"),
    (data.sparse_pixels, data.uniform_mixture, "six_bit_extra"),
    (data.events, data.photograph, "rate_saving"),
]
CHANGES = [(name, true, false) for true, false, names in CASES for name in names.split()]


@pytest.mark.parametrize(("name", "true_of", "false_of"), CHANGES)
def test_the_verdict_changes_with_the_data(name, true_of, false_of):
    claim = COUNTED[name]
    verdicts = [claim.judge([claim.take(run())] * 3).verdict for run in (true_of, false_of)]
    assert verdicts == ["holds", "does not hold"]


def test_each_counted_claim_has_one_case():
    assert sorted(name for name, *_ in CHANGES) == sorted(COUNTED)


@pytest.mark.parametrize("field", ["name", "statement"])
def test_nothing_is_listed_twice(field):
    assert len({getattr(claim, field) for claim in CLAIMS}) == len(CLAIMS)


@pytest.mark.parametrize("claim", [each for each in CLAIMS if each.published is not None])
def test_the_papers_own_figures_meet_the_rules(claim):
    assert claim.low <= claim.published <= claim.high
