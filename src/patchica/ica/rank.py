"""Which directions of a data set are signal, and which only the rounding of its numbers.

The rounding to the data's own precision is known. Earlier roundings show only as a gap in the
spectrum, with directions of the right size beneath it. A gap is the ratio of two
neighbouring spreads. The data behind the thresholds is not on record; tests/test_ica_rank.py checks
them on planted sources.
"""

from functools import partial

import numpy as np

from patchica.blocks.arithmetic import centered_responses
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.ica.adaptive import fit_contrast
from patchica.ica.precision import UNIFORM_SPREAD, Precision, Rounding, grid_step
from patchica.ica.spectrum import Spectrum

# The weakest direction of a random mixture lies g times beneath the next about once in g times.
# So the less else speaks for a rounding, the wider the gap that it needs.
_GRID_GAP = 5  # All values lie on a decimal grid, whose rounding has just that spread.
_ARITHMETIC_GAP = 100  # Long sums in the data's own precision could have left it.
_GUESS_GAP = 1000  # The data is float64, and only may have been float32 once.

_GRID_MISFIT = 1.1  # the factor by which a spread may miss that of the grid's rounding
_GRID_ROWS = 4000  # to judge the distribution of the errors by
_MAX_ROUNDING_STRENGTH = 1.2  # Uniform errors have a strength of 0.94, and discrete data has more.
_FLOAT32_MISFIT = (0.4, 3)  # the spreads beneath the gap, as multiples of float32's rounding

# How many times the weakest direction must exceed the rounding, for there to be no warning.
_MARGIN_IF_NONE_LOST = 3  # Beneath this, rounding is a tenth of its variance.
# Beneath these, the directions that were lost to rounding may well have been the mixture's own.
_MARGIN_IF_ONE_LOST = 1000
_MARGIN_IF_MORE_LOST = 100


def without_rounding(
    spectrum: Spectrum, data: Blocks, components: int | None, exact_decimals: bool
) -> tuple[Spectrum, list[str]]:
    """The real directions, and notes on those that could be either."""
    chance = _chance(data)
    real = spectrum.only(spectrum.spreads > chance * spectrum.along_axes(spectrum.rounding.bound))
    if not real.spreads.size:
        raise InputError("The data has no variance beyond the rounding of its numbers.")
    notes: list[str] = []
    gap = _widest_gap(real)
    step = grid_step(data) if gap > _GRID_GAP and not exact_decimals else 0
    if step:
        real = real.only(~_on_decimal_grid(real, data, step, chance))
    if gap > _ARITHMETIC_GAP:
        real = real.only(~_beneath_gap(real, real.rounding.generous_bound, _ARITHMETIC_GAP))
    if gap > _GUESS_GAP and real.rounding.precision == "float64":
        real, notes = _without_float32_rounding(real, components)
    if components is None or components >= len(real.spreads):
        notes += _precision_notes(real)
        if step:
            notes += _grid_notes(real, step)
    return real, notes


def are_above_rounding(spreads: Array, mean: Array, precision: Precision, data: Blocks) -> bool:
    """Whether the rules above would keep directions with these spreads, and have nothing to say.

    The spreads are the leading ones of the columns as they are, which no column's own exceeds.
    """
    gap = spreads.max() / spreads.min()
    rounding = Rounding(precision, np.abs(mean).max(keepdims=True), spreads.max(keepdims=True))
    noise = _MARGIN_IF_MORE_LOST * rounding.storage.item()
    if gap > _GRID_GAP:
        noise = max(noise, grid_step(data))
    return bool(gap < _GUESS_GAP and spreads.min() > _chance(data) * noise)


def _chance(data: Blocks) -> float:
    """Among many directions of pure noise, some are so much wider (Marchenko and Pastur)."""
    return 1 + (data.columns / data.rows) ** 0.5


def _widest_gap(spectrum: Spectrum) -> float:
    spreads = np.sort(spectrum.spreads)
    return float((spreads[1:] / spreads[:-1]).max(initial=1))


def _beneath_gap(spectrum: Spectrum, noise: Array | float, gap: float) -> Array:
    """The directions that this noise explains, if all others lie `gap` times above them."""
    spreads = spectrum.spreads
    low = spreads < spectrum.along_axes(noise)
    has_gap = low.any() and not low.all() and spreads[~low].min() > gap * spreads[low].max()
    return low if has_gap else np.zeros_like(low)


def _on_decimal_grid(spectrum: Spectrum, data: Blocks, step: float, chance: float) -> Array:
    """The directions that come from rounding to whole numbers, or to some decimals.

    Counts and prices are exact, and may differ by as little. But rounding spreads equally far in
    every direction, and the errors of several columns add up to nearly a Gaussian.
    """
    rounding = step * UNIFORM_SPREAD
    least, most = rounding / _GRID_MISFIT / chance, rounding * _GRID_MISFIT * chance
    low = _beneath_gap(spectrum, most, _GRID_GAP)
    if not low.any() or (spectrum.spreads < spectrum.along_axes(least)).any():
        return np.zeros_like(low)
    sample = data.pick(_GRID_ROWS, np.random.default_rng(0))
    filters = spectrum.only(low).whitening_matrix()
    errors = sample.map(partial(centered_responses, spectrum.mean, filters))
    strength = fit_contrast(errors, np.eye(errors.columns)).strength
    return low if strength.max() < _MAX_ROUNDING_STRENGTH else np.zeros_like(low)


def _grid_notes(spectrum: Spectrum, step: float) -> list[str]:
    """Rounded mixtures of discrete sources have discrete errors, which look like sources."""
    low = _beneath_gap(spectrum, step, _ARITHMETIC_GAP)
    if low.sum() < 2:
        return []
    return [
        f"{low.sum()} of the data's {len(low)} directions spread less than its step of {step:g}. "
        f"If they are its rounding, ask for {len(low) - low.sum()} components."
    ]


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
    misfit = (spectrum.spreads / spectrum.along_axes(rounding.storage))[low].max()
    if _FLOAT32_MISFIT[0] < misfit < _FLOAT32_MISFIT[1]:
        return spectrum.only(~low), []
    if components is not None:  # The user has said how many there are.
        return spectrum, []
    note = (
        f"The data has {len(kept)} clear directions. What lies {gap:.0e} times beneath them was "
        f"taken for errors of arithmetic. To keep it, ask for {len(low)} components."
    )
    return spectrum.only(~low), [note]


def _precision_notes(spectrum: Spectrum) -> list[str]:
    k = len(spectrum.spreads)
    rounding = spectrum.rounding
    margin = (spectrum.spreads / spectrum.along_axes(rounding.storage)).min()
    lost = spectrum.full_rank - k
    if lost <= 0:
        needed = _MARGIN_IF_NONE_LOST
    elif lost == 1:
        needed = _MARGIN_IF_ONE_LOST
    else:
        needed = _MARGIN_IF_MORE_LOST
    if margin > needed:
        return []
    return [
        f"The data's weakest directions sink into the rounding of {rounding.precision}, so its "
        f"{k} components may be noisy or too few. Remove any offset before the data is rounded, "
        "store it more precisely, or ask for fewer components."
    ]
