"""Each component's strongest partners, and their conditional ("bow-tie") histograms."""

from dataclasses import dataclass

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.jit import kernel, unsigned
from patchica.dependence.conditional import Conditionals
from patchica.dependence.modelling import STATISTICS

PARTNERS = 3  # as many as the explorer shows
BINS, REACH = 17, 5.1  # The outermost bins also take all that lies beyond ±REACH.

# Each column is normalised alone, so the crowded ones about zero need only a part of the rows.
_CROWDED_BINS, _CROWDED_SHARE = 5, 1 / 8


@dataclass(frozen=True)
class Partners:
    """The second axis is that of `STATISTICS`."""

    components: Array  # (k, 2, PARTNERS), strongest first
    histograms: Array  # (k, 2, PARTNERS, BINS, BINS): P(the partner's bin | the component's bin)


def find_partners(responses: Blocks, observed: Conditionals) -> Partners:
    """The rows must be in random order."""
    k = responses.columns
    strengths = np.stack([of(observed) for of in STATISTICS.values()], axis=1)
    strengths[np.arange(k), :, np.arange(k)] = -np.inf
    components = np.argsort(-np.nan_to_num(strengths), axis=2, kind="stable")[..., :PARTNERS]
    histograms = conditional_histograms(responses, components.reshape(k, -1))
    return Partners(components, histograms.reshape(*components.shape, BINS, BINS))


def conditional_histograms(responses: Blocks, partners: Array) -> Array:
    """(k, m, BINS, BINS), for the m partners of each component."""

    def count(y: Array) -> tuple[Array]:
        bins = np.clip((y + REACH) * (BINS / 2 / REACH), 0, BINS - 1).astype(np.uint8)
        wanted = np.abs(bins.view(np.int8) - BINS // 2) > _CROWDED_BINS // 2
        wanted[: max(1, int(_CROWDED_SHARE * len(y)))] = True
        counts = np.zeros((*partners.shape, BINS, BINS), np.float32)
        _count(np.ascontiguousarray(bins.T), np.flatnonzero(wanted.T), partners, counts)
        return (counts,)

    (counts,) = responses.sum(count)
    counts = counts + counts[..., ::-1, ::-1]  # A patch's sign is arbitrary.
    shares = counts / np.maximum(counts.sum(-1, keepdims=True), 1)
    return shares.astype(np.float32)


@kernel
def _count(bins: Array, wanted: Array, partners: Array, counts: Array) -> None:
    """`bins` is (k, rows), and `wanted` has rising indices into all of it."""
    i, rows = 0, bins.shape[1]
    for index in wanted:
        while index >= (i + 1) * rows:
            i += 1
        row = unsigned(index - i * rows)
        for place in range(partners.shape[1]):
            counts[i, place, bins[i, row], bins[unsigned(partners[i, place]), row]] += 1


def distinct_pairs(values: Array, partners: Array) -> list[int]:
    """The leading components by falling value. Pairs that overlap an earlier one go last."""
    fresh: list[int] = []
    others: list[int] = []
    used: set[int] = set()
    for i in np.argsort(-np.nan_to_num(values), kind="stable").tolist():
        if used.isdisjoint((i, partners[i])):
            fresh.append(i)
            used |= {i, partners[i]}
        else:
            others.append(i)
    return [*fresh, *others]
