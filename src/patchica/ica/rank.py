"""Which directions of a data set are signal, and which only the rounding of its numbers.

The rounding to the data's own precision is known. Earlier roundings show only as a gap in the
spectrum, with directions of the right size beneath it.
"""

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.ica.precision import UNIFORM_SPREAD, Rounding, grid_step
from patchica.ica.spectrum import Spectrum

# The weakest direction of a random mixture lies g times beneath the next about once in g times.
# So the less else speaks for a rounding, the wider the gap that it needs.
_GRID_GAP, _ARITHMETIC_GAP, _GUESS_GAP = 5, 100, 1000
_GRID_FIT = (0.7, 1.3)  # a lone spread beneath the gap, as a share of the grid's rounding
_GRID_REACH = 3  # the same for the widest of several
_FLOAT32_FIT = (0.4, 3)  # the same for the rounding of float32

# How far the weakest direction must lie above the rounding, if none, one or more were lost to it.
# Beneath the first, rounding is a tenth of its variance. Beneath the others, the lost directions
# may well have been the mixture's own.
_LEAST_MARGINS = (3, 1000, 100)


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
    gap = _widest_gap(real)
    if gap > _GRID_GAP:
        real = real.only(~_on_decimal_grid(real, data, chance))
    if gap > _ARITHMETIC_GAP:
        real = real.only(~_beneath_gap(real, real.rounding.generous_bound, _ARITHMETIC_GAP))
    if gap > _GUESS_GAP and real.rounding.precision == "float64":
        real, notes = _without_float32_rounding(real, components)
    if components is None or components >= len(real.spreads):
        notes += _precision_notes(real)
    return real, notes


def _widest_gap(spectrum: Spectrum) -> float:
    spreads = np.sort(spectrum.spreads)
    return float((spreads[1:] / spreads[:-1]).max(initial=1))


def _beneath_gap(spectrum: Spectrum, noise: Array | float, gap: float) -> Array:
    """The directions that this noise explains, if all others lie `gap` times above them."""
    spreads = spectrum.spreads
    low = spreads < spectrum.along_axes(noise)
    clear = low.any() and not low.all() and spreads[~low].min() > gap * spreads[low].max()
    return low & clear


def _on_decimal_grid(spectrum: Spectrum, data: Blocks, chance: float) -> Array:
    """The directions that come from rounding to whole numbers, or to some decimals."""
    implied_steps = spectrum.spreads / spectrum.along_axes(UNIFORM_SPREAD)
    step = grid_step(data)
    if not step:
        return np.zeros(len(implied_steps), bool)
    # Discrete sources repeat the same few errors, whose spread may be anything up to half a step.
    is_alone = np.sum(implied_steps < _GRID_REACH * step) == 1
    least, most = _GRID_FIT if is_alone else (0, _GRID_REACH)
    low = _beneath_gap(spectrum, most * chance * step * UNIFORM_SPREAD, _GRID_GAP)
    # A column of few levels, such as a flag, is exact.
    many_levels = spectrum.scale > _GRID_GAP * step
    from_many_levels = (many_levels @ spectrum.axes[:, low] ** 2 > 0.9).all()
    return low & (from_many_levels and implied_steps.min() > least * (2 - chance) * step)


def _without_float32_rounding(
    spectrum: Spectrum, components: int | None
) -> tuple[Spectrum, list[str]]:
    """For data that may have been float32 once, and was scaled or filtered in float64 since."""
    rounding = Rounding("float32", spectrum.rounding.mean, spectrum.rounding.spread)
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
    lost = len(spectrum.scale) - spectrum.without_row_means - k
    if margin > _LEAST_MARGINS[np.clip(lost, 0, 2)]:
        return []
    return [
        f"The data's weakest directions sink into the rounding of {rounding.precision}, so its "
        f"{k} components may be noisy or too few. Remove any offset before the data is rounded, "
        "store it more precisely, or ask for fewer components."
    ]
