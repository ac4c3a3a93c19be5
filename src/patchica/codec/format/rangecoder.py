"""The binary range coder. The same calls read a stream and write one."""

from collections.abc import Callable

import numpy as np

from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, kernel

PROBABILITY_BITS = 15
CERTAIN = 1 << PROBABILITY_BITS

# A coder's direction. With LOG, training records its decisions and writes no stream.
READ, WRITE, LOG = range(3)
# The registers. VALUE is the interval's low end when writing, and the code above it when reading.
DIRECTION, POSITION, VALUE, RANGE = range(4)

# VALUE and RANGE are a window of four bytes on the stream. It moves on by a byte whenever RANGE
# no longer needs its highest.
_WINDOW_BYTES = 4
_TOP = 1 << (8 * _WINDOW_BYTES)
_HIGHEST_BYTE_SHIFT = 8 * (_WINDOW_BYTES - 1)
_LEAST_RANGE = 1 << _HIGHEST_BYTE_SHIFT
_BYTE_MASK = 0xFF


def new_registers(direction: int, value: int = 0) -> Array:
    return np.array([direction, 0, value, _TOP], np.int64)


def start_reading(data: bytes) -> tuple[Array, Array]:
    """The registers and the stream."""
    first = int.from_bytes(data[:_WINDOW_BYTES].ljust(_WINDOW_BYTES, b"\0"))
    return new_registers(READ, first), np.frombuffer(bytearray(data), np.uint8)[_WINDOW_BYTES:]


def write_stream(code: Callable[[Array, Array], object], room: int) -> bytes:
    """What `code(registers, stream)` writes. It runs again if that takes more than `room` bytes."""
    while True:
        registers = new_registers(WRITE)
        stream = np.zeros(room, np.uint8)
        code(registers, stream)
        length = _flush(registers, stream)
        if length <= room:
            return stream[:length].tobytes().rstrip(b"\0")  # A reader supplies zeros.
        room = length


@inlined
def narrow(registers: Array, stream: Array, probability: int, bit: int) -> int:
    """Code a bit that is 1 with `probability` / CERTAIN, by narrowing the interval.

    Returns the bit that is in the stream. A reader ignores the argument `bit`.
    """
    value, width, position = registers[VALUE], registers[RANGE], registers[POSITION]
    reading = registers[DIRECTION] == READ
    bound = (width * probability) >> PROBABILITY_BITS
    if reading:
        bit = 1 if value < bound else 0
    if bit:
        width = bound
    else:
        value += -bound if reading else bound
        width -= bound
    if value >= _TOP:  # Only a writer's can be.
        _carry(stream, position)
        value -= _TOP
    while width < _LEAST_RANGE:
        byte = 0
        if position < len(stream):
            if reading:
                byte = stream[position]
            else:
                stream[position] = value >> _HIGHEST_BYTE_SHIFT
        value = ((value << 8) | byte) & (_TOP - 1)
        width <<= 8
        position += 1
    registers[VALUE], registers[RANGE], registers[POSITION] = value, width, position
    return bit


@inner
def _carry(stream: Array, position: int) -> None:
    """Add 1 to the number that the bytes before `position` spell."""
    for index in range(min(position, len(stream)) - 1, -1, -1):
        stream[index] = (stream[index] + 1) & _BYTE_MASK
        if stream[index]:
            break


@kernel
def _flush(registers: Array, stream: Array) -> int:
    """Write one byte that lies in the interval when zeros follow it. Returns the length."""
    value = registers[VALUE] + _LEAST_RANGE - 1
    position = registers[POSITION]
    if value >= _TOP:
        _carry(stream, position)
    if position < len(stream):
        stream[position] = (value >> _HIGHEST_BYTE_SHIFT) & _BYTE_MASK
    return position + 1
