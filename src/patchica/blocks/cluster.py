"""Blocks on the workers of a Dask cluster. Only functions and their sums travel.

Each group is the result of a task, so the scheduler makes it anew if its worker dies.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import Client, Future, as_completed

from patchica.blocks.adding import Total
from patchica.blocks.base import Backend, Blocks, Recipe, Sums
from patchica.blocks.groups import Group, GroupedBlocks, Regroup, split_group
from patchica.common.arrays import Array, group_sizes
from patchica.common.errors import InputError
from patchica.common.threads import serial_blas

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


class _Held(NamedTuple):
    """A group, and which of its blocks count."""

    future: Any
    blocks: Sequence[int]


class ClusterBlocks(GroupedBlocks):
    def __init__(self, client: Any, held: list[_Held], sizes: list[list[int]], columns: int):
        super().__init__(sizes, columns)
        self._client, self._held = client, held

    @classmethod
    def of_groups(cls, client: Any, futures: list[Future]) -> Self:
        shapes = client.gather(client.map(_shapes, futures, pure=False))
        held = [_Held(f, range(len(each))) for f, each in zip(futures, shapes, strict=True)]
        return cls(client, held, [[rows for rows, _ in each] for each in shapes], shapes[0][0][1])

    @classmethod
    def of(cls, client: Any, array: Any) -> Self:
        """The rows of a Dask array."""
        chunks = array.rechunk((tuple(group_sizes(*array.shape)), -1)).to_delayed().ravel()
        matrices = client.compute(chunks.tolist())
        return cls.of_groups(client, client.map(split_group, matrices, pure=False))

    def sum(self, function: Callable[[Any], Sums]) -> Sums:
        """One task for each thread of each worker, so the traffic doesn't grow with the data."""
        holders = self._client.who_has([each.future for each in self._held])
        threads, owned = self._client.nthreads(), defaultdict(list)
        for each in self._held:
            owned[min(holders.get(each.future.key, ()), default=None)].append(each)
        tasks = []
        for worker, own in owned.items():
            # Groups that were lost go wherever they are made anew.
            workers = min(threads.get(worker, len(own)), len(own))
            where = {"workers": worker, "allow_other_workers": True} if worker else {}
            for hand in range(workers):
                futures, blocks = map(list, zip(*own[hand::workers], strict=True))
                tasks.append(
                    self._client.submit(_sum, function, futures, blocks, pure=False, **where)
                )
        total = Total()
        for number, half in enumerate(chain.from_iterable(self._client.gather(tasks))):
            total.add_block(number, half)
        return total.sums()

    def to_array(self) -> Array:
        parts = [self._client.submit(_rows, *each, pure=False) for each in self._held]
        return np.concatenate(self._client.gather(parts))

    def _regrouped(self, function: Regroup) -> Self:
        futures = [
            self._client.submit(_regroup, function, number, *each, pure=False)
            for number, each in enumerate(self._held)
        ]
        return self.of_groups(self._client, futures)

    def _only(self, chosen: dict[int, list[int]]) -> Self:
        held = [
            _Held(self._held[group].future, [self._held[group].blocks[i] for i in blocks])
            for group, blocks in chosen.items()
        ]
        sizes = [[self._sizes[group][i] for i in blocks] for group, blocks in chosen.items()]
        return type(self)(self._client, held, sizes, self.columns)


@dataclass(frozen=True)
class ClusterBackend(Backend):
    remote = True

    client: Any

    @property
    def workers(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def build(
        self, recipes: Sequence[Recipe], advance: Callable[[float], None]
    ) -> tuple[Blocks, list[Any]]:
        made = [self.client.submit(_follow, recipe, pure=False) for recipe in recipes]
        summaries = self.client.map(_summary, made, pure=False)
        for done, summary in enumerate(as_completed(summaries, loop=self.client.loop), 1):
            summary.result()  # A damaged file stops the run now.
            advance(done / len(made))
        counts, remarks = zip(*self.client.gather(summaries), strict=True)
        futures = [
            self.client.submit(_take, each, index, pure=False)
            for each, count in zip(made, counts, strict=True)
            for index in range(count)
        ]
        return ClusterBlocks.of_groups(self.client, futures), list(remarks)


@contextmanager
def connected(address: str) -> Iterator[ClusterBackend]:
    """Leaving frees all that the workers held for us."""
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or correct --scheduler."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from error
        yield ClusterBackend(client)


# The rest runs on the workers.


def _follow(recipe: Recipe) -> tuple[list[Any], Any]:
    return recipe()


def _summary(made: tuple[list[Any], Any]) -> tuple[int, Any]:
    return len(made[0]), made[1]


def _take(made: tuple[list[Any], Any], index: int) -> Group:
    return split_group(made[0][index])


def _shapes(group: Group) -> list[tuple[int, ...]]:
    return [block.shape for block in group]


def _rows(group: Group, blocks: Sequence[int]) -> Array:
    return np.concatenate([group[index] for index in blocks])


def _regroup(function: Regroup, number: int, group: Group, blocks: Sequence[int]) -> Group:
    return function(number, [group[index] for index in blocks])


@serial_blas
def _sum(
    function: Callable[[Any], Sums], groups: list[Group], chosen: list[Sequence[int]]
) -> tuple[Sums, Sums]:
    numbered = [(number, groups[number][i]) for number, own in enumerate(chosen) for i in own]
    total = Total()
    for number, block in [each for each in numbered if len(each[1])] or numbered[:1]:
        total.add_block(number, function(block))
    return total.halves()
