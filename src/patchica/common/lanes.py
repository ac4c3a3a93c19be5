"""Sixteen numbers that compiled code treats as one value, in LLVM's portable vector instructions.

Each number is a lane. Numba's own vectoriser leaves loops this short alone. Integer lanes have 32
bits, or 64 once `widened`. They take +, −, * and >>, and == and >, which give 0 or 1, with other
lanes or with a number. Lanes of float32 take +, −, * and /. Arrays are contiguous, and an index
counts their elements as if they were flat.

The first parameter of each intrinsic is Numba's typing context, which callers don't pass.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_BIT, _SHORT, _INT, _LONG = map(ir.IntType, (1, 16, 32, 64))
_FLOAT = ir.FloatType()
_ALIGNMENT = 2  # bytes: no more than an array of int16 can promise
_intrinsic: Callable[[Any], Any] = intrinsic  # with a type, for mypy


class _Lanes(types.Type):
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Lanes({number})")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _vector(manager.lookup(kind.number).get_value_type()))


register_model(_Lanes)(_LanesModel)
_NARROW, _WIDE, _REAL = map(_Lanes, (types.int32, types.int64, types.float32))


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
    return _call(builder, f"vector.reduce.{operation}.v{LANES}i{number.width}", number, lanes)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """One of LLVM's own functions."""
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", fnty=kind), arguments)


@_intrinsic
def registers(_: Any, count: Any) -> Any:
    """Room for a constant `count` of integer lanes, all zero, which LLVM can keep in registers.

    It is an array without a shape, so only `load` and `store` take it.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None  # Numba then asks again, with the constant.
    kind = types.Array(types.int32, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.ArrayType(_vector(_INT), count.literal_value)(None)
        data = builder.bitcast(cgutils.alloca_once_value(builder, zeros), _INT.as_pointer())
        field = context.data_model_manager[kind].get_field_position("data")
        return builder.insert_value(context.get_value_type(kind)(None), data, field)

    return kind(count), generate


def _first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    limit = _broadcast(builder, builder.trunc(count, _INT))
    return builder.icmp_signed("<", _vector(_INT)(list(range(LANES))), limit)


@_intrinsic
def load_floats(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Reads at most `count` numbers, so a row may end within the lanes. The others are zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = _vector(_FLOAT)
        address = _address(context, builder, array, arguments, floats)
        mask = _first(builder, arguments[2])
        name = f"masked.load.v{LANES}f32.p0"
        return _call(builder, name, floats, address, _INT(_ALIGNMENT), mask, floats(None))

    return _REAL(array, types.int64, types.int64), generate


@_intrinsic
def store_floats(_: Any, array: Any, index: Any, count: Any, lanes: Any) -> Any:
    """Writes at most `count` numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, _vector(_FLOAT))
        mask = _first(builder, arguments[2])
        name = f"masked.store.v{LANES}f32.p0"
        _call(builder, name, ir.VoidType(), arguments[3], address, _INT(_ALIGNMENT), mask)

    return types.void(array, types.int64, types.int64, _REAL), generate


@_intrinsic
def filled_floats(_: Any, number: Any) -> Any:
    return _REAL(types.float32), lambda _, builder, __, arguments: _broadcast(builder, arguments[0])


@_intrinsic
def as_floats(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], _vector(_FLOAT))

    return _REAL(_NARROW), generate


@_intrinsic
def nearest_integers(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"lrint.v{LANES}i32.v{LANES}f32", _vector(_INT), arguments[0])

    return _NARROW(_REAL), generate


@_intrinsic
def roots(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"sqrt.v{LANES}f32", _vector(_FLOAT), arguments[0])

    return _REAL(_REAL), generate


@_intrinsic
def float_total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"vector.reduce.fadd.v{LANES}f32"
        result = _call(builder, name, _FLOAT, _FLOAT(0), arguments[0])
        result.fastmath.add("reassoc")  # Otherwise the lanes are added one after another.
        return result

    return types.float32(_REAL), generate


def at_most(lanes: Any, limit: Any) -> Any:
    raise NotImplementedError("Only compiled code has lanes.")


def at_least(lanes: Any, limit: Any) -> Any:
    raise NotImplementedError("Only compiled code has lanes.")


_Build = Callable[[Any, Any, Any], Any]
"""From LLVM's builder and two lanes to the instructions of an operation."""


def _define(operation: Any, of_integers: _Build | None, of_floats: _Build | None = None) -> None:
    """Teach compiled code an operation of lanes with lanes, and of lanes with a number."""

    def build_for(kind: Any) -> Any:
        return of_floats if kind == _REAL else of_integers

    def typer(first: Any, second: Any) -> Any:
        number = types.Number if first == _REAL else types.Integer
        fits = second == first or isinstance(second, number)
        return first if isinstance(first, _Lanes) and fits and build_for(first) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (kind, other), (first, second) = signature.args, arguments
        if other != kind:
            second = _broadcast(builder, context.cast(builder, second, other, kind.number))
        return build_for(kind)(builder, first, second)

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, _Lanes, _Lanes)(generate)
    lower_builtin(operation, _Lanes, types.Number)(generate)


def _test(relation: str) -> _Build:
    return lambda builder, a, b: builder.zext(builder.icmp_signed(relation, a, b), a.type)


def _choice(compare: Any, relation: str) -> _Build:
    return lambda builder, a, b: builder.select(compare(builder, relation, a, b), a, b)


_Builder = ir.IRBuilder
_define(operator.add, _Builder.add, _Builder.fadd)
_define(operator.sub, _Builder.sub, _Builder.fsub)
_define(operator.mul, _Builder.mul, _Builder.fmul)
_define(operator.truediv, None, _Builder.fdiv)
_define(operator.rshift, _Builder.ashr)
_define(operator.eq, _test("=="))
_define(operator.gt, _test(">"))
_define(at_most, _choice(_Builder.icmp_signed, "<"), _choice(_Builder.fcmp_ordered, "<"))
_define(at_least, _choice(_Builder.icmp_signed, ">"), _choice(_Builder.fcmp_ordered, ">"))
