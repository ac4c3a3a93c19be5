"""The typical tuning of a basis's features and of its filters, which are its receptive fields."""

from dataclasses import asdict
from typing import Any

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


def median_tuning(features: pd.DataFrame, filters: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each measure, its median over the reliable fits, and that of filter less feature."""
    medians = {}
    for measure in MEASURES:
        feature, filter_ = (fits[measure].where(fits["reliable"]) for fits in (features, filters))
        series = {"features": feature, "filters": filter_, "difference": filter_ - feature}
        medians[measure] = {name: _median(values) for name, values in series.items()}
    return medians


def _median(values: "pd.Series[float]") -> dict[str, float] | None:
    """With the sign test's interval, which lies between two of the values. It takes six."""
    ordered = np.sort(values.dropna())
    count = len(ordered)
    outside = int((bdtr(np.arange(count), count, 0.5) <= (1 - LEVEL) / 2).sum()) - 1
    if outside < 0:
        return None
    median = Interval(*map(float, (np.median(ordered), ordered[outside], ordered[-1 - outside])))
    return asdict(median) | {"count": count}
