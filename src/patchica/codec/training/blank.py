"""The model that knows nothing, from which training from scratch starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.fft import dct
from scipy.special import expit

from patchica.codec.format.model import Model
from patchica.codec.format.rangecoder import PROBABILITY_BITS
from patchica.codec.format.transform import layout
from patchica.codec.format.transform.layout import BASIS_BITS, CELL, LEVELS
from patchica.codec.format.transform.logits import LOGITS, SQUASH_BITS, SQUASH_SIZE
from patchica.common.arrays import Array

# Trellis-coded quantisation: the next state for an even and an odd index, and the quantiser. The
# first has the even multiples of the step, the second the odd ones and zero. More states code
# photographs worse, since runs of zeros keep them in the second.
_FOUR_STATES = ((0, 2, 0), (2, 0, 0), (1, 3, 1), (3, 1, 1))
# In 64ths, and closest together near 0.
_SLOPES = (0, 2, 4, 7, 11, 17, 26, 40, -2, -4, -7, -11, -17, -26, -40, 64)
_FILTER_WINDOW = (2, 6)  # the stride and the side

# Until it is fitted, an expected magnitude follows mostly the running mean.
_RECENT_WEIGHT, _SURROUNDING_WEIGHT = 0.7, 0.05
# Frequencies are ordered by row^p + column^p. With p under 1, those near the axes come sooner.
_ORDER_POWER = 0.8


@dataclass(frozen=True)
class Design:
    """The sizes of a model. The first three have an entry for each level."""

    modes: tuple[int, ...] = (16, 32, 16, 8)
    rotated: tuple[int, ...] = (16, 64, 64, 64)  # how many frequencies a basis spans
    borders: tuple[tuple[int, int], ...] = ((2, 4), (2, 8), (2, 16), (1, 16))  # depth and reach
    states: tuple[tuple[int, int, int], ...] = _FOUR_STATES
    slopes: tuple[int, ...] = _SLOPES
    rate: int = 80  # at which the logits adapt while a tile is coded


def to_fixed_point(values: Array, bits: int, limit: int = np.iinfo(np.int16).max) -> Array:
    """As int16 with this many fractional bits, and within ±`limit`."""
    return np.clip(np.rint(values * 2.0**bits), -limit, limit).astype(np.int16)


def blank_model(design: Design) -> Model:
    logits = (np.arange(SQUASH_SIZE) + 0.5 - SQUASH_SIZE / 2) / 2**SQUASH_BITS
    arrays: dict[str, Any] = {
        "states": design.states,
        "slopes": design.slopes,
        "rate": [design.rate],
        "logits": np.zeros(LOGITS),
        "squash": np.maximum(to_fixed_point(expit(logits), PROBABILITY_BITS), 1),
        "luma_window": _FILTER_WINDOW,
        "chroma_window": _FILTER_WINDOW,
    }
    for level in range(LEVELS):
        arrays |= {f"{name}_{level}": array for name, array in _blank_level(design, level).items()}
    return Model({name: np.array(array, np.int16) for name, array in arrays.items()})


def _blank_level(design: Design, level: int) -> dict[str, Any]:
    """Every mode is the plain DCT, without prediction."""
    modes, rotated = design.modes[level], design.rotated[level]
    depth, reach = design.borders[level]
    side = CELL << level
    rows, columns = np.indices((side, side)).reshape(2, -1)
    weights = np.zeros((modes, side**2, layout.INPUTS))
    weights[..., layout.RECENT] = _RECENT_WEIGHT
    weights[..., layout.FIRST_SURROUNDING :] = _SURROUNDING_WEIGHT
    return {
        "border": (depth, reach),
        "dct": to_fixed_point(dct(np.eye(side), axis=0, norm="ortho"), BASIS_BITS),
        "frequencies": np.argsort(rows**_ORDER_POWER + columns**_ORDER_POWER, kind="stable"),
        "bases": to_fixed_point(np.tile(np.eye(rotated), (modes, 1, 1)), BASIS_BITS),
        "predictors": np.zeros((modes, rotated, depth * (depth + 2 * side + reach))),
        "order": np.tile(np.arange(side**2), (modes, 1)),
        "partners": np.zeros((modes, side**2, layout.PARTNERS)),
        "weights": to_fixed_point(weights, layout.DEPENDENCY_BITS),
    }
