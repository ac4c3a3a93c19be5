"""What Inki (2004) claims of patches and features, and the rule by which each claim is judged."""

from functools import partial

import numpy as np

from patchica.gabor.selection import SELECTED_SHARE
from patchica.jobs.analysis.findings import PaperFindings
from patchica.jobs.analysis.published import ACTIVATION, COMPONENTS, PATCHES
from patchica.jobs.papers.claims import Apart, Claim
from patchica.jobs.papers.inki.measures import correlation
from patchica.jobs.papers.inki.trial import InkiTrial, PairFindings

_COVERAGE, _SET_SIZE = ACTIVATION.coverage, ACTIVATION.mean_set_size


def _distant_variance(found: PaperFindings | PairFindings) -> float:
    pairs = found.pairs
    return float(pairs.nsmallest(len(pairs) // 10, "overlap")["variance"].mean())


def _collinear_means(trial: InkiTrial) -> float:
    """Chance gives a mean of n values a square of variance / n."""
    pairs = trial.analysis.pairs
    pairs = pairs.nlargest(len(pairs) // 10, "collinearity")
    by_chance = pairs["variance"] / trial.analysis.conditionals.set_sizes[pairs["i"]]
    return float(np.sqrt((pairs["mean"] ** 2).mean() / by_chance.mean()))


def _coverage(trial: InkiTrial) -> float:
    """Each further component lowers the share without an active one by about the same factor."""
    uncovered = 1 - trial.analysis.activation.coverage
    return 1 - uncovered ** (COMPONENTS / len(trial.analysis.features))


def _set_size(trial: InkiTrial) -> float:
    return trial.analysis.activation.mean_set_size * PATCHES / trial.patches.used


def _small_features(trial: InkiTrial) -> float:
    features = trial.analysis.features
    small = (features["width"] * features["length"]).rank(pct=True) <= 1 - SELECTED_SHARE
    return float(features["r2"][~small].median() - features["r2"][small].median())


def _growth(extent: str, trial: InkiTrial) -> float:
    return float((trial.mean_patch_fits[extent] / trial.analysis.features[extent]).median())


PATCH_CLAIMS: list[Claim[InkiTrial]] = [
    Claim(
        "distant_variance",
        "2",
        "Normalisation is essential: without it, contrast makes all features look dependent",
        "Conditional variance of the least overlapping tenth of pairs, without it over with it",
        lambda trial: _distant_variance(trial.unnormalized) / _distant_variance(trial.analysis),
        evidence="figure-normalization",
        low=2,
    ),
    Claim(
        "unnormalized_error",
        "2",
        "Without normalisation, the features' shapes explain less",
        "Error of the variance model, without it over with it",
        lambda trial: trial.unnormalized.errors["variance"] / trial.errors["variance"].product,
        evidence="table-other-models",
        low=1.1,
        apart=Apart.SECOND_MEASURE,
    ),
    Claim(
        "collinear_signs",
        "2",
        "Turned to the active feature's sign, collinear features keep a sign too",
        "Conditional means of the most collinear tenth of pairs, as a multiple of chance",
        _collinear_means,
        evidence="figure-signs",
        low=2,
        style=".1f",
    ),
    Claim(
        "rounds",
        "3",
        "Ten rounds make the patches both white and of one norm",
        "Rounds until the eigenvalues agree to a millionth",
        lambda trial: trial.patches.whitening_rounds,
        evidence="table-normalization",
        published=10,
        high=10,
        style=".0f",
        discrete=True,
    ),
    Claim(
        "coverage",
        "3",
        "At α = 3, most patches have an active feature",
        f"Share of patches with an active feature, scaled to {COMPONENTS} components",
        _coverage,
        evidence="table-normalization",
        published=_COVERAGE,
        low=_COVERAGE - 0.05,
        high=_COVERAGE + 0.05,
        style=".1%",
    ),
    Claim(
        "set_size",
        "3",
        "A feature is active in a little over 1% of the patches",
        f"Mean size of the active sets, scaled to the paper's {PATCHES:,} patches",
        _set_size,
        evidence="table-normalization",
        published=_SET_SIZE,
        low=0.75 * _SET_SIZE,
        high=1.25 * _SET_SIZE,
        style=",.0f",
    ),
    Claim(
        "active_share",
        "3",
        "An active feature has at least 6.3% of its patch's variance",
        f"Least share in any patch, scaled to {COMPONENTS} components; eq. 4 gives 9/143",
        lambda trial: trial.least_share * len(trial.analysis.features) / COMPONENTS,
        evidence="table-normalization",
        published=0.063,
        low=0.0625,
        style=".2%",
        apart=Apart.THEOREM,
    ),
    Claim(
        "small_features",
        "4.1",
        "Gabor functions describe the smallest features less well",
        "Median R² of the larger features, less that of the smallest 31%",
        _small_features,
        evidence="figure-sizes",
        low=0,
        style=".3f",
    ),
    Claim(
        "longer",
        "4.2",
        "Mean patches are longer than their features",
        "Median ratio of their Gabors' lengths",
        partial(_growth, "length"),
        evidence="figure-extents",
        low=1,
        style=".3f",
    ),
    Claim(
        "wider",
        "4.2",
        "Mean patches extend further from the zero crossing",
        "Median ratio of their Gabors' widths",
        partial(_growth, "width"),
        evidence="figure-extents",
        low=1,
        style=".3f",
    ),
    Claim(
        "coactivity",
        "5",
        "A feature's changed statistics go with a changed chance of being active",
        "Correlation of that chance with its conditional variance, over the pairs",
        lambda trial: correlation(trial.coactivity, trial.analysis.pairs["variance"].to_numpy()),
        evidence="figure-coactivity",
        low=0.5,
    ),
]
