"""What Arlt and Brause (1998) claim of their letters, and the rule by which each is judged."""

from functools import partial

import pandas as pd

from patchica.jobs.papers.claims import Apart, Claim
from patchica.principal.letter_experiment import BLIND_SPOT, LetterRuns
from patchica.principal.letters import NAMES

_RECOVERED = 0.95  # correlation

_claim = partial(Claim[LetterRuns], on="our letters")


def _same_order(entropy: str, runs: LetterRuns) -> float:
    table = runs.rare.table
    # Rounded, as a perfect agreement may come out a little under 1.
    return round(table[[entropy, "event_probability"]].corr("spearman").to_numpy()[0, 1], 6)


def _recovered(table: pd.DataFrame) -> float:
    return (table["match"] > _RECOVERED).sum()


LETTER_CLAIMS: list[Claim[LetterRuns]] = [
    _claim(
        "order_fine",
        "2",
        "For P ≤ 0.5, the components' order by entropy is their order by probability",
        "Their rank correlation, with entropy over 256 bins",
        partial(_same_order, "event_entropy"),
        evidence="table-other-letters",
        published=1,
        low=1,
        style=".3f",
        discrete=True,
    ),
    _claim(
        "order_coarse",
        "2",
        "The two orders agree once the sources are quantised to their two values",
        "Their rank correlation, with entropy over 2 bins",
        partial(_same_order, "event_one_bit_entropy"),
        evidence="table-other-letters",
        low=1,
        style=".3f",
        discrete=True,
        apart=Apart.SECOND_MEASURE,
    ),
    _claim(
        "recovered",
        "3",
        "The Hebbian network with tanh recovers the letters",
        f"Primitives with a correlation above {_RECOVERED}",
        lambda runs: _recovered(runs.papers.table),
        evidence="figure-letters",
        published=len(NAMES),
        low=len(NAMES),
        style=".0f",
        discrete=True,
    ),
    _claim(
        "recovered_blind",
        "3",
        "The network recovers the letters at any probability",
        f"Primitives with a correlation above {_RECOVERED}, with every letter at P = {BLIND_SPOT}",
        lambda runs: _recovered(runs.blind.table),
        evidence="table-other-letters",
        low=len(NAMES),
        style=".0f",
        discrete=True,
        apart=Apart.UNSAID,
    ),
    _claim(
        "pca_entropy",
        "3",
        "The whitened PCA components are nearly Gaussian",
        "Their mean entropy in bits; a Gaussian's is about 7.2",
        lambda runs: runs.papers.table["pca_entropy"].mean(),
        evidence="table-principal",
        published=7.38,
        low=6.9,
        high=7.6,
    ),
    _claim(
        "blur",
        "3",
        "The ICA components are slightly blurred versions of the two-valued sources",
        "Largest spread about the two values, as a share of their distance",
        lambda runs: runs.papers.table["blur"].max(),
        evidence="figure-distributions",
        high=0.25,
        style=".0%",
    ),
    _claim(
        "eq8_error",
        "3",
        "Eq. 8 estimates the probabilities",
        "Largest error",
        lambda runs: (
            (runs.papers.table["eq8_probability"] - runs.papers.table["probability"]).abs().max()
        ),
        evidence="table-letters",
        published=0.092,
        high=0.1,
        style=".3f",
    ),
    _claim(
        "entropy_ratio",
        "3",
        "ICA reduces a single source's information dramatically",
        "Mean entropy of ICA over that of whitened PCA",
        lambda runs: (
            runs.papers.table["ica_entropy"].mean() / runs.papers.table["pca_entropy"].mean()
        ),
        evidence="table-letters",
        published=0.58,
        high=0.75,
    ),
    _claim(
        "entropy_excess",
        "3",
        "The recovered sources still have more entropy than the true ones",
        "Mean excess in bits",
        lambda runs: (
            runs.papers.table["ica_entropy"] - runs.papers.table["source_entropy"]
        ).mean(),
        evidence="table-letters",
        published=3.36,
        low=0.1,
    ),
    _claim(
        "coarse_excess",
        "3",
        "Rigorous quantisation takes that excess away",
        "Largest difference from a true source's entropy in bits, with 2 bins",
        lambda runs: (
            (runs.papers.table["one_bit_entropy"] - runs.papers.table["source_entropy"]).abs().max()
        ),
        evidence="table-letters",
        high=0.01,
        style=".3f",
    ),
]
