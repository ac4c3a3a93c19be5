"""Decisions whose probabilities come from sums of adaptive logits."""

from typing import NamedTuple

from patchica.codec.format.integers import rounded
from patchica.codec.format.rangecoder import CERTAIN, DIRECTION, LOG, POSITION, narrow
from patchica.codec.format.transform.logits import (
    LOGIT_BITS,
    MAX_LOGIT,
    RATE_BITS,
    ROWS_PER_DECISION,
    SQUASH_BITS,
    SQUASH_SIZE,
    Rows,
)
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, unsigned

# For training, a decision is logged as the offsets of its logits, and then its bit.
LOGGED_BIT = ROWS_PER_DECISION
LOG_COLUMNS = LOGGED_BIT + 1


class DecisionCoder(NamedTuple):
    registers: Array  # of the range coder
    stream: Array  # bytes
    logits: Array
    squash: Array  # from a logit to the probability of a 1
    rate: int  # at which the logits adapt
    log: Array  # (decisions, LOG_COLUMNS)


@inner
def squash_index(logit: int) -> int:
    return min(max((logit >> (LOGIT_BITS - SQUASH_BITS)) + SQUASH_SIZE // 2, 0), SQUASH_SIZE - 1)


@inlined
def summed_logit(logits: Array, rows: Rows, column: int) -> int:
    total = 0
    for row in rows:
        total += logits[unsigned(row + column)]
    return total


@inlined
def code_bit(coder: DecisionCoder, rows: Rows, column: int, bit: int) -> int:
    """Code `bit`, which a reader ignores, and return the bit that is in the stream."""
    registers, logits = coder.registers, coder.logits
    if registers[DIRECTION] == LOG:
        if registers[POSITION] < len(coder.log):
            for index in range(ROWS_PER_DECISION):
                coder.log[registers[POSITION], index] = rows[index] + column
            coder.log[registers[POSITION], LOGGED_BIT] = bit
            registers[POSITION] += 1
        return bit
    probability = coder.squash[squash_index(summed_logit(logits, rows, column))]
    bit = narrow(registers, coder.stream, probability, bit)
    # One step of gradient descent on the cost of this bit.
    change = rounded((bit * CERTAIN - probability) * coder.rate, RATE_BITS)
    for row in rows:
        entry = unsigned(row + column)
        logits[entry] = min(max(logits[entry] + change, -MAX_LOGIT), MAX_LOGIT)
    return bit


@inner
def code_symbol(coder: DecisionCoder, rows: Rows, bits: int, symbol: int) -> int:
    """A number of `bits` bits, highest first. The column is 1 followed by the bits so far."""
    node = 1
    for position in range(bits - 1, -1, -1):
        node = 2 * node + code_bit(coder, rows, node, (symbol >> position) & 1)
    return node - (1 << bits)


@inlined
def code_plain(coder: DecisionCoder, bits: int, number: int) -> int:
    """The low bits of a number, highest first, each with probability one half."""
    result = 0
    for position in range(bits - 1, -1, -1):
        bit = (number >> position) & 1
        if coder.registers[DIRECTION] != LOG:
            bit = narrow(coder.registers, coder.stream, CERTAIN // 2, bit)
        result = 2 * result + bit
    return result
