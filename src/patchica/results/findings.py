"""What Inki's analysis found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.dependence.conditional import Conditionals
from patchica.dependence.modelling import STATISTICS
from patchica.dependence.partners import Partners
from patchica.dependence.product import ProductModel
from patchica.dependence.shape_modelling import ShapeDependence
from patchica.results.basis import Basis


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The record of one analysis.

    Attributes
    ----------
    basis : the components
    features : a row for each component, as in `features.csv`
    pairs : a row for each ordered pair of selected features, as in `pairs.csv`
    conditionals : the conditional means and variances of all components, (k, k) each
    models : the product model of "variance" and of "mean"
    results : the figures, as in `results.json`
    shape_models : the best and the readable models, and their descriptors
    partners : each component's strongest partners and their histograms

    The last two go past the paper, and are None in its reproduction.
    """

    basis: Basis
    features: pd.DataFrame
    pairs: pd.DataFrame
    conditionals: Conditionals
    models: dict[str, ProductModel]
    results: dict[str, Any]
    shape_models: ShapeDependence | None = None
    partners: Partners | None = None

    @property
    def all_pairs(self) -> pd.DataFrame:
        """A row for each ordered pair of components, selected or not, as in `all_pairs.csv`."""
        i, j = np.nonzero(~np.eye(len(self.features), dtype=bool))
        matrices = {name: statistic(self.conditionals) for name, statistic in STATISTICS.items()}
        if self.shape_models:
            predicted = self.shape_models.predicted
            matrices |= {f"{name}_best_held_out": values for name, values in predicted.items()}
        return pd.DataFrame({"i": i, "j": j} | {name: m[i, j] for name, m in matrices.items()})

    @property
    def mean_patches(self) -> Array:
        """Shaped like the basis: the mean of each active set, or NaN where the set is empty."""
        features = self.basis.basis
        return (self.conditionals.mean @ features.reshape(len(features), -1)).reshape(
            features.shape
        )
