"""The shapes and ranges of a model's arrays, and their form for the loops."""

from collections.abc import Mapping

import numpy as np

from patchica.codec.format.transform import layers
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.finishing import CELL_INPUTS
from patchica.codec.format.transform.layout import CELL, LEVELS, Tables
from patchica.common.arrays import Array
from patchica.common.errors import InputError

Arrays = Mapping[str, Array]

FILTERS = ("luma", "chroma")
_MAX_WINDOW, _MAX_LAYERS = 10, 6


def network(arrays: Arrays, name: str) -> list[Array]:
    """A filter's layers, each (units, inputs + 1) with the bias last."""
    names = (f"{name}_layer_{index}" for index in range(_MAX_LAYERS))
    return [arrays[layer] for layer in names if layer in arrays]


def check_arrays(arrays: Arrays) -> None:
    """Raise unless every index that the loops take from these arrays is in bounds."""
    checked = set()

    def need(
        name: str, shape: tuple[int | range, ...], low: int = -(2**15), high: int = 2**15
    ) -> Array:
        array = arrays.get(name, np.zeros(0))
        sizes = [size if isinstance(size, range) else [size] for size in shape]
        fits = array.ndim == len(shape) and all(map(lambda n, ok: n in ok, array.shape, sizes))
        if not (array.dtype.str[1:] == "i2" and fits and low <= array.min() <= array.max() <= high):
            raise InputError(f"its table {name} is missing or out of range")
        checked.add(name)
        return array

    def require(condition: object, what: str) -> None:
        if not condition:
            raise InputError(f"its {what} are invalid")

    modes = 0
    for level in range(LEVELS):
        side = CELL << level
        n = side * side
        depth, reach = need(f"border_{level}", (2,), 0, side).tolist()
        size = depth * (depth + 2 * side + reach)
        require(1 <= depth <= CELL and size <= fixed.MAX_BORDER, "borders")
        rotated = range(1, min(n, fixed.MAX_ROTATED) + 1)
        counts = range(1, fixed.MAX_LEVEL_MODES + 1)
        count, k, _ = need(f"predictors_{level}", (counts, rotated, size)).shape
        modes += count
        require(count.bit_count() == 1 and modes <= fixed.MAX_MODES, "modes")
        need(f"dct_{level}", (side, side), -(2**14), 2**14)
        need(f"bases_{level}", (count, k, k), -(2**14), 2**14)
        need(f"partners_{level}", (count, n, fixed.PARTNERS), 0, n - 1)
        need(f"weights_{level}", (count, n, fixed.INPUTS), 0)
        orders = np.vstack([need(f"frequencies_{level}", (n,)), need(f"order_{level}", (count, n))])
        require((np.sort(orders) == np.arange(n)).all(), "orders")

    states = need("states", (range(1, fixed.MAX_STATES + 1), 3), 0)
    require(states[:, :2].max() < len(states) and states[:, 2].max() <= 1, "states")
    need("slopes", (fixed.SLOPES,), -256, 256)
    need("logits", (fixed.LOGITS,), -(2**14), 2**14)
    need("squash", (fixed.SQUASH_SIZE,), 1)
    need("rate", (1,), 0, 1024)
    for planes, name in enumerate(FILTERS, 1):
        stride, window = need(f"{name}_window", (2,), 2, _MAX_WINDOW).tolist()
        require(stride in (2, 4) and window >= stride and window % 2 == 0, "windows")
        width = planes * window**2 + CELL_INPUTS
        for index in range(len(network(arrays, name))):
            shape = (range(4, layers.MAX_WIDTH + 1, 4), width + 1)
            width = len(need(f"{name}_layer_{index}", shape, -layers.MAX_WEIGHT, layers.MAX_WEIGHT))
        require(width == stride**2 or not network(arrays, name), "filters")
    require(checked == set(arrays), "names")


def padded_tables(arrays: Arrays) -> Tables:
    def each(name: str) -> list[Array]:
        return [arrays[f"{name}_{level}"] for level in range(LEVELS)]

    counts, rotated, _ = np.transpose([predictors.shape for predictors in each("predictors")])
    facts = [np.cumsum(counts) - counts, np.log2(counts), rotated, *np.transpose(each("border"))]
    mode_levels = np.repeat(np.arange(LEVELS), counts)
    return Tables(
        np.column_stack(facts).astype(np.int64),
        np.pad(mode_levels, (0, fixed.MAX_MODES - len(mode_levels))).astype(np.int64),
        joined([dct[None] for dct in each("dct")], np.int32),
        joined([order[None] for order in each("frequencies")], np.int16),
        joined(each("bases"), np.int16),
        np.pad(joined(each("predictors"), np.int16), ((0, 0), (0, 0), (0, 15))),  # for `predict`
        joined(each("order"), np.int16),
        joined(each("partners"), np.uint16),
        joined(each("weights"), np.int16),
        np.array(arrays["states"], np.int64, order="C"),
        np.array(arrays["slopes"], np.int64),
    )


def joined(parts: list[Array], dtype: type) -> Array:
    """Concatenate along the first axis, with zeros to fill the others."""
    shape = np.max([part.shape[1:] for part in parts], axis=0)
    whole, start = np.zeros((sum(map(len, parts)), *shape), dtype), 0
    for part in parts:
        whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
        start += len(part)
    return whole
