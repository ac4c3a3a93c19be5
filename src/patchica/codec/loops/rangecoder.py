"""A binary range coder whose probabilities come from sums of adaptive logits.

The same calls read a stream, write one, or log the decisions for training.
"""

from typing import NamedTuple

from patchica.codec.loops.layout import (
    LOGIT_BITS,
    MAX_LOGIT,
    PROBABILITY_BITS,
    SQUASH_BITS,
    SQUASH_SIZE,
    Rows,
)
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, kernel, unsigned

READ, WRITE, LOG = range(3)
# The registers. VALUE is the interval's low end when writing, and the code above it when reading.
DIRECTION, POSITION, VALUE, RANGE, RATE = range(5)
_TOP = 1 << 32
_CERTAIN = 1 << PROBABILITY_BITS


class Coder(NamedTuple):
    registers: Array
    stream: Array  # bytes
    logits: Array
    squash: Array
    log: Array  # (decisions, 6): five indices of logits, and the bit


@inner
def squash_index(logit: int) -> int:
    return min(max((logit >> LOGIT_BITS - SQUASH_BITS) + SQUASH_SIZE // 2, 0), SQUASH_SIZE - 1)


@inlined
def summed(logits: Array, rows: Rows, column: int) -> int:
    total = 0
    for row in rows:
        total += logits[unsigned(row + column)]
    return total


@inlined
def code_bit(coder: Coder, rows: Rows, column: int, bit: int) -> int:
    """Code `bit`, which a reader ignores, and return the bit that is in the stream."""
    registers, logits = coder.registers, coder.logits
    if registers[DIRECTION] == LOG:
        if registers[POSITION] < len(coder.log):
            for index in range(5):
                coder.log[registers[POSITION], index] = rows[index] + column
            coder.log[registers[POSITION], 5] = bit
            registers[POSITION] += 1
        return bit
    probability = coder.squash[squash_index(summed(logits, rows, column))]
    bit = _narrow(registers, coder.stream, probability, bit)
    change = (bit * _CERTAIN - probability) * registers[RATE] + 2048 >> 12
    for row in rows:
        entry = unsigned(row + column)
        logits[entry] = min(max(logits[entry] + change, -MAX_LOGIT), MAX_LOGIT)
    return bit


@inner
def code_symbol(coder: Coder, rows: Rows, bits: int, symbol: int) -> int:
    """A number of `bits` bits, highest first. The column is 1 followed by the bits so far."""
    node = 1
    for position in range(bits - 1, -1, -1):
        node = 2 * node + code_bit(coder, rows, node, symbol >> position & 1)
    return node - (1 << bits)


@inlined
def code_plain(coder: Coder, bits: int, number: int) -> int:
    """The low bits of a number, highest first, each with probability one half."""
    result = 0
    for position in range(bits - 1, -1, -1):
        bit = number >> position & 1
        if coder.registers[DIRECTION] != LOG:
            bit = _narrow(coder.registers, coder.stream, _CERTAIN // 2, bit)
        result = 2 * result + bit
    return result


@inlined
def _narrow(registers: Array, stream: Array, probability: int, bit: int) -> int:
    value, width, position = registers[VALUE], registers[RANGE], registers[POSITION]
    reading = registers[DIRECTION] == READ
    bound = width * probability >> PROBABILITY_BITS
    if reading:
        bit = 1 if value < bound else 0
    if bit:
        width = bound
    else:
        value, width = value - bound if reading else value + bound, width - bound
    if value >= _TOP:  # Only a writer's can be.
        _carry(stream, position)
        value -= _TOP
    while width < _TOP >> 8:
        byte = 0
        if position < len(stream):
            if reading:
                byte = stream[position]
            else:
                stream[position] = value >> 24
        value, width, position = (value << 8 | byte) & _TOP - 1, width << 8, position + 1
    registers[VALUE], registers[RANGE], registers[POSITION] = value, width, position
    return bit


@inner
def _carry(stream: Array, position: int) -> None:
    for index in range(min(position, len(stream)) - 1, -1, -1):
        stream[index] = stream[index] + 1 & 255
        if stream[index]:
            break


@kernel
def finish(registers: Array, stream: Array) -> int:
    """Write one byte that lies in the interval when zeros follow it. Returns the length."""
    value, position = registers[VALUE] + (_TOP >> 8) - 1, registers[POSITION]
    if value >= _TOP:
        _carry(stream, position)
    if position < len(stream):
        stream[position] = value >> 24 & 255
    return position + 1
