"""Two measured collections side by side: their differences, and their matched features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from patchica.basis.record import Basis
from patchica.common.arrays import Array
from patchica.dependence.descriptors import cosines
from patchica.jobs.difference.measures import Measure, Measured
from patchica.jobs.difference.resampling import Subsets, half_width_of_difference
from patchica.jobs.difference.summary import Change, PairAgreement


class Side(NamedTuple):
    """What one collection gave."""

    whole: Measured
    parts: list[Measured]  # of its subsets
    subsets: Subsets


def _compared(
    a: Side, b: Side, values_of: Callable[[Measured], Any], from_fits: Array | bool = False
) -> dict[str, Array]:
    """The fields of a `Change`, for an array of measures."""
    of_a, of_b = (np.array(values_of(side.whole)) for side in (a, b))
    first, second = (
        side.subsets.uncertainty(np.array([values_of(part) for part in side.parts]), from_fits)
        for side in (a, b)
    )
    change, reach = of_b - of_a, half_width_of_difference(first, second)
    return {
        "a": of_a,
        "b": of_b,
        "difference": change,
        "low": change - reach,
        "high": change + reach,
    }


def changes(a: Side, b: Side, measures: dict[str, Measure]) -> dict[str, Change]:
    from_fits = np.array([each.from_fits for each in measures.values()])
    compared = _compared(a, b, lambda found: [found.values[name] for name in measures], from_fits)
    rows = np.column_stack(list(compared.values())).tolist()
    return {
        name: Change(*(None if np.isnan(value) else value for value in row))
        for name, row in zip(measures, rows, strict=True)
    }


def pair_table(a: Side, b: Side) -> pd.DataFrame:
    i, j = np.nonzero(~np.eye(len(a.whole.conditionals.mean), dtype=bool))
    statistics = {
        "variance": _compared(a, b, lambda found: found.conditionals.variance[i, j]),
        "mean": _compared(a, b, lambda found: found.conditionals.mean[i, j]),
    }
    columns = {
        f"{statistic}_{name}": values
        for statistic, compared in statistics.items()
        for name, values in compared.items()
    }
    return pd.DataFrame({"i": i, "j": j, **columns})


def agreement(pairs: pd.DataFrame, statistic: str) -> PairAgreement:
    known = pairs.filter(like=statistic).dropna()
    if known.empty:
        return PairAgreement(None, None)
    of_a, of_b, _, low, high = known.to_numpy().T
    return PairAgreement(float(np.corrcoef(of_a, of_b)[0, 1]), float(np.mean(low * high > 0)))


def match_features(first: Basis, second: Basis) -> pd.DataFrame:
    """Each feature with at most one of the other basis, the most alike first."""
    k = len(first.basis)
    similarities = np.abs(cosines(np.concatenate([first.basis, second.basis]))[:k, k:])
    a, b = linear_sum_assignment(similarities, maximize=True)
    table = pd.DataFrame({"a": a, "b": b, "similarity": similarities[a, b]})
    return table.sort_values("similarity", ascending=False, kind="stable", ignore_index=True)
