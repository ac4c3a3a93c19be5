"""One layer of the filter's integer network.

The inner loop is written in LLVM's portable vector instructions. Numba's own vectoriser neither
keeps several sums in registers nor multiplies 16-bit pairs.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from patchica.common.arrays import Array
from patchica.common.jit import inner

LAYER_BITS = 9  # the fractional bits of a weight
BIAS_SHIFT = 6  # A model stores a bias with this many bits fewer, so that it fits a weight's range.
MAX_WEIGHT, MAX_ACTIVATION, MAX_WIDTH = 4095, 1023, 256  # So a sum stays below 2³¹.

# The sums of one group fill 8 of the 16 vector registers of AVX2.
WINDOWS_AT_ONCE, UNITS_AT_ONCE = 4, 16
_LANES = 8

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_SUMS = ir.VectorType(_INT32, _LANES)
_PAIRS = ir.VectorType(_INT16, 2 * _LANES)
_RESULTS = ir.VectorType(_INT16, _LANES)


class IntegerLayer(NamedTuple):
    weights: Array  # int16, (groups, MAX_WIDTH / 2, UNITS_AT_ONCE, 2): the inputs go in pairs
    biases: Array  # int32, (MAX_WIDTH,)
    input_pairs: int
    floor: int  # the lowest output


@inner
def run_layer(layer: IntegerLayer, units: int, inputs: Array, outputs: Array, windows: int) -> None:
    """outputs = clip((inputs @ weights + biases) >> LAYER_BITS, floor, MAX_ACTIVATION).

    `inputs` and `outputs` are int16, with a row of MAX_WIDTH for each window. The numbers of
    `units` and `windows` are rounded up to whole groups.
    """
    for group in range((units + UNITS_AT_ONCE - 1) // UNITS_AT_ONCE):
        unit = group * UNITS_AT_ONCE
        own = IntegerLayer(
            layer.weights[group], layer.biases[unit:], layer.input_pairs, layer.floor
        )
        for window in range(0, windows, WINDOWS_AT_ONCE):
            _run_group(own, inputs[window], outputs[window, unit:])


@intrinsic  # type: ignore[untyped-decorator]
def _run_group(_typing_context: Any, layer: Any, inputs: Any, outputs: Any) -> Any:
    """`run_layer` for the units of one group, and the WINDOWS_AT_ONCE rows that start here."""
    return types.void(layer, inputs, outputs), _emit_group


def _emit_group(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def data_of(array_type: Any, array: Any) -> Any:
        return context.make_array(array_type)(context, builder, array).data

    def pointer_at(start: Any, offset: int, pointee: Any) -> Any:
        return builder.bitcast(builder.gep(start, [_INT32(offset)]), pointee.as_pointer())

    layer_type = signature.args[0]
    weights, biases, input_pairs, floor = cgutils.unpack_tuple(builder, arguments[0])
    weights, biases = data_of(layer_type[0], weights), data_of(layer_type[1], biases)
    inputs = data_of(signature.args[1], arguments[1])
    outputs = data_of(signature.args[2], arguments[2])

    sums = {}
    for window in range(WINDOWS_AT_ONCE):
        for unit in range(0, UNITS_AT_ONCE, _LANES):
            bias = builder.load(pointer_at(biases, unit, _SUMS), align=4)
            sums[window, unit] = cgutils.alloca_once_value(builder, bias)

    with cgutils.for_range(builder, input_pairs) as loop:
        index = loop.index
        pair_inputs = builder.gep(inputs, [builder.mul(index, index.type(2))])
        pair_weights = builder.gep(weights, [builder.mul(index, index.type(2 * UNITS_AT_ONCE))])
        for (window, unit), total in sums.items():
            pair = builder.load(pointer_at(pair_inputs, window * MAX_WIDTH, _INT32), align=2)
            pairs = builder.bitcast(_broadcast(builder, pair), _PAIRS)
            factors = builder.load(pointer_at(pair_weights, 2 * unit, _PAIRS), align=2)
            products = _paired_products(builder, pairs, factors)
            builder.store(builder.add(builder.load(total), products), total)

    lowest = _broadcast(builder, builder.trunc(floor, _INT32))
    highest = _broadcast(builder, _INT32(MAX_ACTIVATION))
    for (window, unit), total in sums.items():
        value = builder.ashr(builder.load(total), _broadcast(builder, _INT32(LAYER_BITS)))
        value = builder.select(builder.icmp_signed(">", value, lowest), value, lowest)
        value = builder.select(builder.icmp_signed("<", value, highest), value, highest)
        target = pointer_at(outputs, window * MAX_WIDTH + unit, _RESULTS)
        builder.store(builder.trunc(value, _RESULTS), target, align=2)


def _broadcast(builder: Any, value: Any) -> Any:
    """A 32-bit value in every lane."""
    first = builder.insert_element(_SUMS(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, _SUMS(None))


def _paired_products(builder: Any, first: Any, second: Any) -> Any:
    """a₀b₀ + a₁b₁, a₂b₂ + a₃b₃, and so on: one instruction on x86."""
    wide = ir.VectorType(_INT32, 2 * _LANES)
    products = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    even = builder.shuffle_vector(products, products, _SUMS(list(range(0, 2 * _LANES, 2))))
    odd = builder.shuffle_vector(products, products, _SUMS(list(range(1, 2 * _LANES, 2))))
    return builder.add(even, odd)
