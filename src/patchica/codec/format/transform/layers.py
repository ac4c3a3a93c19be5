"""One layer of the filter's integer network.

The inner loop is written in LLVM's portable vector instructions. Numba's own vectoriser neither
keeps several sums in registers nor multiplies 16-bit pairs.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from patchica.common.arrays import Array
from patchica.common.jit import inner

LAYER_BITS, BIAS_SHIFT = 9, 6
MAX_WEIGHT, MAX_ACTIVATION, MAX_WIDTH = 4095, 1023, 256  # So a sum stays below 2³¹.
WINDOWS_AT_ONCE, UNITS_AT_ONCE = 4, 16

_SHORT, _LONG = ir.IntType(16), ir.IntType(32)
_LANES = 8


@inner
def run_layer(
    weights: Array,
    biases: Array,
    pairs: int,
    units: int,
    floor: int,
    inputs: Array,
    outputs: Array,
    count: int,
) -> None:
    """outputs = clip((inputs @ weights + biases) >> 9, floor, 1023), for `count` windows.

    `inputs` and `outputs` are int16 with rows of MAX_WIDTH. `weights` is int16 of shape
    (units / 16, MAX_WIDTH / 2, 16, 2): inputs go in pairs. Counts are rounded up to whole groups.
    """
    for group in range((units + UNITS_AT_ONCE - 1) // UNITS_AT_ONCE):
        unit = group * UNITS_AT_ONCE
        for window in range(0, count, WINDOWS_AT_ONCE):
            _run_group(
                weights[group], biases[unit:], pairs, floor, inputs[window], outputs[window, unit:]
            )


@intrinsic  # type: ignore[untyped-decorator]
def _run_group(
    _: Any, weights: Any, biases: Any, pairs: Any, floor: Any, inputs: Any, outputs: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        w, b, x, y = (
            context.make_array(signature.args[index])(context, builder, arguments[index]).data
            for index in (0, 1, 4, 5)
        )

        def at(pointer: Any, kind: Any, offset: int, moving: Any = None, stride: int = 0) -> Any:
            if moving is not None:
                pointer = builder.gep(pointer, [builder.mul(moving, moving.type(stride))])
            return builder.bitcast(builder.gep(pointer, [_LONG(offset)]), kind.as_pointer())

        longs, shorts = ir.VectorType(_LONG, _LANES), ir.VectorType(_SHORT, 2 * _LANES)
        places = [
            (row, unit)
            for row in range(WINDOWS_AT_ONCE)
            for unit in range(0, UNITS_AT_ONCE, _LANES)
        ]
        sums = [
            cgutils.alloca_once_value(builder, builder.load(at(b, longs, unit), align=4))
            for _, unit in places
        ]
        with cgutils.for_range(builder, arguments[2]) as loop:
            for (row, unit), total in zip(places, sums, strict=True):
                pair = builder.load(at(x, _LONG, row * MAX_WIDTH, loop.index, 2), align=2)
                factors = builder.load(
                    at(w, shorts, 2 * unit, loop.index, 2 * UNITS_AT_ONCE), align=2
                )
                products = _paired_products(
                    builder, builder.bitcast(_spread(builder, pair), shorts), factors
                )
                builder.store(builder.add(builder.load(total), products), total)

        bounds = ((">", builder.trunc(arguments[3], _LONG)), ("<", _LONG(MAX_ACTIVATION)))
        narrow = ir.VectorType(_SHORT, _LANES)
        for (row, unit), total in zip(places, sums, strict=True):
            value = builder.ashr(builder.load(total), _spread(builder, _LONG(LAYER_BITS)))
            for within, bound in bounds:
                limit = _spread(builder, bound)
                value = builder.select(builder.icmp_signed(within, value, limit), value, limit)
            builder.store(
                builder.trunc(value, narrow), at(y, narrow, row * MAX_WIDTH + unit), align=2
            )

    return types.void(weights, biases, types.int64, types.int64, inputs, outputs), generate


def _spread(builder: Any, value: Any) -> Any:
    lanes = ir.VectorType(_LONG, _LANES)
    first = builder.insert_element(lanes(None), value, _LONG(0))
    return builder.shuffle_vector(first, first, lanes(None))


def _paired_products(builder: Any, first: Any, second: Any) -> Any:
    """a₀b₀ + a₁b₁, a₂b₂ + a₃b₃, and so on: one instruction on x86."""
    wide, lanes = ir.VectorType(_LONG, 2 * _LANES), ir.VectorType(_LONG, _LANES)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    halves = (lanes(list(range(start, 2 * _LANES, 2))) for start in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))
