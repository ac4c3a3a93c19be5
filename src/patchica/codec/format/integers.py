"""Rounding and clipping, as the format means them."""

from patchica.common.jit import inlined


@inlined
def rounded(value: int, bits: int) -> int:
    return (value + (1 << (bits - 1))) >> bits


@inlined
def clipped(value: int, limit: int) -> int:
    return min(max(value, -limit), limit)


@inlined
def within(value: int, last: int) -> int:
    return min(max(value, 0), last)
