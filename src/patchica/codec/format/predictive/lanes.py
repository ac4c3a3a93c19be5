"""Sixteen integers that compiled code treats as one value, in LLVM's portable vector instructions.

Each integer is a lane. Numba's own vectoriser leaves loops this short alone. Lanes have 32 bits,
or 64 once `widened`. They take +, −, * and >>, and == and >, which give 0 or 1, with other lanes
or with a number. Arrays are contiguous, and an index counts their elements as if they were flat.

The first parameter of each intrinsic is Numba's typing context, which callers don't pass.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_BIT, _SHORT, _INT, _LONG = map(ir.IntType, (1, 16, 32, 64))
_ALIGNMENT = 2  # bytes: no more than an array of int16 can promise
_intrinsic: Callable[[Any], Any] = intrinsic  # with a type, for mypy


class _Lanes(types.Type):
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Lanes({number})")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _vector(ir.IntType(kind.number.bitwidth)))


register_model(_Lanes)(_LanesModel)
_NARROW, _WIDE = _Lanes(types.int32), _Lanes(types.int64)


def _vector(number: Any, count: int = LANES) -> Any:
    return ir.VectorType(number, count)


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_vector(number.type)(None), number, _INT(0))
    return builder.shuffle_vector(first, first, _vector(_INT)(None))


def _resized(builder: Any, lanes: Any, number: Any) -> Any:
    change = builder.sext if lanes.type.element.width < number.width else builder.trunc
    return change(lanes, _vector(number))


def _address(context: Any, builder: Any, kind: Any, arguments: Any, content: Any) -> Any:
    """Where the first two arguments, an array of type `kind` and an index, point to `content`."""
    array, index = arguments[:2]
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), content.as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    stored = array.dtype.bitwidth
    kind = _WIDE if stored == _LONG.width else _NARROW

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments, _vector(ir.IntType(stored)))
        return _resized(
            builder, builder.load(address, align=_ALIGNMENT), ir.IntType(kind.number.bitwidth)
        )

    return kind(array, types.int64), generate


@_intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = _resized(builder, arguments[2], ir.IntType(array.dtype.bitwidth))
        builder.store(
            values, _address(context, builder, array, arguments, values.type), align=_ALIGNMENT
        )

    return types.void(array, types.int64, lanes), generate


@_intrinsic
def store_pairs(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """first₀, second₀, first₁, second₁ and so on, into an array of int16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        low = builder.and_(arguments[2], _broadcast(builder, _INT((1 << _SHORT.width) - 1)))
        high = builder.shl(arguments[3], _broadcast(builder, _INT(_SHORT.width)))
        address = _address(context, builder, array, arguments, low.type)
        builder.store(builder.or_(low, high), address, align=_ALIGNMENT)

    return types.void(array, types.int64, _NARROW, _NARROW), generate


@_intrinsic
def pair_products(_: Any, factors: Any, index: Any, pairs: Any, start: Any) -> Any:
    """Two int16 `factors` times each of 16 `pairs`, added within the pair: one x86 instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shorts, ints = _vector(_SHORT, 2 * LANES), _vector(_INT, 2 * LANES)
        both = builder.load(_address(context, builder, factors, arguments, _INT), align=_ALIGNMENT)
        first = builder.bitcast(_broadcast(builder, both), shorts)
        second = builder.load(
            _address(context, builder, pairs, arguments[2:], shorts), align=_ALIGNMENT
        )
        products = builder.mul(builder.sext(first, ints), builder.sext(second, ints))
        halves = (_vector(_INT)(list(range(odd, 2 * LANES, 2))) for odd in (0, 1))
        return builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))

    return _NARROW(factors, types.int64, pairs, types.int64), generate


@_intrinsic
def filled(_: Any, number: Any) -> Any:
    return _NARROW(types.int32), lambda _, builder, __, arguments: _broadcast(builder, arguments[0])


@_intrinsic
def numbered(_: Any) -> Any:
    """0 to 15."""
    return _NARROW(), lambda *_: _vector(_INT)(list(range(LANES)))


@_intrinsic
def widened(_: Any, lanes: Any) -> Any:
    return _WIDE(_NARROW), lambda _, builder, __, arguments: _resized(builder, arguments[0], _LONG)


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(_reduced(builder, "add", arguments[0]), _LONG)

    return types.int64(lanes), generate


@_intrinsic
def largest(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(_reduced(builder, "smax", arguments[0]), _LONG)

    return types.int64(lanes), generate


@_intrinsic
def as_bits(_: Any, lanes: Any) -> Any:
    """A number whose bit i is the lowest bit of lane i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(_resized(builder, arguments[0], _BIT), _SHORT), _LONG)

    return types.int64(lanes), generate


@_intrinsic
def bit_length(_: Any, number: Any) -> Any:
    """Of one number that is not negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(_LONG(_LONG.width), builder.ctlz(arguments[0], _BIT(0)))

    return types.int64(types.int64), generate


def _reduced(builder: Any, operation: str, lanes: Any) -> Any:
    number = lanes.type.element
    name = f"llvm.vector.reduce.{operation}.v{LANES}i{number.width}"
    kind = ir.FunctionType(number, [lanes.type])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), [lanes])


def at_most(lanes: Any, limit: Any) -> Any:
    raise NotImplementedError("Only compiled code has lanes.")


def at_least(lanes: Any, limit: Any) -> Any:
    raise NotImplementedError("Only compiled code has lanes.")


def _define(operation: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """Teach compiled code an operation of lanes with lanes, and of lanes with a number."""

    def typer(first: Any, second: Any) -> Any:
        fits = second == first or isinstance(second, types.Integer)
        return first if isinstance(first, _Lanes) and fits else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (kind, other), (first, second) = signature.args, arguments
        if other != kind:
            second = _broadcast(builder, context.cast(builder, second, other, kind.number))
        return build(builder, first, second)

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, _Lanes, _Lanes)(generate)
    lower_builtin(operation, _Lanes, types.Integer)(generate)


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(operator.eq, lambda builder, a, b: builder.zext(builder.icmp_signed("==", a, b), a.type))
_define(operator.gt, lambda builder, a, b: builder.zext(builder.icmp_signed(">", a, b), a.type))
_define(at_most, lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
_define(at_least, lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))
