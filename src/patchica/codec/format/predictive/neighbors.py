"""The taps: the earlier samples that a sample is predicted from, and how they are fetched.

They lie around it in its own plane, and in up to three earlier planes, its references.
"""

from typing import Any

import numpy as np

from patchica.codec.format.integers import within
from patchica.codec.format.predictive.layout import TAPS, Learner, SamplePlane, record_dtype
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, unsigned

LEFT, ABOVE, ABOVE_LEFT, ABOVE_RIGHT = range(4)  # the first taps
NEAREST = 12  # So many come from the sample's own plane, before those of any reference.
CLOSENESS_BITS = 8
_REACH = 4  # No tap lies further up or sideways,
_REACH_DOWN = 2  # and none of a reference further down.

# How many taps lie in the plane itself and in each reference, by the number of references.
_COUNTS = ((32,), (20, 12), (14, 9, 9), (12, 9, 6, 5))


# One record of `_TAPS_DTYPE`. A tuple of so many arrays would take far longer to compile.
Taps = Any

_TAPS_DTYPE = record_dtype(
    plane_offsets=(np.int64, TAPS),  # from the plane's start to that of the tap's plane
    row_offsets=(np.int64, TAPS),
    column_offsets=(np.int64, TAPS),
    offsets=(np.int64, TAPS),  # all three together, away from the edges
    parents=(np.int64, TAPS),  # the tap that the regression subtracts from it
    centers=(np.int64, TAPS),  # for a reference's, the tap at the sample's own place
    in_own_plane=(np.int32, TAPS),  # 1 or 0
    closeness=(np.int32, TAPS),  # its weight in the local scale
    in_short_hash=(np.int32, TAPS),  # 1 or 0
    counterparts=(np.int64, ABOVE_RIGHT + 1),  # the first reference's tap at the same place
)


def placed_taps(lags: tuple[int, ...], height: int, width: int) -> Taps:
    """For references that lie `lags` planes back."""
    taps = _UNPLACED[len(lags)].copy()
    planes = np.array([0, *lags])[taps["plane_offsets"]] * -(height * width)
    taps["plane_offsets"] = planes
    taps["offsets"] = planes + taps["row_offsets"] * width + taps["column_offsets"]
    return taps


def _positions(counts: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """Each tap's plane (0 for the sample's own), row and column, the nearest first."""
    span = range(-_REACH, _REACH + 1)
    places = sorted(
        ((row, column) for row in span for column in span),
        key=lambda place: (place[0] ** 2 + place[1] ** 2, abs(place[0]), *place),
    )
    already_coded = [(0, *place) for place in places if place < (0, 0)]
    own = already_coded[: counts[0]]
    in_references = [
        (reference, *place)
        for rank, place in enumerate(places)
        for reference in range(1, len(counts))
        if rank < counts[reference]
    ]
    return own[:NEAREST] + in_references + own[NEAREST:]


def _parent(positions: list[tuple[int, int, int]], tap: int) -> int:
    """The closest earlier tap of the same plane. A plane's first is its own parent."""
    plane, row, column = positions[tap]

    def squared_distance(other: int) -> int:
        _, other_row, other_column = positions[other]
        return (other_row - row) ** 2 + (other_column - column) ** 2

    earlier = [other for other in range(tap) if positions[other][0] == plane]
    return min(earlier, key=squared_distance, default=tap)


def _unplaced_taps(counts: tuple[int, ...]) -> Taps:
    """For planes of any size: `plane_offsets` just numbers the references, and `offsets` is 0."""
    positions = _positions(counts)
    planes, rows, columns = np.array(positions).T
    in_own_plane = planes == 0
    closeness = np.where(in_own_plane, (1 << CLOSENESS_BITS) // (1 + rows**2 + columns**2), 0)
    first_four = positions[: ABOVE_RIGHT + 1]
    if len(counts) > 1:
        short_hash = [LEFT, ABOVE, NEAREST, NEAREST + 1]
        counterparts = [positions.index((1, row, column)) for _, row, column in first_four]
    else:
        short_hash = [LEFT, ABOVE]
        counterparts = [NEAREST] * len(first_four)
    taps = np.zeros(1, _TAPS_DTYPE)[0]
    taps["plane_offsets"], taps["row_offsets"], taps["column_offsets"] = planes, rows, columns
    taps["parents"] = [_parent(positions, tap) for tap in range(TAPS)]
    taps["centers"] = np.where(in_own_plane, 0, NEAREST + planes - 1)
    taps["in_own_plane"] = in_own_plane
    taps["closeness"] = (closeness << CLOSENESS_BITS) // closeness.sum()
    taps["in_short_hash"] = np.isin(range(TAPS), short_hash)
    taps["counterparts"] = counterparts
    return taps


_UNPLACED = [_unplaced_taps(counts) for counts in _COUNTS]


@inlined
def fetch(plane: SamplePlane, taps: Taps, source: Array, y: int, x: int, target: Array) -> None:
    """The taps' entries of `source`, which is the samples or the errors."""
    if _REACH <= y < plane.height - _REACH_DOWN and _REACH <= x < plane.width - _REACH:
        here = plane.start + y * plane.width + x
        for tap in range(TAPS):
            target[tap] = source[unsigned(here + taps.offsets[tap])]
    else:
        _fetch_at_edge(plane, taps, source, y, x, target)


@inner
def _fetch_at_edge(
    plane: SamplePlane, taps: Taps, source: Array, y: int, x: int, target: Array
) -> None:
    here = plane.start + y * plane.width + x
    stand_in = 0  # for a place that is not coded yet
    if x > 0:
        stand_in = source[here - 1]
    elif y > 0:
        stand_in = source[here - plane.width]
    for tap in range(TAPS):
        row = within(y + taps.row_offsets[tap], plane.height - 1)
        column = within(x + taps.column_offsets[tap], plane.width - 1)
        place = plane.start + taps.plane_offsets[tap] + row * plane.width + column
        target[tap] = source[unsigned(place)] if place < here else stand_in


@inlined
def subtract_parents(learner: Learner, taps: Taps) -> None:
    near = learner.near
    for tap in range(TAPS):
        learner.differences[tap] = near[tap] - near[unsigned(taps.parents[tap])]
        learner.centers[tap] = near[unsigned(taps.centers[tap])]
