"""What the ranking of components found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from patchica.common.arrays import Array
from patchica.principal.measurements import Measurements
from patchica.results.basis import Basis


@dataclass(frozen=True)
class Picture:
    """A part of one input, whose sides are multiples of `tile`, to show reconstructions of."""

    pixels: Array
    tile: int


@dataclass(frozen=True, eq=False, repr=False)
class RankFindings:
    """The record of one ranking. Each table is the CSV file of its name.

    Attributes
    ----------
    basis : the components, in the order asked for
    components, truncation, quantization, dropping, rate_distortion : the tables
    results : the figures, as in `results.json`
    """

    basis: Basis
    components: pd.DataFrame
    rate_distortion: pd.DataFrame
    measurements: Measurements
    picture: Picture
    results: dict[str, Any]

    @property
    def truncation(self) -> pd.DataFrame:
        return self.measurements.truncation

    @property
    def quantization(self) -> pd.DataFrame:
        return self.measurements.quantization

    @property
    def dropping(self) -> pd.DataFrame:
        return self.measurements.dropping
