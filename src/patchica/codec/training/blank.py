"""The model that knows nothing, from which training from scratch starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.fft import dct
from scipy.special import expit

from patchica.codec.format.model import Model
from patchica.codec.format.rangecoder import PROBABILITY_BITS
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.layout import BASIS_BITS, CELL
from patchica.common.arrays import Array

# Trellis-coded quantisation: the next state for an even and an odd index, and the quantiser. The
# first has the even multiples of the step, the second the odd ones and zero. More states code
# photographs worse, since runs of zeros keep them in the second.
FOUR_STATES = ((0, 2, 0), (2, 0, 0), (1, 3, 1), (3, 1, 1))
_SLOPES = (0, 2, 4, 7, 11, 17, 26, 40, -2, -4, -7, -11, -17, -26, -40, 64)


@dataclass(frozen=True)
class Design:
    """The sizes of a model. The first three have an entry for each level."""

    modes: tuple[int, ...] = (16, 32, 16, 8)
    rotated: tuple[int, ...] = (16, 64, 64, 64)
    borders: tuple[tuple[int, int], ...] = ((2, 4), (2, 8), (2, 16), (1, 16))  # depth and reach
    states: tuple[tuple[int, int, int], ...] = FOUR_STATES
    slopes: tuple[int, ...] = _SLOPES
    rate: int = 80


def frozen(values: Array, bits: int, limit: int = 2**15 - 1) -> Array:
    return np.clip(np.rint(values * 2.0**bits), -limit, limit).astype(np.int16)


def blank_model(design: Design) -> Model:
    logits = (np.arange(fixed.SQUASH_SIZE) + 0.5 - fixed.SQUASH_SIZE / 2) / 2**fixed.SQUASH_BITS
    arrays: dict[str, Any] = {
        "states": design.states,
        "slopes": design.slopes,
        "rate": [design.rate],
        "logits": np.zeros(fixed.LOGITS),
        "squash": np.maximum(frozen(expit(logits), PROBABILITY_BITS), 1),
        "luma_window": (2, 6),
        "chroma_window": (2, 6),
    }
    sizes = zip(design.modes, design.rotated, design.borders, strict=True)
    for level, (modes, k, (depth, reach)) in enumerate(sizes):
        side = CELL << level
        down, across = np.indices((side, side)).reshape(2, -1)
        weights = np.zeros((modes, side**2, fixed.INPUTS))
        weights[..., fixed.RECENT] = 0.7
        weights[..., fixed.SURROUNDINGS :] = 0.05
        own: dict[str, Any] = {
            "border": (depth, reach),
            "dct": frozen(dct(np.eye(side), axis=0, norm="ortho"), BASIS_BITS),
            "frequencies": np.argsort(down**0.8 + across**0.8, kind="stable"),
            "bases": frozen(np.tile(np.eye(k), (modes, 1, 1)), BASIS_BITS),
            "predictors": np.zeros((modes, k, depth * (depth + 2 * side + reach))),
            "order": np.tile(np.arange(side**2), (modes, 1)),
            "partners": np.zeros((modes, side**2, fixed.PARTNERS)),
            "weights": frozen(weights, fixed.DEPENDENCY_BITS),
        }
        arrays |= {f"{name}_{level}": array for name, array in own.items()}
    return Model({name: np.array(array, np.int16) for name, array in arrays.items()})
