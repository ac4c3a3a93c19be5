"""The typical tuning of a basis's features and of its filters, which are its receptive fields."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr

from patchica.common.intervals import LEVEL, Interval

MEASURES = ("frequency_bandwidth", "orientation_bandwidth", "aspect_ratio")
FILTER_PREFIX = "filter_"


def filter_fits(components: pd.DataFrame) -> pd.DataFrame:
    """The filters' fits in a table of components, under the names that `fit_gabors` gives."""
    own = components.filter(regex=f"^(component$|{FILTER_PREFIX})")
    return own.rename(columns=lambda name: name.removeprefix(FILTER_PREFIX))


@dataclass(frozen=True)
class Median(Interval):
    """With the sign test's interval, which lies between two of the `count` values."""

    count: int


@dataclass(frozen=True)
class MedianTuning:
    """One measure's medians over the reliable fits. None where fewer than six have the measure."""

    features: Median | None
    filters: Median | None
    difference: Median | None  # filter less feature


def median_tuning(features: pd.DataFrame, filters: pd.DataFrame) -> dict[str, MedianTuning]:
    """For each of `MEASURES`."""
    medians = {}
    for measure in MEASURES:
        of_features = features[measure].where(features["reliable"])
        of_filters = filters[measure].where(filters["reliable"])
        medians[measure] = MedianTuning(
            _median(of_features), _median(of_filters), _median(of_filters - of_features)
        )
    return medians


def _median(values: "pd.Series[float]") -> Median | None:
    ordered = np.sort(values.dropna())
    count = len(ordered)
    # How many values the interval can leave out at each end.
    outside = int((bdtr(np.arange(count), count, 0.5) <= (1 - LEVEL) / 2).sum()) - 1
    if outside < 0:
        return None
    low, high = float(ordered[outside]), float(ordered[-1 - outside])
    return Median(float(np.median(ordered)), low, high, count)
