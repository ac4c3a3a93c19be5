"""The encoder's choice of a block's indices: the cheapest path through the quantisers' states.

Costs are in bits, with a squared error of one step counting as `worth` bits.
"""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.contexts import coefficient_rows, remember, under_quantizer
from patchica.codec.format.transform.decisions import squash_index, summed
from patchica.codec.format.transform.layout import MAX_STATES, UNIT, Block, Plane, Rows, Tables
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner

NEVER = 1e30
_WORTH_ENDING_ON = 1.2  # steps


class Prices(NamedTuple):
    logits: Array
    bits: Array  # (SQUASH_SIZE, 2): the cost of a 0 and of a 1
    worth: float


class Trellis(NamedTuple):
    totals: Array  # (2, states): the cost of the best path to each, now and at the next position
    branches: Array  # (quantiser, parity, 2): the cost of going on and of ending
    magnitudes: Array  # (position, quantiser, parity)
    arrivals: Array  # (position, state): the state before, times two, plus the parity

    @classmethod
    def empty(cls) -> "Trellis":
        return cls(
            np.zeros((2, MAX_STATES)),
            np.zeros((2, 2, 2)),
            np.zeros((UNIT**2, 2, 2), np.int64),
            np.zeros((UNIT**2, MAX_STATES), np.int32),
        )


@inlined
def price(prices: Prices, rows: Rows, column: int) -> tuple[float, float]:
    index = squash_index(summed(prices.logits, rows, column))
    return prices.bits[index, 0], prices.bits[index, 1]


@inner
def quantize(
    prices: Prices,
    tables: Tables,
    plane: Plane,
    block: Block,
    trellis: Trellis,
    mode: int,
    targets: Array,
    coded: Rows,
    limit: float,
    indices: Array,
) -> tuple[float, int]:
    """Fill `indices` for `targets`, which are in steps and in coding order.

    Returns the cost and the number of indices. Gives up on paths that cost more than `limit`.
    """
    remaining, reach = 0.0, 0
    for position in range(len(targets)):
        remaining += targets[position] ** 2
        reach = position + 1 if abs(targets[position]) > _WORTH_ENDING_ON else reach
        block.magnitudes[position] = 0
    uncoded, start = price(prices, coded, fixed.CODED)
    best, count, ending = uncoded + prices.worth * remaining, 0, 0
    states, totals, branches = tables.states, trellis.totals, trellis.branches
    for state in range(len(states)):
        totals[0, state] = NEVER if state else start

    recent, nonzero = 0, 0
    for position in range(reach):
        target = np.float64(abs(targets[position]))
        remaining -= target * target
        rows, shift = coefficient_rows(tables, plane, block, mode, position, recent, nonzero)
        for quantizer in range(2):
            _price_branches(
                prices,
                under_quantizer(rows, quantizer),
                shift,
                target,
                quantizer,
                branches[quantizer],
                trellis.magnitudes[position, quantizer],
            )
        now, then = totals[position & 1], totals[1 - (position & 1)]
        for state in range(len(states)):
            then[state] = NEVER
        cheapest, leader, rest = NEVER, 0, prices.worth * remaining
        for state in range(len(states)):
            quantizer = states[state, 2]
            for parity in range(2):
                total, successor = (
                    now[state] + branches[quantizer, parity, 0],
                    states[state, parity],
                )
                if total < then[successor]:
                    then[successor], trellis.arrivals[position, successor] = (
                        total,
                        2 * state + parity,
                    )
                if total < cheapest:
                    cheapest, leader = total, 2 * quantizer + parity
                total = now[state] + branches[quantizer, parity, 1] + rest
                if total < best:
                    best, count, ending = total, position + 1, 2 * state + parity
        if cheapest >= min(best, limit):
            break
        # Each path has contexts of its own. Those of the leading one stand in for all.
        magnitude = trellis.magnitudes[position, leader >> 1, leader & 1]
        recent = remember(block.magnitudes, position, magnitude, recent)
        nonzero += magnitude > 0

    for position in range(count - 1, -1, -1):
        magnitude = trellis.magnitudes[position, states[ending >> 1, 2], ending & 1]
        indices[position] = magnitude if targets[position] > 0 else -magnitude
        ending = trellis.arrivals[position - 1, ending >> 1] if position else 0
    return best, count


@inlined
def _price_branches(
    prices: Prices,
    rows: Rows,
    shift: int,
    target: float,
    quantizer: int,
    costs: Array,
    chosen: Array,
) -> None:
    """Price the two magnitudes on either side of the target, of which one is even and one odd."""
    below = int(min((target + quantizer) / 2, 2**fixed.MAX_EXPONENT))
    prefix, column = 0.0, 0
    for magnitude in range(below, below + 2):
        high = magnitude >> shift
        while column < min(high, fixed.UNARY):
            prefix += price(prices, rows, column)[1]
            column += 1
        bits = prefix + shift
        if high < fixed.UNARY:
            bits += price(prices, rows, high)[0]
        else:
            bits += 1 + 2 * np.log2(high - fixed.UNARY + 1.0)
        going_on, ending, error = 0.0, NEVER, target
        if magnitude:
            going_on, ending = price(prices, rows, fixed.END + (magnitude > 1))
            bits, error = bits + 1, target - (2 * magnitude - quantizer)
        cost = bits + prices.worth * error * error
        chosen[magnitude & 1] = magnitude
        costs[magnitude & 1, 0], costs[magnitude & 1, 1] = cost + going_on, cost + ending
