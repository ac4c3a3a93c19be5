"""The encoder's choice of a block's indices, by trellis-coded quantisation.

There are two quantisers: the first has the even multiples of the step, and the second the odd ones
and zero. A state selects the quantiser, and the parity of each index selects the next state. The
Viterbi algorithm finds the cheapest path through the states. Costs are in bits, error included.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.transform.contexts import (
    coefficient_rows,
    record_magnitude,
    under_quantizer,
)
from patchica.codec.format.transform.decisions import squash_index, summed_logit
from patchica.codec.format.transform.layout import MAX_EXPONENT, MAX_STATES, QUANTIZER, UNIT
from patchica.codec.format.transform.logits import CODED, END, UNARY, Rows
from patchica.codec.format.transform.workspace import Workspace
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner

INFINITE_COST = 1e30  # Fast-math code may assume that no number is truly infinite.

# A block never ends on a coefficient under this many steps. The data on which this was tuned is
# not recorded.
_SMALLEST_LAST = 1.2

_GOING_ON, _ENDING = range(2)


class Prices(NamedTuple):
    logits: Array  # as a tile starts with them: the search ignores their adaptation
    bits: Array  # (SQUASH_SIZE, 2): the cost of a 0 and of a 1
    error_weight: float  # as in `Effort`


class Residual(NamedTuple):
    """What is left to code of a block under one mode."""

    mode: int
    coefficients: Array  # in steps and in coding order
    coded_rows: Rows  # for the flag that any are coded


class Trellis(NamedTuple):
    """Scratch space. An edge is the state that it leaves, times two, plus its index's parity."""

    totals: Array  # (2, states): the cost of the best path to each, here and at the next position
    branches: Array  # (quantiser, parity, 2): the cost of an index, going on and ending there
    magnitudes: Array  # (position, quantiser, parity): the best index of each kind
    arrivals: Array  # (position, state): the last edge of the best path to each

    @classmethod
    def empty(cls) -> "Trellis":
        return cls(
            totals=np.zeros((2, MAX_STATES)),
            branches=np.zeros((2, 2, 2)),
            magnitudes=np.zeros((UNIT**2, 2, 2), np.int64),
            arrivals=np.zeros((UNIT**2, MAX_STATES), np.int32),
        )


class _Coefficient(NamedTuple):
    size: np.float64  # in steps
    rows: Rows  # under the first quantiser
    shift: int  # how many low bits of its index are plain


@inlined
def price(prices: Prices, rows: Rows, column: int) -> tuple[float, float]:
    """The bits that a decision takes for a 0 and for a 1."""
    index = squash_index(summed_logit(prices.logits, rows, column))
    return prices.bits[index, 0], prices.bits[index, 1]


@inner
def quantize(
    prices: Prices,
    trellis: Trellis,
    work: Workspace,
    residual: Residual,
    limit: float,
    indices: Array,
) -> tuple[float, int]:
    """Fill `indices`, and return their cost and number. Paths that exceed `limit` are given up."""
    mode, coefficients, coded_rows = residual
    totals, branches, magnitudes, arrivals = trellis
    states, earlier = work.tables.states, work.buffers.magnitudes
    energy_left = 0.0  # of the coefficients to come: their squared error, if the block ends here
    longest = 0
    for position in range(len(coefficients)):
        energy_left += coefficients[position] ** 2
        longest = position + 1 if abs(coefficients[position]) > _SMALLEST_LAST else longest
        earlier[position] = 0

    # The path to beat codes nothing. All others start in state 0.
    uncoded, coded = price(prices, coded_rows, CODED)
    best_cost, best_count, last_edge = uncoded + prices.error_weight * energy_left, 0, 0
    for state in range(len(states)):
        totals[0, state] = INFINITE_COST if state else coded

    recent, nonzero = 0, 0
    for position in range(longest):
        size = np.float64(abs(coefficients[position]))
        energy_left -= size * size
        rows, shift = coefficient_rows(work, mode, position, recent, nonzero)
        coefficient = _Coefficient(size, rows, shift)
        for quantizer in range(2):
            _price_branches(
                prices, coefficient, quantizer, branches[quantizer], magnitudes[position, quantizer]
            )

        before, after = totals[position & 1], totals[1 - (position & 1)]
        for state in range(len(states)):
            after[state] = INFINITE_COST
        tail_cost = prices.error_weight * energy_left
        leading_cost, leading_branch = INFINITE_COST, 0
        for state in range(len(states)):
            quantizer = states[state, QUANTIZER]
            for parity in range(2):
                edge, successor = 2 * state + parity, states[state, parity]
                total = before[state] + branches[quantizer, parity, _GOING_ON]
                if total < after[successor]:
                    after[successor] = total
                    arrivals[position, successor] = edge
                if total < leading_cost:
                    leading_cost, leading_branch = total, 2 * quantizer + parity
                total = before[state] + branches[quantizer, parity, _ENDING] + tail_cost
                if total < best_cost:
                    best_cost, best_count, last_edge = total, position + 1, edge
        if leading_cost >= min(best_cost, limit):
            break
        # Each path has contexts of its own. Those of the leading one stand in for all.
        magnitude = magnitudes[position, leading_branch >> 1, leading_branch & 1]
        recent = record_magnitude(earlier, position, magnitude, recent)
        nonzero += magnitude > 0

    # Trace the best path back.
    edge = last_edge
    for position in range(best_count - 1, -1, -1):
        state, parity = edge >> 1, edge & 1
        magnitude = magnitudes[position, states[state, QUANTIZER], parity]
        indices[position] = magnitude if coefficients[position] > 0 else -magnitude
        edge = arrivals[position - 1, state] if position else 0
    return best_cost, best_count


@inlined
def _price_branches(
    prices: Prices, coefficient: _Coefficient, quantizer: int, costs: Array, magnitudes: Array
) -> None:
    """Price the magnitudes just below and above the coefficient, and file each by its parity."""
    size, shift = coefficient.size, coefficient.shift
    rows = under_quantizer(coefficient.rows, quantizer)
    below = int(min((size + quantizer) / 2, 2**MAX_EXPONENT))
    unary_ones, column = 0.0, 0  # the cost of the 1s that start the code, and their number
    for magnitude in range(below, below + 2):
        high = magnitude >> shift
        while column < min(high, UNARY):
            unary_ones += price(prices, rows, column)[1]
            column += 1
        bits = unary_ones + shift
        if high < UNARY:
            bits += price(prices, rows, high)[0]
        else:
            bits += 1 + 2 * np.log2(high - UNARY + 1.0)  # about the Exp-Golomb code's length
        going_on, ending = 0.0, INFINITE_COST  # No block ends on a 0.
        error = size
        if magnitude:
            going_on, ending = price(prices, rows, END + (magnitude > 1))
            bits += 1  # the sign
            error = size - (2 * magnitude - quantizer)
        cost = bits + prices.error_weight * error * error
        parity = magnitude & 1
        magnitudes[parity] = magnitude
        costs[parity, _GOING_ON], costs[parity, _ENDING] = cost + going_on, cost + ending
