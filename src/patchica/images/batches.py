"""How the patches of many images are mixed, without holding all the images or patches at once.

A group is a matrix of patches, the unit in which they are stored. Each should be a fair sample of
the collection. So the images are split at random into pools, and each group of a pool takes an
equal piece from each image of that pool, in shuffled rows.

A `Batch` is one task: it reads the images of one pool and fills some of its groups. The groups
don't depend on how they are batched, so one machine and a cluster get the same ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import GROUP_VALUES, Array, even_sizes, group_sizes
from patchica.common.threads import map_in_order
from patchica.images.cutting import Cutting, ImageFindings, cut_patches
from patchica.images.sources import ImageSource

# Larger pools mix better, but their images are read again for each batch. Larger batches take more
# memory. No data is recorded behind these sizes.
_MIN_POOL_IMAGES, _MIN_POOL_PATCHES = 32, 4096  # if the collection has so many
_MAX_BATCH_GROUPS = 8


@dataclass(frozen=True)
class Pool:
    """Images whose patches are mixed with each other."""

    number: int
    sources: dict[int, ImageSource]  # by their index in the collection
    shares: list[int]  # how many patches each image gives
    group_count: int


@dataclass(frozen=True)
class Batch:
    cutting: Cutting
    pool: Pool
    groups: range  # among those of the pool

    def __call__(self) -> tuple[list[Array], dict[int, ImageFindings]]:
        patches, _, findings = self.cut()
        return patches, findings

    def cut(self) -> tuple[list[Array], list[Array], dict[int, ImageFindings]]:
        """Each group's patches and their origins, as in `Sample`, and each image's findings."""
        sources, shares = self.pool.sources, self.pool.shares
        bounds = self._piece_bounds()
        piece_sizes = np.diff(bounds)
        target_rows = [
            self._shuffled_rows(group, sizes)
            for group, sizes in zip(self.groups, piece_sizes.T, strict=True)
        ]
        columns = math.prod(self.cutting.shape)
        patches = [np.empty((rows, columns), np.float32) for rows in piece_sizes.sum(0)]
        origins = [np.empty((rows, 3), np.int32) for rows in piece_sizes.sum(0)]

        def cut_image(member: tuple[int, int]) -> ImageFindings:
            place, index = member  # in the pool, and in the collection
            first, last = bounds[place, 0], bounds[place, -1]
            cut, corners, findings = cut_patches(
                sources[index], self.cutting, index, shares[place], slice(first, last)
            )
            if findings.use.patches < shares[place]:  # All will be cut again, with other shares.
                return findings
            for group, start in enumerate(bounds[place, :-1] - first):
                rows = target_rows[group][place]
                piece = slice(start, start + len(rows))
                patches[group][rows] = cut[piece]
                origins[group][rows, 0] = index
                origins[group][rows, 1:] = corners[piece]
            return findings

        findings = map_in_order(cut_image, list(enumerate(sources)))
        return patches, origins, dict(zip(sources, findings, strict=True))

    def _piece_bounds(self) -> Array:
        """(images, groups + 1): where each group's piece starts among an image's patches.

        A share seldom divides by the number of groups. The offsets give each image's remainder to
        other groups, so that all groups come out nearly equal.
        """
        shares, group_count = self.pool.shares, self.pool.group_count
        offsets = np.cumsum([0, *shares[:-1]]) % group_count
        edges = np.arange(self.groups.start, self.groups.stop + 1)
        return (np.outer(shares, edges) + offsets[:, None]) // group_count

    def _shuffled_rows(self, group: int, piece_sizes: Array) -> list[Array]:
        """For each image, the rows of this group that its piece fills."""
        seed = np.random.SeedSequence(self.cutting.seed, spawn_key=[0, self.pool.number, group])
        rows = np.random.default_rng(seed).permutation(piece_sizes.sum())
        return np.split(rows, np.cumsum(piece_sizes)[:-1])


def first_shares(image_count: int, cutting: Cutting) -> Array:
    """How many patches to ask of each image, before any has been read.

    Only reading an image tells how many patch positions it has, as masks take some away. A sample
    that needs one batch a pool is cut at once, in the hope that each image has enough. For a larger
    one, reading costs little beside cutting, so the first round asks for none and only counts.
    """
    values = cutting.patches * math.prod(cutting.shape)
    pool_count = max(image_count // _MIN_POOL_IMAGES, 1)
    is_small = values <= pool_count * _MAX_BATCH_GROUPS * GROUP_VALUES
    return fair_shares(np.full(image_count, cutting.patches if is_small else 0), cutting)


def fair_shares(positions: Array, cutting: Cutting) -> Array:
    """Split the patches evenly, within the positions that each image has."""
    shares = np.zeros(len(positions), np.int64)
    remaining = cutting.patches
    smallest_first = np.lexsort((_random_order(len(positions), cutting), positions))
    for served, index in enumerate(smallest_first):
        shares[index] = min(int(positions[index]), remaining // (len(positions) - served))
        remaining -= int(shares[index])
    return shares


def plan_batches(
    sources: Sequence[ImageSource], shares: Array, cutting: Cutting, workers: int
) -> list[Batch]:
    """Batches that read every image, and enough for this many `workers` if the groups allow."""
    pools = _pools(sources, shares, cutting)
    groups_per_worker = math.ceil(sum(pool.group_count for pool in pools) / workers)
    batches = []
    for pool in pools:
        start = 0
        for size in even_sizes(pool.group_count, min(_MAX_BATCH_GROUPS, groups_per_worker)):
            batches.append(Batch(cutting, pool, range(start, start + size)))
            start += size
    return batches


def _pools(sources: Sequence[ImageSource], shares: Array, cutting: Cutting) -> list[Pool]:
    patch_count = int(shares.sum()) or cutting.patches
    count = max(1, min(len(sources) // _MIN_POOL_IMAGES, patch_count // _MIN_POOL_PATCHES))
    pools = []
    for number, drawn in enumerate(np.array_split(_random_order(len(sources), cutting), count)):
        members = np.sort(drawn)
        own_sources = {index: sources[index] for index in members.tolist()}
        group_count = len(group_sizes(shares[members].sum(), math.prod(cutting.shape)))
        pools.append(Pool(number, own_sources, shares[members].tolist(), group_count))
    return pools


def _random_order(image_count: int, cutting: Cutting) -> Array:
    """It decides each image's pool, and which images give one patch more than the others."""
    seed = np.random.SeedSequence(cutting.seed, spawn_key=[0])
    return np.random.default_rng(seed).permutation(image_count)
