"""Which directions of a data set are signal, and which only the rounding of its numbers.

The rounding to the data's own precision is known. Earlier roundings show only as a gap in the
spectrum, with directions of the right size beneath it.
"""

from dataclasses import replace

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.ica.precision import UNIFORM_SPREAD, lies_on_grid
from patchica.ica.spectrum import Spectrum

# The weakest direction of a random mixture lies g times beneath the next about once in g times.
# So the less else speaks for a rounding, the wider the gap that it needs.
_GRID_GAP, _ARITHMETIC_GAP, _GUESS_GAP = 5, 100, 1000
_GRID_FIT = (0.7, 1.3)  # the spreads beneath the gap, as shares of the grid's rounding
_FLOAT32_FIT = (0.4, 3)  # the same for the rounding of float32

# Within the first factor of the rounding, that is a tenth of a direction's variance. Within the
# second, a lost direction may well have been one of the mixture's.
_NOISY, _NO_CLEAR_GAP = 3, 100


def without_rounding(
    spectrum: Spectrum, data: Blocks, components: int | None
) -> tuple[Spectrum, list[str]]:
    """The real directions, and notes on those that could be either."""
    # Among many directions of pure noise, chance makes some wider (Marchenko and Pastur).
    chance = 1 + np.sqrt(data.columns / data.rows)
    real = spectrum.only(spectrum.spreads > chance * spectrum.along_axes(spectrum.rounding.bound))
    if not real.spreads.size:
        raise InputError("The data has no variance beyond the rounding of its numbers.")
    notes: list[str] = []
    if _has_gap(real, _GRID_GAP):
        real = real.only(~_on_decimal_grid(real, data, chance))
    if _has_gap(real, _ARITHMETIC_GAP):
        real = real.only(~_beneath_gap(real, real.rounding.generous_bound, _ARITHMETIC_GAP))
    if _has_gap(real, _GUESS_GAP) and real.rounding.precision == "float64":
        real, notes = _without_float32_rounding(real, components)
    if components is None or components >= len(real.spreads):
        notes += _precision_notes(real)
    return real, notes


def _has_gap(spectrum: Spectrum, gap: float) -> bool:
    spreads = np.sort(spectrum.spreads)
    return bool((spreads[1:] > gap * spreads[:-1]).any())


def _beneath_gap(spectrum: Spectrum, noise: Array | float, gap: float) -> Array:
    """The directions that this noise explains, if all others lie `gap` times above them."""
    spreads = spectrum.spreads
    low = spreads < spectrum.along_axes(noise)
    clear = low.any() and not low.all() and spreads[~low].min() > gap * spreads[low].max()
    return low & clear


def _on_decimal_grid(spectrum: Spectrum, data: Blocks, chance: float) -> Array:
    """The directions that come from rounding to whole numbers, or to some decimals."""
    implied_steps = spectrum.spreads / spectrum.along_axes(UNIFORM_SPREAD)
    step = 10.0 ** min(0, round(np.log10(implied_steps.min())))
    least, most = _GRID_FIT[0] * (2 - chance) * step, _GRID_FIT[1] * chance * step
    low = _beneath_gap(spectrum, most * UNIFORM_SPREAD, _GRID_GAP)
    # A column of few levels, such as a flag, is exact.
    many_levels = spectrum.scale > _GRID_GAP * step
    from_many_levels = (many_levels @ spectrum.axes[:, low] ** 2 > 0.9).all()
    fits = low.any() and implied_steps.min() > least and from_many_levels
    return low & (fits and lies_on_grid(data, step))


def _without_float32_rounding(
    spectrum: Spectrum, components: int | None
) -> tuple[Spectrum, list[str]]:
    """For data that may have been float32 once, and was scaled or filtered in float64 since."""
    rounding = replace(spectrum.rounding, precision="float32")
    low = _beneath_gap(spectrum, rounding.generous_bound, _GUESS_GAP)
    if not low.any():
        return spectrum, []
    kept = spectrum.spreads[~low]
    gap = kept.min() / spectrum.spreads[low].max()
    if gap < kept.max() / kept.min():  # The spectrum falls that steeply all along.
        return spectrum, []
    fit = (spectrum.spreads / spectrum.along_axes(rounding.storage))[low].max()
    if _FLOAT32_FIT[0] < fit < _FLOAT32_FIT[1]:
        return spectrum.only(~low), []
    if components is not None:  # The user has said how many there are.
        return spectrum, []
    note = (
        f"The data has {len(kept)} clear directions. What lies {gap:.0e} times beneath them was "
        f"taken for errors of arithmetic. To keep it, ask for {len(low)} components."
    )
    return spectrum.only(~low), [note]


def _precision_notes(spectrum: Spectrum) -> list[str]:
    k, rounding = len(spectrum.spreads), spectrum.rounding
    margin = (spectrum.spreads / spectrum.along_axes(rounding.storage)).min()
    lost_some = k < len(spectrum.scale) - spectrum.without_row_means
    if margin > (_NO_CLEAR_GAP if lost_some else _NOISY):
        return []
    return [
        f"The data's weakest directions sink into the rounding of {rounding.precision}, so its "
        f"{k} components may be noisy or too few. Remove any offset before the data is rounded, "
        "store it more precisely, or ask for fewer components."
    ]
