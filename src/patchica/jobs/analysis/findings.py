"""What Inki's own analysis found, in `analyze` and in its reproduction alike."""

from dataclasses import dataclass

import pandas as pd

from patchica.basis.record import Basis
from patchica.common.arrays import Array, as_rows
from patchica.dependence.bands import BandedModel
from patchica.dependence.conditional import Conditionals
from patchica.dependence.modelling import ProductFit, SelectedPairs
from patchica.gabor.tuning import MedianTuning
from patchica.jobs.analysis.summary import Activation, GaborCounts


def modelled_side(basis: Basis) -> str:
    """The dual of a bank that is far from orthogonal says little of where its filters lie."""
    return "filters" if basis.meta.get("dual") else "features"


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The part that figures are drawn from. `Analysis` describes the fields."""

    basis: Basis
    features: pd.DataFrame
    pairs: pd.DataFrame
    conditionals: Conditionals
    models: dict[str, BandedModel]

    @property
    def modelled(self) -> str:
        """Whose Gabor fits describe the pairs: the "features", or a given bank's "filters"."""
        return modelled_side(self.basis)

    @property
    def mean_patches(self) -> Array:
        """Shaped like the basis: the mean of each active set, or NaN where the set is empty."""
        features = self.basis.basis
        flat = self.conditionals.mean @ as_rows(features)
        return flat.reshape(features.shape)


@dataclass(frozen=True, eq=False, repr=False)
class PaperFindings(Findings):
    """With what a summary or a further model needs."""

    selected: SelectedPairs
    products: dict[str, ProductFit]
    activation: Activation
    gabor: GaborCounts
    tuning: dict[str, MedianTuning]
