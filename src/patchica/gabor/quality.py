"""Which Gabor fits can be believed, and which features enter the dependency analysis."""

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.gabor.function import Gabors

SELECTED_SHARE = 98 / 143  # the paper's
_SMALLEST_SHARE = 0.1

_MIN_R2 = 0.7
_FREE_PARAMETERS = 9
_CHANCE = 1e-8  # of one shape fitting noise so well; a fit tries in effect thousands
_MIN_CYCLES = 0.1  # per σ across the stripes
_MIN_PIXELS = 4.0


def fit_status(table: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """For each fit, "ok" or the first reason why its parameters can't be believed."""
    spare = max(shape[0] * shape[1] - _FREE_PARAMETERS, 0)
    by_chance = (1 - table["r2"]).clip(lower=0) ** (spare / 2) >= _CHANCE
    faults = {
        "constant": table["r2"].isna(),
        "poor fit": table["r2"] < _MIN_R2,
        "too few pixels": by_chance,
        "spot": _is_spot(table, shape),
        "too few cycles": table["frequency"] * table["width"] < _MIN_CYCLES,
    }
    return np.select([np.asarray(fault) for fault in faults.values()], list(faults), "ok")


def select_features(table: pd.DataFrame, eligible: Array) -> Array:
    """A mask of the paper's share of the features: the best fits, less the smallest tenth.

    A spot of a few pixels fits any orientation well, so its R² says little.
    """
    area = (table["width"] * table["length"]).to_numpy()
    small = area.argsort().argsort() < _SMALLEST_SHARE * len(table)
    order = np.lexsort((-table["r2"].to_numpy(), small))
    chosen = order[eligible[order]][: selection_size(len(table))]
    return np.isin(np.arange(len(table)), chosen)


def selection_size(components: int) -> int:
    return round(SELECTED_SHARE * components)


def _is_spot(table: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """Whether the envelope's energy lies in fewer than four pixels' worth of the grid."""
    gabors = Gabors.of(table)
    energy = gabors.envelope(*gabors.coordinates(shape)) ** 2
    return energy.sum(1) ** 2 <= _MIN_PIXELS * np.square(energy).sum(1)
