"""What a comparison of codecs found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from patchica.common.arrays import Array

OURS = "patchica"
PSNR_RANGE = (28.0, 42.0)


@dataclass(frozen=True)
class Sighting:
    """A crop of a decoded file, or of the original, with the whole file's size and PSNR."""

    name: str
    size: int
    psnr: float
    pixels: Array


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonFindings:
    """`curves` is `curves.csv`, a row for each file, and `results` is `results.json`."""

    curves: pd.DataFrame
    sightings: list[list[Sighting]]
    results: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class ExactFindings:
    """`sizes` is `sizes.csv`, a row for each file, and `results` is `results.json`."""

    sizes: pd.DataFrame
    results: dict[str, Any]
