"""Rounding and clipping, as the format means them."""

from patchica.common.jit import inlined


@inlined
def rounded(value: int, bits: int) -> int:
    """value / 2^bits, with halves rounded up."""
    return (value + (1 << (bits - 1))) >> bits


@inlined
def clipped(value: int, limit: int) -> int:
    """Limited to ±limit."""
    return min(max(value, -limit), limit)


@inlined
def within(value: int, last: int) -> int:
    """Limited to 0..last."""
    return min(max(value, 0), last)
