"""The shapes and ranges of a model's arrays, and their form for the compiled loops."""

from collections.abc import Mapping

import numpy as np

from patchica.codec.format.transform import layout, logits
from patchica.codec.format.transform.filter_loops import CELL_INPUTS
from patchica.codec.format.transform.layers import MAX_WEIGHT, MAX_WIDTH
from patchica.codec.format.transform.layout import CELL, LEVELS, QUANTIZER, Tables
from patchica.common.arrays import Array
from patchica.common.errors import InputError

ModelArrays = Mapping[str, Array]

FILTERS = ("luma", "chroma")

# Limits that docs/pica.md sets for a model, so that no sum overflows and no buffer is too short.
MAX_COSINE = 1 << layout.BASIS_BITS  # 1, also for an entry of a basis
_MAX_SLOPE = 4 << layout.SLOPE_BITS
_MAX_RATE = (1 << logits.RATE_BITS) // 4
_STRIDES = (2, 4)
_MAX_WINDOW = 10
_MAX_LAYERS = 6
_WIDTHS = range(4, MAX_WIDTH + 1, 4)
_INT16 = np.iinfo(np.int16)


def filter_name(plane: int) -> str:
    return FILTERS[min(plane, 1)]


def filter_layers(arrays: ModelArrays, name: str) -> list[Array]:
    """A filter's layers, each (units, inputs + 1) with the bias last."""
    names = (f"{name}_layer_{index}" for index in range(_MAX_LAYERS))
    return [arrays[layer] for layer in names if layer in arrays]


def check_arrays(arrays: ModelArrays) -> None:
    """Raise unless every index that the loops take from these arrays is in bounds."""
    checker = _Checker(arrays)
    modes = 0
    for level in range(LEVELS):
        modes += _check_level(checker, level)
        _require(modes <= layout.MAX_MODES, "modes")

    states = checker.array("states", (range(1, layout.MAX_STATES + 1), QUANTIZER + 1), low=0)
    successors, quantizers = states[:, :QUANTIZER], states[:, QUANTIZER]
    _require(successors.max() < len(states) and quantizers.max() <= 1, "states")
    checker.array("slopes", (layout.SLOPES,), -_MAX_SLOPE, _MAX_SLOPE)
    checker.array("logits", (logits.LOGITS,), -logits.MAX_STORED_LOGIT, logits.MAX_STORED_LOGIT)
    checker.array("squash", (logits.SQUASH_SIZE,), low=1)
    checker.array("rate", (1,), 0, _MAX_RATE)
    for planes_seen, name in enumerate(FILTERS, 1):
        _check_filter(checker, name, planes_seen)
    _require(checker.checked == set(arrays), "names")


class _Checker:
    """Gives out a model's arrays once they are checked, and notes which those were."""

    def __init__(self, arrays: ModelArrays) -> None:
        self.arrays = arrays
        self.checked: set[str] = set()

    def array(
        self,
        name: str,
        shape: tuple[int | range, ...],
        low: int = _INT16.min,
        high: int = _INT16.max,
    ) -> Array:
        """Each entry of `shape` is the length of an axis, or the range of its lengths."""
        array = self.arrays.get(name, np.zeros(0))
        allowed = [lengths if isinstance(lengths, range) else [lengths] for lengths in shape]
        is_valid = (
            array.dtype in ("<i2", ">i2")
            and array.ndim == len(shape)
            and all(length in ok for length, ok in zip(array.shape, allowed, strict=True))
            and low <= array.min() <= array.max() <= high
        )
        if not is_valid:
            raise InputError(f"its table {name} is missing or out of range")
        self.checked.add(name)
        return array


def _require(condition: object, what: str) -> None:
    if not condition:
        raise InputError(f"its {what} are invalid")


def _check_level(checker: _Checker, level: int) -> int:
    """Returns the level's number of modes."""
    side = CELL << level
    length = side * side
    depth, reach = checker.array(f"border_{level}", (2,), 0, side).tolist()
    border = depth * (depth + 2 * side + reach)
    _require(1 <= depth <= CELL and border <= layout.MAX_BORDER, "borders")

    any_modes = range(1, layout.MAX_LEVEL_MODES + 1)
    any_rotated = range(1, min(length, layout.MAX_ROTATED) + 1)
    modes, rotated, _ = checker.array(f"predictors_{level}", (any_modes, any_rotated, border)).shape
    _require(modes.bit_count() == 1, "modes")  # a power of two
    checker.array(f"dct_{level}", (side, side), -MAX_COSINE, MAX_COSINE)
    checker.array(f"bases_{level}", (modes, rotated, rotated), -MAX_COSINE, MAX_COSINE)
    checker.array(f"partners_{level}", (modes, length, layout.PARTNERS), 0, length - 1)
    checker.array(f"weights_{level}", (modes, length, layout.INPUTS), low=0)

    frequencies = checker.array(f"frequencies_{level}", (length,))
    permutations = np.vstack([frequencies, checker.array(f"order_{level}", (modes, length))])
    _require((np.sort(permutations) == np.arange(length)).all(), "orders")
    return modes


def _check_filter(checker: _Checker, name: str, planes_seen: int) -> None:
    stride, window = checker.array(f"{name}_window", (2,), min(_STRIDES), _MAX_WINDOW).tolist()
    _require(stride in _STRIDES and window >= stride and window % 2 == 0, "windows")
    depth = len(filter_layers(checker.arrays, name))
    width = planes_seen * window**2 + CELL_INPUTS
    for index in range(depth):
        layer = checker.array(
            f"{name}_layer_{index}", (_WIDTHS, width + 1), -MAX_WEIGHT, MAX_WEIGHT
        )
        width = len(layer)
    _require(depth == 0 or width == stride**2, "filters")


def padded_tables(arrays: ModelArrays) -> Tables:
    def of_levels(name: str) -> list[Array]:
        return [arrays[f"{name}_{level}"] for level in range(LEVELS)]

    modes, rotated, _ = np.transpose([predictors.shape for predictors in of_levels("predictors")])
    depths, reaches = np.transpose(of_levels("border"))
    first_modes = np.cumsum(modes) - modes
    levels = np.column_stack([first_modes, np.log2(modes), rotated, depths, reaches])
    mode_levels = np.repeat(np.arange(LEVELS), modes)
    predictors = concatenate_padded(of_levels("predictors"), np.int16)
    return Tables(
        levels=levels.astype(np.int64),
        mode_levels=np.pad(mode_levels, (0, layout.MAX_MODES - len(mode_levels))).astype(np.int64),
        dct=concatenate_padded([dct[None] for dct in of_levels("dct")], np.int32),
        frequencies=concatenate_padded([each[None] for each in of_levels("frequencies")], np.int16),
        bases=concatenate_padded(of_levels("bases"), np.int16),
        predictors=np.pad(predictors, ((0, 0), (0, 0), (0, layout.PREDICTOR_ALIGNMENT - 1))),
        order=concatenate_padded(of_levels("order"), np.int16),
        partners=concatenate_padded(of_levels("partners"), np.uint16),
        weights=concatenate_padded(of_levels("weights"), np.int16),
        states=np.array(arrays["states"], np.int64, order="C"),
        slopes=np.array(arrays["slopes"], np.int64),
    )


def concatenate_padded(parts: list[Array], dtype: type) -> Array:
    """Concatenate along the first axis, with zeros to fill the others."""
    shape = np.max([part.shape[1:] for part in parts], axis=0)
    whole = np.zeros((sum(map(len, parts)), *shape), dtype)
    start = 0
    for part in parts:
        corner = [slice(length) for length in part.shape[1:]]
        whole[start : start + len(part), *corner] = part
        start += len(part)
    return whole
