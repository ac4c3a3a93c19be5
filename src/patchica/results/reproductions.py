"""What the experiments of the two papers found."""

from dataclasses import dataclass

import pandas as pd

from patchica.common.arrays import Array
from patchica.principal.letter_experiment import LetterRuns
from patchica.principal.measurements import Measurements
from patchica.results.claims import Verdicts
from patchica.results.findings import Findings
from patchica.results.ranks import Picture


@dataclass(frozen=True, eq=False)
class InkiRun:
    """One seed's analysis, and what the paper's claims need beside it."""

    analysis: Findings
    unnormalized: Findings
    mean_patch_fits: pd.DataFrame  # of the selected features, with their index
    curves: pd.DataFrame  # for each statistic and descriptor: its peak, range and share
    likeness: pd.Series  # for each descriptor, the correlation of its two curves
    asymmetry: float  # of the variance's width curve
    coactivity: Array  # for each pair, how often j is active while i is
    least_share: float  # of a patch's variance that an active component has
    other_errors: dict[str, float]  # of the product models that the paper tried and left


@dataclass(frozen=True, eq=False, repr=False)
class InkiFindings(Verdicts):
    """The verdicts, with the first seed's analysis with and without normalisation."""

    run: InkiRun

    @property
    def analysis(self) -> Findings:
        return self.run.analysis

    @property
    def unnormalized(self) -> Findings:
        return self.run.unnormalized


@dataclass(frozen=True, eq=False, repr=False)
class ArltBrauseFindings(Verdicts):
    """The verdicts, with the first seed's letters and its first photograph."""

    letters: LetterRuns
    measurements: Measurements
    picture: Picture

    @property
    def features(self) -> Array:
        basis = self.measurements.orderings["virtual_variance"].basis
        return basis.reshape(-1, self.picture.tile, self.picture.tile)
