"""What Inki (2004) claims, and the rule by which each claim is judged."""

import math

from patchica.report.published import INKI
from patchica.results.reproductions import Claim

_COVERAGE, _SET_SIZE = INKI["activation"]["coverage"], INKI["activation"]["mean_set_size"]

_PREPROCESSING = [
    Claim(
        "distant_variance",
        "2",
        "Normalisation is essential: without it, contrast makes all features look dependent",
        "Conditional variance of the least overlapping tenth of pairs, without it over with it",
        low=2,
    ),
    Claim(
        "unnormalized_error",
        "2",
        "Normalisation is essential: without it, the features' shapes explain less",
        "Error of the variance model, without it over with it",
        low=1.1,
    ),
    Claim(
        "rounds",
        "3",
        "Ten rounds make the patches both white and of one norm",
        "Rounds until the eigenvalues agree to a millionth",
        10,
        high=10,
        style=".0f",
    ),
    Claim(
        "coverage",
        "3",
        "At α = 3, most patches have an active feature",
        "Share of the patches",
        _COVERAGE,
        _COVERAGE - 0.05,
        _COVERAGE + 0.05,
        ".1%",
    ),
    Claim(
        "set_size",
        "3",
        "An active set has a few thousand patches",
        "Mean size",
        _SET_SIZE,
        0.75 * _SET_SIZE,
        1.25 * _SET_SIZE,
        ",.0f",
    ),
]

_SHAPES = [
    Claim(
        "longer",
        "4.2",
        "Mean patches are longer than their features",
        "Median ratio of their Gabors' lengths",
        low=1,
        style=".3f",
    ),
    Claim(
        "wider",
        "4.2",
        "Mean patches extend further from the zero crossing",
        "Median ratio of their Gabors' widths",
        low=1,
        style=".3f",
    ),
    Claim(
        "width_peak",
        "4.2",
        "The variance is highest for features of one size",
        "Distance of the width curve's peak from 0, as a share of its range",
        0,
        high=0.125,
    ),
    *(
        Claim(
            f"{descriptor}_peak",
            "4.2",
            f"The variance is highest for {pairs}",
            f"Place of the {descriptor} curve's peak, from 0 to 1",
            *(place,) * 3,
        )
        for descriptor, pairs, place in (
            ("orientation", "parallel features", 0),
            ("collinearity", "collinear features", 1),
            ("overlap", "features that overlap most", 1),
        )
    ),
    Claim(
        "link_ends",
        "4.2",
        "The variance's link is somewhat sigmoidal",
        "Its slope over the steeper outer tenth of the pairs, over its steepest slope between",
        high=0.9,
    ),
]


def _model_claims(statistic: str) -> list[Claim]:
    published = INKI["dependence"][statistic]
    error, without = published["product"]["error"], published["product"]["without"]
    _, second, third, _ = sorted(without.values())
    lead = without["collinearity"] - without["orientation"]
    more, less = ("Collinearity", "orientation") if lead > 0 else ("Orientation", "collinearity")
    return [
        Claim(
            f"{statistic}_error",
            "4.2",
            f"Four descriptors explain much of the {statistic}",
            "Error of the product model",
            error,
            high=1.25 * error,
            style=".3f",
        ),
        Claim(
            f"{statistic}_overlap_most",
            "4.2",
            f"Overlap matters most for the {statistic}",
            "Error without overlap, less the highest without another descriptor",
            without["overlap"] - third,
            low=0,
            style=".3f",
        ),
        Claim(
            f"{statistic}_width_least",
            "4.2",
            f"Width matters least for the {statistic}",
            "Lowest error without another descriptor, less that without width",
            second - without["width"],
            low=0,
            style=".3f",
        ),
        Claim(
            f"{statistic}_collinearity",
            "4.2",
            f"{more} matters more than {less} for the {statistic}",
            "Error without collinearity, less that without orientation",
            lead,
            low=0 if lead > 0 else -math.inf,
            high=math.inf if lead > 0 else 0,
            style=".3f",
        ),
        Claim(
            f"{statistic}_mlp5",
            "4.3",
            f"A perceptron with as many parameters fits the {statistic} about as well",
            "Error of the product model, less that of 5 hidden units",
            error - published["mlp5"]["error"],
            -0.03,
            0.03,
            ".3f",
        ),
        Claim(
            f"{statistic}_mlp50",
            "4.3",
            f"The product form captures most of what the descriptors say about the {statistic}",
            "What it explains, over what 50 hidden units explain",
            (1 - error) / (1 - published["mlp50"]["error"]),
            low=0.7,
            style=".0%",
        ),
        Claim(
            f"{statistic}_floor",
            "4.3",
            f"Sampling noise is a small part of the best fit's error for the {statistic}",
            "Noise floor over the error of 50 hidden units",
            published["noise_floor"] / published["mlp50"]["error"],
            high=0.25,
            style=".0%",
        ),
    ]


CLAIMS = [*_PREPROCESSING, *_SHAPES, *_model_claims("variance"), *_model_claims("mean")]
