"""Which earlier samples a sample is predicted from, and how they are fetched."""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.integers import within
from patchica.codec.format.predictive.layout import TAPS, Plane, Record
from patchica.common.arrays import Array
from patchica.common.jit import inlined, inner, unsigned

LEFT, ABOVE, ABOVE_LEFT, ABOVE_RIGHT = range(4)  # the first taps
NEAREST = 12  # So many come from the sample's own plane, before those of any reference.
CLOSENESS_BITS = 8
_REACH, _REACH_DOWN = 4, 2

# How many taps lie in the plane itself and in each reference, by the number of references.
_COUNTS = ((32,), (20, 12), (14, 9, 9), (12, 9, 6, 5))


class Taps(NamedTuple):
    """Arrays with an entry for each tap."""

    planes: Array  # from the plane's start to that of the tap's
    downs: Array
    acrosses: Array
    offsets: Array  # all three together, away from the edges
    parents: Array  # the tap that the regression subtracts from it
    centers: Array  # for a reference's, the tap at the sample's own place
    own: Array  # 1 in the plane itself
    closeness: Array  # its weight in the scale
    few: Array  # 1 for those that the short hash takes
    echoes: Array  # for the first four, the first reference's tap at the same place

    @classmethod
    def of(cls, lags: tuple[int, ...], height: int, width: int) -> "Taps":
        sources, downs, acrosses, *rest = _ARRANGEMENTS[len(lags)]
        planes = np.array([0, *lags])[sources] * -(height * width)
        return cls(planes, downs, acrosses, planes + downs * width + acrosses, *rest)


def _arrangement(counts: tuple[int, ...]) -> list[Array]:
    span = range(-_REACH, _REACH + 1)
    places = sorted(
        ((down, across) for down in span for across in span),
        key=lambda place: (place[0] ** 2 + place[1] ** 2, abs(place[0]), *place),
    )
    own = [(0, *place) for place in places if place < (0, 0)][: counts[0]]
    others = [
        (source, *place)
        for rank, place in enumerate(places)
        for source in range(1, len(counts))
        if rank < counts[source]
    ]
    taps = own[:NEAREST] + others + own[NEAREST:]

    def parent(index: int) -> int:
        """The closest earlier tap of the same plane. The first is its own."""
        source, down, across = taps[index]
        earlier = [other for other in range(index) if taps[other][0] == source] or [index]
        return min(earlier, key=lambda o: (taps[o][1] - down) ** 2 + (taps[o][2] - across) ** 2)

    sources, downs, acrosses = np.array(taps).T.copy()
    centers = np.where(sources, NEAREST + sources - 1, 0)
    parents = np.array([parent(index) for index in range(TAPS)])
    closeness = (sources == 0) * ((1 << CLOSENESS_BITS) // (1 + downs**2 + acrosses**2))
    closeness = (closeness << CLOSENESS_BITS) // closeness.sum()
    few = np.isin(range(TAPS), (LEFT, ABOVE, NEAREST, NEAREST + 1) if others else (LEFT, ABOVE))
    echoes = [taps.index((1, *tap[1:])) if others else NEAREST for tap in own[: ABOVE_RIGHT + 1]]
    lanes = [each.astype(np.int32) for each in (sources == 0, closeness, few)]
    return [sources, downs, acrosses, parents, centers, *lanes, np.array(echoes)]


_ARRANGEMENTS = [_arrangement(counts) for counts in _COUNTS]


@inlined
def fetch(plane: Plane, taps: Taps, source: Array, y: int, x: int, target: Array) -> None:
    """The taps' entries of `source`, which is the samples or the errors."""
    if _REACH <= y < plane.height - _REACH_DOWN and _REACH <= x < plane.width - _REACH:
        here = plane.start + y * plane.width + x
        for tap in range(TAPS):
            target[tap] = source[unsigned(here + taps.offsets[tap])]
    else:
        _fetch_at_edge(plane, taps, source, y, x, target)


@inner
def _fetch_at_edge(plane: Plane, taps: Taps, source: Array, y: int, x: int, target: Array) -> None:
    here = plane.start + y * plane.width + x
    last = source[here - 1] if x else source[here - plane.width] if y else 0
    for tap in range(TAPS):
        row = within(y + taps.downs[tap], plane.height - 1)
        column = within(x + taps.acrosses[tap], plane.width - 1)
        place = plane.start + taps.planes[tap] + row * plane.width + column
        target[tap] = source[unsigned(place)] if place < here else last


@inlined
def subtract_parents(state: Record, taps: Taps) -> None:
    near = state.near
    for tap in range(TAPS):
        state.differences[tap] = near[tap] - near[unsigned(taps.parents[tap])]
        state.centers[tap] = near[unsigned(taps.centers[tap])]
