"""What one seed's experiments found. The claims take their measures from it."""

from dataclasses import dataclass

import pandas as pd

from patchica.common.arrays import Array
from patchica.jobs.analysis.findings import PaperFindings
from patchica.jobs.analysis.published import InSampleErrors
from patchica.jobs.learning.result import PatchCounts


@dataclass(frozen=True, eq=False)
class PairFindings:
    """The little that is asked of the patches without normalisation."""

    pairs: pd.DataFrame  # with each one's overlap and variance
    errors: dict[str, float]  # of each statistic's product model, in-sample


@dataclass(frozen=True, eq=False)
class InkiTrial:
    analysis: PaperFindings
    unnormalized: PairFindings
    patches: PatchCounts
    errors: dict[str, InSampleErrors]  # for each statistic
    mean_patch_fits: pd.DataFrame  # of the selected features, with their index
    curves: pd.DataFrame  # for each statistic and descriptor: its peak, range and share
    likeness: pd.Series  # for each descriptor, the correlation of its two curves
    asymmetry: float  # of the variance's width curve
    coactivity: Array  # for each pair, how often j is active while i is
    least_share: float  # of a patch's variance that an active component has
    other_errors: dict[str, float]  # of the product models that the paper tried and left
