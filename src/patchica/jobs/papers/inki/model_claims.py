"""What Inki (2004) claims of his model, and the rule by which each claim is judged."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from patchica.dependence.modelling import STATISTICS
from patchica.jobs.analysis.published import ERRORS, InSampleErrors
from patchica.jobs.papers.claims import Apart, Claim
from patchica.jobs.papers.inki.trial import InkiTrial

# Section 4.3 calls errors close that differ by 0.02, and for a far larger model by a quarter.
_SIMILAR_ERROR = 0.03
_CLOSE_SHARE = 0.25

Scores = Mapping[str, float] | pd.Series  # for each descriptor


def _lead(scores: Scores, descriptor: str) -> float:
    """How far above the highest of the others a descriptor's score is."""
    return scores[descriptor] - max(score for name, score in scores.items() if name != descriptor)


def _lag(scores: Scores, descriptor: str) -> float:
    """How far below the lowest of the others it is."""
    return min(score for name, score in scores.items() if name != descriptor) - scores[descriptor]


def _shares(trial: InkiTrial, statistic: str) -> pd.Series:
    return trial.curves["share"][statistic]


def _peak(descriptor: str, trial: InkiTrial) -> float:
    return trial.curves["peak"]["variance"][descriptor]


def _share_change(descriptor: str, trial: InkiTrial) -> float:
    return _shares(trial, "mean")[descriptor] - _shares(trial, "variance")[descriptor]


def _link_ends(trial: InkiTrial) -> float:
    model = trial.analysis.models["variance"]
    # Over two knots each: the lowest tenth of the pairs comes first, and the highest last.
    rises = model.log_link[2:] - model.log_link[:-2]
    slopes = rises / (model.link_knots[2:] - model.link_knots[:-2])
    steepest = slopes[2:-2].max()
    return max(slopes[0], slopes[-1]) / steepest if steepest else np.nan


def _beside_overlap(errors: InSampleErrors) -> float:
    others = [error for name, error in errors.without.items() if name != "overlap"]
    return max(others) - errors.product


def _collinearity_lead(errors: InSampleErrors) -> float:
    without = errors.without
    return without["collinearity"] - without["orientation"]


def _further_gain(trial: InkiTrial) -> float:
    return max(
        1 - trial.other_errors[f"{name}_extended"] / trial.errors[name].product
        for name in STATISTICS
    )


def _from_errors(statistic: str, measure: Callable[[InSampleErrors], float]) -> dict[str, Any]:
    """The arguments of a claim whose measure the paper's own errors give too."""
    return {
        "take": lambda trial: measure(trial.errors[statistic]),
        "published": measure(ERRORS[statistic]),
        "evidence": "table-errors",
    }


def _curve_claims() -> list[Claim[InkiTrial]]:
    peaks = {
        "width": ("features of one size", 0.5),
        "orientation": ("parallel features", 0),
        "collinearity": ("collinear features", 1),
        "overlap": ("features that overlap most", 1),
    }
    return [
        *(
            Claim(
                f"{descriptor}_peak",
                "4.2",
                f"The variance is highest for {pairs}",
                f"Place of the {descriptor} curve's peak along its axis, from 0 to 1",
                partial(_peak, descriptor),
                evidence="figure-curves",
                published=place,
                low=place,
                high=place,
                discrete=True,
            )
            for descriptor, (pairs, place) in peaks.items()
        ),
        Claim(
            "width_asymmetry",
            "4.2",
            "The variance's width curve, f₁, is slightly asymmetric",
            "Share of its variance over the pairs that changes sign when two features swap",
            lambda trial: trial.asymmetry,
            evidence="table-curves",
            low=0.01,
            high=0.5,
            style=".0%",
        ),
        Claim(
            "like_shapes",
            "4.2",
            "The mean's curves have shapes like the variance's",
            "Their correlation over the pairs, averaged over the four descriptors",
            lambda trial: trial.likeness.mean(),
            evidence="table-curves",
            low=0.7,
        ),
        Claim(
            "variance_overlap_range",
            "4.2",
            "Of the variance's curves, overlap's has the widest range",
            "Its share of the four ranges, less the highest other share",
            lambda trial: _lead(_shares(trial, "variance"), "overlap"),
            evidence="table-curves",
            low=0,
        ),
        Claim(
            "variance_width_range",
            "4.2",
            "Of the variance's curves, width's has the narrowest range",
            "The lowest other share of the four ranges, less its own",
            lambda trial: _lag(_shares(trial, "variance"), "width"),
            evidence="table-curves",
            low=0,
        ),
        Claim(
            "mean_overlap_range",
            "4.2",
            "Of the mean's curves, overlap's has the widest range",
            "Its share of the four ranges, less the highest other share",
            lambda trial: _lead(_shares(trial, "mean"), "overlap"),
            evidence="table-curves",
            low=0,
        ),
        Claim(
            "mean_orientation_range",
            "4.2",
            "By its range, orientation matters less for the mean than for the variance",
            "Its share of the mean's four ranges, less that of the variance's",
            partial(_share_change, "orientation"),
            evidence="table-curves",
            high=0,
        ),
        Claim(
            "mean_collinearity_range",
            "4.2",
            "By its range, collinearity matters more for the mean than for the variance",
            "Its share of the mean's four ranges, less that of the variance's",
            partial(_share_change, "collinearity"),
            evidence="table-curves",
            low=0,
        ),
        Claim(
            "link_ends",
            "4.2",
            "The variance's link is somewhat sigmoidal",
            "Its slope over the steeper outer tenth of the pairs, over its steepest slope between",
            _link_ends,
            evidence="figure-link",
            high=0.9,
        ),
    ]


def _fit_claims(statistic: str) -> list[Claim[InkiTrial]]:
    """The paper prints all these errors, but draws only some of the conclusions."""
    is_mean = statistic == "mean"
    more, less = ("collinearity", "orientation") if is_mean else ("orientation", "collinearity")
    return [
        Claim(
            f"{statistic}_error",
            "4.2",
            f"Four descriptors explain much of the {statistic}",
            "Error of the product model",
            **_from_errors(statistic, lambda errors: errors.product),
            high=(1 + _CLOSE_SHARE) * ERRORS[statistic].product,
            style=".3f",
        ),
        Claim(
            f"{statistic}_overlap_most",
            "4.2",
            f"The {statistic} model loses most without overlap",
            "Error without overlap, less the highest without another descriptor",
            **_from_errors(statistic, lambda errors: _lead(errors.without, "overlap")),
            low=0,
            style=".3f",
        ),
        Claim(
            f"{statistic}_width_least",
            "4.2",
            f"The {statistic} model loses least without width",
            "Lowest error without another descriptor, less that without width",
            **_from_errors(statistic, lambda errors: _lag(errors.without, "width")),
            low=0,
            style=".3f",
            apart=Apart.UNSAID if is_mean else None,
        ),
        Claim(
            f"{statistic}_collinearity",
            "4.2",
            f"The {statistic} model loses more without {more} than without {less}",
            "Error without collinearity, less that without orientation",
            **_from_errors(statistic, _collinearity_lead),
            low=0 if is_mean else -np.inf,
            high=np.inf if is_mean else 0,
            style=".3f",
            apart=None if is_mean else Apart.UNSAID,
        ),
    ]


def _validity_claims(statistic: str) -> list[Claim[InkiTrial]]:
    return [
        Claim(
            f"{statistic}_mlp5",
            "4.3",
            f"A perceptron with as many parameters fits the {statistic} about as well",
            "Error of the product model, less that of 5 hidden units",
            **_from_errors(statistic, lambda errors: errors.product - errors.mlp5),
            low=-_SIMILAR_ERROR,
            high=_SIMILAR_ERROR,
            style=".3f",
        ),
        Claim(
            f"{statistic}_mlp50",
            "4.3",
            f"The product form captures most of what the descriptors say about the {statistic}",
            "What it explains, over what 50 hidden units explain",
            **_from_errors(statistic, lambda errors: (1 - errors.product) / (1 - errors.mlp50)),
            low=0.7,
            style=".0%",
        ),
        Claim(
            f"{statistic}_floor",
            "4.3",
            f"Sampling noise is a small part of the best fit's error for the {statistic}",
            "Noise floor over the error of 50 hidden units",
            **_from_errors(statistic, lambda errors: errors.noise_floor / errors.mlp50),
            high=0.25,
            style=".0%",
        ),
    ]


MODEL_CLAIMS: list[Claim[InkiTrial]] = [
    Claim(
        "variance_fits_best",
        "4.1",
        "The model fits variances better than standard deviations",
        "Its error for the standard deviation, less that for the variance",
        lambda trial: trial.other_errors["deviation"] - trial.errors["variance"].product,
        evidence="table-other-models",
        low=0,
        style=".3f",
    ),
    *_curve_claims(),
    *_fit_claims("variance"),
    *_fit_claims("mean"),
    Claim(
        "overlap_not_alone",
        "4.2",
        "Overlap is not the only factor",
        "Largest rise in error without another descriptor, for the statistic where that is less",
        lambda trial: min(_beside_overlap(trial.errors[name]) for name in STATISTICS),
        evidence="table-errors",
        published=min(map(_beside_overlap, ERRORS.values())),
        low=_SIMILAR_ERROR,
        style=".3f",
    ),
    Claim(
        "further_descriptors",
        "4.2",
        "Further descriptors give no essentially better fit",
        "Share of the error that three more remove, for the statistic where that is more",
        _further_gain,
        evidence="table-other-models",
        high=_CLOSE_SHARE,
        style=".0%",
    ),
    *_validity_claims("variance"),
    *_validity_claims("mean"),
]
