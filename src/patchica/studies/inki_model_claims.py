"""What Inki (2004) claims of his model, and the rule by which each claim is judged."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from patchica.dependence.modelling import STATISTICS
from patchica.report.published import INKI
from patchica.results.claims import Apart, Claim
from patchica.results.reproductions import InkiRun

# Section 4.3 calls errors close that differ by 0.02, and for a far larger model by a quarter.
_SIMILAR_ERROR = 0.03
_CLOSE_SHARE = 0.25

Errors = Mapping[str, Any]  # of one statistic, as in `results.json` and in `INKI`
Scores = Mapping[str, float] | pd.Series  # for each descriptor


def _errors(run: InkiRun, statistic: str) -> Errors:
    return run.analysis.results["dependence"][statistic]


def _lead(scores: Scores, descriptor: str) -> float:
    """How far above the highest of the others a descriptor's score is."""
    return scores[descriptor] - max(score for name, score in scores.items() if name != descriptor)


def _lag(scores: Scores, descriptor: str) -> float:
    """How far below the lowest of the others it is."""
    return min(score for name, score in scores.items() if name != descriptor) - scores[descriptor]


def _shares(run: InkiRun, statistic: str) -> pd.Series:
    return run.curves["share"][statistic]


def _peak(descriptor: str, run: InkiRun) -> float:
    return run.curves["peak"]["variance"][descriptor]


def _share_change(descriptor: str, run: InkiRun) -> float:
    return _shares(run, "mean")[descriptor] - _shares(run, "variance")[descriptor]


def _link_ends(run: InkiRun) -> float:
    model = run.analysis.models["variance"]
    # Over two knots each: the lowest tenth of the pairs comes first, and the highest last.
    rises, runs = (values[2:] - values[:-2] for values in (model.log_link, model.link_knots))
    slopes = rises / runs
    steepest = slopes[2:-2].max()
    return max(slopes[0], slopes[-1]) / steepest if steepest else np.nan


def _beside_overlap(errors: Errors) -> float:
    product = errors["product"]
    others = [error for name, error in product["without"].items() if name != "overlap"]
    return max(others) - product["error"]


def _collinearity_lead(errors: Errors) -> float:
    without = errors["product"]["without"]
    return without["collinearity"] - without["orientation"]


def _further_gain(run: InkiRun) -> float:
    return max(
        1 - run.other_errors[f"{name}_extended"] / _errors(run, name)["product"]["error"]
        for name in STATISTICS
    )


def _from_errors(statistic: str, measure: Callable[[Errors], float]) -> dict[str, Any]:
    """The arguments of a claim whose measure the paper's own errors give too."""
    return {
        "take": lambda run: measure(_errors(run, statistic)),
        "published": measure(INKI["dependence"][statistic]),
        "evidence": "table-errors",
    }


def _curve_claims() -> list[Claim[InkiRun]]:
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
            lambda run: run.asymmetry,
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
            lambda run: run.likeness.mean(),
            evidence="table-curves",
            low=0.7,
        ),
        Claim(
            "variance_overlap_range",
            "4.2",
            "Of the variance's curves, overlap's has the widest range",
            "Its share of the four ranges, less the highest other share",
            lambda run: _lead(_shares(run, "variance"), "overlap"),
            evidence="table-curves",
            low=0,
        ),
        Claim(
            "variance_width_range",
            "4.2",
            "Of the variance's curves, width's has the narrowest range",
            "The lowest other share of the four ranges, less its own",
            lambda run: _lag(_shares(run, "variance"), "width"),
            evidence="table-curves",
            low=0,
        ),
        Claim(
            "mean_overlap_range",
            "4.2",
            "Of the mean's curves, overlap's has the widest range",
            "Its share of the four ranges, less the highest other share",
            lambda run: _lead(_shares(run, "mean"), "overlap"),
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


def _fit_claims(statistic: str) -> list[Claim[InkiRun]]:
    """The paper prints all these errors, but draws only some of the conclusions."""
    is_mean, of = statistic == "mean", partial(_from_errors, statistic)
    more, less = ("collinearity", "orientation") if is_mean else ("orientation", "collinearity")
    return [
        Claim(
            f"{statistic}_error",
            "4.2",
            f"Four descriptors explain much of the {statistic}",
            "Error of the product model",
            **of(lambda errors: errors["product"]["error"]),
            high=(1 + _CLOSE_SHARE) * INKI["dependence"][statistic]["product"]["error"],
            style=".3f",
        ),
        Claim(
            f"{statistic}_overlap_most",
            "4.2",
            f"The {statistic} model loses most without overlap",
            "Error without overlap, less the highest without another descriptor",
            **of(lambda errors: _lead(errors["product"]["without"], "overlap")),
            low=0,
            style=".3f",
        ),
        Claim(
            f"{statistic}_width_least",
            "4.2",
            f"The {statistic} model loses least without width",
            "Lowest error without another descriptor, less that without width",
            **of(lambda errors: _lag(errors["product"]["without"], "width")),
            low=0,
            style=".3f",
            apart=Apart.UNSAID if is_mean else None,
        ),
        Claim(
            f"{statistic}_collinearity",
            "4.2",
            f"The {statistic} model loses more without {more} than without {less}",
            "Error without collinearity, less that without orientation",
            **of(_collinearity_lead),
            low=0 if is_mean else -np.inf,
            high=np.inf if is_mean else 0,
            style=".3f",
            apart=None if is_mean else Apart.UNSAID,
        ),
    ]


def _validity_claims(statistic: str) -> list[Claim[InkiRun]]:
    of = partial(_from_errors, statistic)
    return [
        Claim(
            f"{statistic}_mlp5",
            "4.3",
            f"A perceptron with as many parameters fits the {statistic} about as well",
            "Error of the product model, less that of 5 hidden units",
            **of(lambda errors: errors["product"]["error"] - errors["mlp5"]["error"]),
            low=-_SIMILAR_ERROR,
            high=_SIMILAR_ERROR,
            style=".3f",
        ),
        Claim(
            f"{statistic}_mlp50",
            "4.3",
            f"The product form captures most of what the descriptors say about the {statistic}",
            "What it explains, over what 50 hidden units explain",
            **of(lambda errors: (1 - errors["product"]["error"]) / (1 - errors["mlp50"]["error"])),
            low=0.7,
            style=".0%",
        ),
        Claim(
            f"{statistic}_floor",
            "4.3",
            f"Sampling noise is a small part of the best fit's error for the {statistic}",
            "Noise floor over the error of 50 hidden units",
            **of(lambda errors: errors["noise_floor"] / errors["mlp50"]["error"]),
            high=0.25,
            style=".0%",
        ),
    ]


MODEL_CLAIMS: list[Claim[InkiRun]] = [
    Claim(
        "variance_fits_best",
        "4.1",
        "The model fits variances better than standard deviations",
        "Its error for the standard deviation, less that for the variance",
        lambda run: run.other_errors["deviation"] - _errors(run, "variance")["product"]["error"],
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
        lambda run: min(_beside_overlap(_errors(run, name)) for name in STATISTICS),
        evidence="table-errors",
        published=min(map(_beside_overlap, INKI["dependence"].values())),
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
