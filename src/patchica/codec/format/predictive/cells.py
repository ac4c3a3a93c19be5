"""The quantiser's cells: runs of values that decode alike. Exact cells hold one value each."""

from typing import NamedTuple

from patchica.codec.format.integers import within
from patchica.codec.format.predictive.layout import FRACTION_BITS
from patchica.codec.format.predictive.mixture import BEYOND, EDGE_BITS
from patchica.common.jit import inlined


class Cells(NamedTuple):
    """Cell i holds the values within `bound` of center + i · (2 · bound + 1)."""

    center: int
    bound: int
    top: int  # the largest value
    prediction: int  # the regression's, from which the mixture counts


@inlined
def cell_of(cells: Cells, value: int) -> int:
    offset = value - cells.center
    return (offset + cells.bound) // (2 * cells.bound + 1) if cells.bound else offset


@inlined
def middle_value(cells: Cells, cell: int) -> int:
    return within(cells.center + cell * (2 * cells.bound + 1), cells.top)


@inlined
def first_value(cells: Cells, cell: int) -> int:
    return within(cells.center + cell * (2 * cells.bound + 1) - cells.bound, cells.top + 1)


@inlined
def edge_below(cells: Cells, value: int) -> int:
    """Half a level below the value, in the mixture's units and from the prediction."""
    if value == 0:
        return -BEYOND
    if value > cells.top:
        return BEYOND
    prediction = cells.prediction << (EDGE_BITS - FRACTION_BITS)
    return (value << EDGE_BITS) - (1 << (EDGE_BITS - 1)) - prediction
