"""Which Gabor fits can be believed."""

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.gabor.bounds import shape_bounds
from patchica.gabor.function import Gabors, nyquist

# These fits leave one parameter in doubt, such as the frequency or the length. Unlike the other
# unreliable ones, they still tell where a filter lies and which way its stripes run.
PARTLY_SOUND = ("too few cycles", "Nyquist limit", "at a bound")
MIN_RELIABLE_SHARE = 1 / 5  # The features of photographs have twice that or more.

# The data behind these limits is not on record. Tests on planted Gabors and noise check them.
_MIN_R2 = 0.7  # A fit that explains less does not describe its filter.
_FREE_PARAMETERS = 9  # those of the shape, and amplitude, phase and offset
_CHANCE = 1e-8  # of one shape fitting noise so well; a fit tries in effect thousands
_MIN_CYCLES = 0.1  # per σ across the stripes. With fewer, the frequency cannot be identified.
_MIN_PIXELS = 4.0  # An envelope over so few fits any orientation.
# Any nearer, a wave and its alias drift apart by under a tenth of a cycle in two pixels. Amplitude
# then trades against phase, and a checkerboard runs along either diagonal.
_MAX_SHARE_OF_NYQUIST = 0.95
_NEAR_BOUND = 0.005  # The fit stops when steps gain little, which may be just short of the bound.


def fit_status(table: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """For each fit, "ok" or the first reason why its parameters can't be believed."""
    degrees_of_freedom = max(shape[0] * shape[1] - _FREE_PARAMETERS, 0)
    by_chance = (1 - table["r2"]).clip(lower=0) ** (degrees_of_freedom / 2) >= _CHANCE
    faults = {
        "constant": table["r2"].isna(),
        "poor fit": table["r2"] < _MIN_R2,
        "too few pixels": by_chance,
        "spot": _is_spot(table, shape),
        "too few cycles": table["frequency"] * table["width"] < _MIN_CYCLES,
        "Nyquist limit": _share_of_nyquist(table) > _MAX_SHARE_OF_NYQUIST,
        "at a bound": _is_at_bound(table, shape),
    }
    return np.select([np.asarray(fault) for fault in faults.values()], list(faults), "ok")


def bank_notes(table: pd.DataFrame) -> list[str]:
    """A note if the tuning of the reliable fits cannot stand for that of the bank."""
    if table["reliable"].mean() >= MIN_RELIABLE_SHARE:
        return []
    return [f"{too_few_sound(table, 'fits')} The tuning below leaves out all the others."]


def too_few_sound(table: pd.DataFrame, what: str) -> str:
    """The first sentence of a note, in which `what` names the table's rows."""
    counts = table.loc[~table["reliable"], "status"].value_counts()
    faults = ", ".join(f"{fault}: {count}" for fault, count in counts.items())
    return (
        f"Too few Gabor fits are sound: {table['reliable'].sum()} of the {len(table)} {what} are "
        f"reliable ({faults})."
    )


def _share_of_nyquist(table: pd.DataFrame) -> Array:
    return table["frequency"].to_numpy() / nyquist(table["orientation"].to_numpy())


def _is_at_bound(table: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """Whether a parameter has the value of its bound, and so not one that the filter gave it."""
    lower, upper = shape_bounds(shape)
    place, sizes = table[["x", "y", "orientation"]], np.log(table[["width", "length"]])
    fitted = np.column_stack([place, _share_of_nyquist(table), sizes])
    return (np.minimum(fitted - lower, upper - fitted) < _NEAR_BOUND).any(1)


def _is_spot(table: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """Whether the envelope's energy lies in fewer than four pixels' worth of the grid."""
    gabors = Gabors.of(table)
    energy = gabors.envelope(*gabors.coordinates(shape)) ** 2
    return energy.sum(1) ** 2 <= _MIN_PIXELS * np.square(energy).sum(1)
