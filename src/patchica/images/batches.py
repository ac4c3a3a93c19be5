"""How the patches of many images are dealt into groups of mixed rows, by work of bounded size.

The images fall into random bands, and each group of a band takes an equal piece from each of its
images. A `Batch` cuts some groups of one band. The groups don't depend on how they are batched, so
one machine and a cluster get the same ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import GROUP_VALUES, Array, even_sizes, group_sizes
from patchica.common.settings import Sampling
from patchica.common.threads import map_in_order
from patchica.images.cutting import Survey, cut_patches
from patchica.images.sources import Source

_BAND_IMAGES, _BAND_PATCHES = 32, 4096  # at least, if there are so many
_BATCH_GROUPS = 8


@dataclass(frozen=True)
class Batch:
    sampling: Sampling
    band: int
    sources: dict[int, Source]  # by their index in the collection
    shares: list[int]
    groups: range
    band_groups: int

    def __call__(self) -> tuple[list[Array], dict[int, Survey]]:
        patches, _, surveys = self.cut()
        return patches, surveys

    def cut(self) -> tuple[list[Array], list[Array], dict[int, Survey]]:
        """Each group's patches and their origins, as in `Sample`, and each image's survey."""
        # An image's pieces are consecutive. Offsets spread the odd patches over all the groups.
        offsets = np.cumsum([0, *self.shares[:-1]]) % self.band_groups
        edges = np.arange(self.groups.start, self.groups.stop + 1)
        marks = (np.outer(self.shares, edges) + offsets[:, None]) // self.band_groups
        pieces = np.diff(marks)
        places = [
            np.split(self._order(group, sizes.sum()), np.cumsum(sizes)[:-1])
            for group, sizes in zip(self.groups, pieces.T, strict=True)
        ]
        columns = math.prod(self.sampling.shape)
        patches = [np.empty((rows, columns), np.float32) for rows in pieces.sum(0)]
        origins = [np.empty((rows, 3), np.int32) for rows in pieces.sum(0)]

        def deal(job: tuple[int, int]) -> Survey:
            turn, index = job
            share, own = self.shares[turn], marks[turn]
            cut, corners, survey = cut_patches(
                self.sources[index], self.sampling, index, share, slice(own[0], own[-1])
            )
            if survey.use.patches == share:  # Otherwise all is dealt again, with fair shares.
                for group, start in enumerate(own[:-1] - own[0]):
                    rows = places[group][turn]
                    piece = slice(start, start + len(rows))
                    patches[group][rows], origins[group][rows, 1:] = cut[piece], corners[piece]
                    origins[group][rows, 0] = index
            return survey

        surveys = map_in_order(deal, list(enumerate(self.sources)))
        return patches, origins, dict(zip(self.sources, surveys, strict=True))

    def _order(self, group: int, rows: int) -> Array:
        seed = np.random.SeedSequence(self.sampling.seed, spawn_key=[0, self.band, group])
        return np.random.default_rng(seed).permutation(rows)


def first_shares(count: int, sampling: Sampling) -> Array:
    """An image's positions are known only once it is read, as masks take some away.

    So a small sample starts as if each had enough. For a large one, reading costs little beside
    cutting, and the first round only counts.
    """
    values = sampling.patches * math.prod(sampling.shape)
    small = values <= max(count // _BAND_IMAGES, 1) * _BATCH_GROUPS * GROUP_VALUES
    return fair_shares(np.full(count, sampling.patches if small else 0), sampling)


def fair_shares(positions: Array, sampling: Sampling) -> Array:
    """Split the patches evenly, within the positions that each image has."""
    shares, left = np.zeros(len(positions), np.int64), sampling.patches
    for served, index in enumerate(np.lexsort((_draw(len(positions), sampling), positions))):
        shares[index] = min(int(positions[index]), left // (len(positions) - served))
        left -= int(shares[index])
    return shares


def plan_batches(
    sources: Sequence[Source], shares: Array, sampling: Sampling, workers: int
) -> list[Batch]:
    """Batches that read every image, and enough for this many `workers` if the groups allow."""
    total = int(shares.sum()) or sampling.patches
    count = max(1, min(len(sources) // _BAND_IMAGES, total // _BAND_PATCHES))
    bands = [np.sort(band) for band in np.array_split(_draw(len(sources), sampling), count)]
    groups = [len(group_sizes(shares[band].sum(), math.prod(sampling.shape))) for band in bands]
    most = min(_BATCH_GROUPS, -(-sum(groups) // workers))
    batches = []
    for number, (band, band_groups) in enumerate(zip(bands, groups, strict=True)):
        own, start = {index: sources[index] for index in band.tolist()}, 0
        for size in even_sizes(band_groups, most):
            part = range(start, start := start + size)
            batches.append(Batch(sampling, number, own, shares[band].tolist(), part, band_groups))
    return batches


def _draw(count: int, sampling: Sampling) -> Array:
    """The images in the random order that decides their bands, and who gets the odd patches."""
    seed = np.random.SeedSequence(sampling.seed, spawn_key=[0])
    return np.random.default_rng(seed).permutation(count)
