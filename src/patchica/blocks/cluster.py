"""Blocks on the workers of a Dask cluster. Only functions and their sums travel.

Each group is the result of a task, so the scheduler computes it again if its worker dies.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import Client, Future, as_completed

from patchica.blocks.base import Backend, Blocks, Sums, Task, TaskResult
from patchica.blocks.groups import Group, GroupedBlocks, GroupFunction, Stretch, split_group
from patchica.blocks.summation import Total
from patchica.common.arrays import Array, group_sizes
from patchica.common.errors import InputError
from patchica.common.threads import serial_blas

# How long to wait. A running scheduler answers at once; workers may be starting.
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


class _RemoteGroup(NamedTuple):
    future: Any
    stretches: Sequence[Stretch]  # its blocks in use: the whole ones, but after a `pick`


class ClusterBlocks(GroupedBlocks):
    def __init__(
        self, client: Any, groups: list[_RemoteGroup], sizes: list[list[int]], columns: int
    ) -> None:
        super().__init__(sizes, columns)
        self._client = client
        self._groups = groups

    @classmethod
    def of_groups(cls, client: Any, futures: list[Future]) -> Self:
        shapes = client.gather(client.map(_block_shapes, futures, pure=False))
        sizes = [[rows for rows, _ in group] for group in shapes]
        groups = [
            _RemoteGroup(future, [Stretch(block, 0, rows) for block, rows in enumerate(blocks)])
            for future, blocks in zip(futures, sizes, strict=True)
        ]
        _, columns = shapes[0][0]
        return cls(client, groups, sizes, columns)

    @classmethod
    def of(cls, client: Any, array: Any) -> Self:
        """The rows of a Dask array."""
        chunks = array.rechunk((tuple(group_sizes(*array.shape)), -1)).to_delayed().ravel()
        matrices = client.compute(chunks.tolist())
        return cls.of_groups(client, client.map(split_group, matrices, pure=False))

    def sum(self, function: Callable[[Any], Sums]) -> Sums:
        """One task for each thread of each worker, so the traffic doesn't grow with the data."""
        tasks = []
        by_worker = self._groups_by_worker()
        threads = self._client.nthreads()
        for worker, groups in by_worker.items():
            # Groups that were lost have no worker, and are summed wherever they are computed again.
            placement = {"workers": worker, "allow_other_workers": True} if worker else {}
            task_count = min(threads.get(worker, len(groups)), len(groups))
            for first in range(task_count):
                futures = [group.future for group in groups[first::task_count]]
                stretches = [group.stretches for group in groups[first::task_count]]
                tasks.append(
                    self._client.submit(_sum, function, futures, stretches, pure=False, **placement)
                )
        total = Total()
        for number, term in enumerate(chain.from_iterable(self._client.gather(tasks))):
            total.add_block(number, term)
        return total.sums()

    def _groups_by_worker(self) -> dict[str | None, list[_RemoteGroup]]:
        addresses = self._client.who_has([group.future for group in self._groups])
        by_worker = defaultdict(list)
        for group in self._groups:
            worker = min(addresses.get(group.future.key, ()), default=None)
            by_worker[worker].append(group)
        return by_worker

    def to_array(self) -> Array:
        parts = [self._client.submit(_rows, *group, pure=False) for group in self._groups]
        return np.concatenate(self._client.gather(parts))

    def _map_groups(self, function: GroupFunction) -> Self:
        futures = [
            self._client.submit(_map_group, function, number, *group, pure=False)
            for number, group in enumerate(self._groups)
        ]
        return self.of_groups(self._client, futures)

    def _select(self, chosen: dict[int, list[Stretch]]) -> Self:
        groups, sizes = [], []
        for number, stretches in chosen.items():
            future, in_use = self._groups[number]
            groups.append(_RemoteGroup(future, [each.within(in_use) for each in stretches]))
            sizes.append([stop - start for _, start, stop in stretches])
        return type(self)(self._client, groups, sizes, self.columns)


@dataclass(frozen=True)
class ClusterBackend(Backend):
    remote = True

    client: Any

    @property
    def workers(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def build(
        self, tasks: Sequence[Task], on_progress: Callable[[float], None]
    ) -> tuple[Blocks, list[Any]]:
        results = [self.client.submit(_run, task, pure=False) for task in tasks]
        summaries = self.client.map(_count_and_metadata, results, pure=False)
        for done, summary in enumerate(as_completed(summaries, loop=self.client.loop), 1):
            summary.result()  # A damaged file stops the run now.
            on_progress(done / len(results))
        counts, metadata = zip(*self.client.gather(summaries), strict=True)
        futures = [
            self.client.submit(_group_of_result, result, index, pure=False)
            for result, count in zip(results, counts, strict=True)
            for index in range(count)
        ]
        return ClusterBlocks.of_groups(self.client, futures), list(metadata)


@contextmanager
def connected(address: str) -> Iterator[ClusterBackend]:
    """The cluster of the scheduler at this address. Leaving frees all that its workers stored."""
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or correct `scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from error
        yield ClusterBackend(client)


# The rest runs on the workers.


def _run(task: Task) -> TaskResult:
    return task()


def _count_and_metadata(result: TaskResult) -> tuple[int, Any]:
    matrices, metadata = result
    return len(matrices), metadata


def _group_of_result(result: TaskResult, index: int) -> Group:
    matrices, _ = result
    return split_group(matrices[index])


def _block_shapes(group: Group) -> list[tuple[int, ...]]:
    return [block.shape for block in group]


def _blocks(group: Group, stretches: Sequence[Stretch]) -> Group:
    return [group[block][start:stop] for block, start, stop in stretches]


def _rows(group: Group, stretches: Sequence[Stretch]) -> Array:
    return np.concatenate(_blocks(group, stretches))


def _map_group(
    function: GroupFunction, number: int, group: Group, stretches: Sequence[Stretch]
) -> Group:
    return function(number, _blocks(group, stretches))


@serial_blas
def _sum(
    function: Callable[[Any], Sums], groups: list[Group], chosen: list[Sequence[Stretch]]
) -> tuple[Sums, Sums]:
    numbered = [
        (number, block)
        for number, stretches in enumerate(chosen)
        for block in _blocks(groups[number], stretches)
    ]
    # One empty block stays if all are empty, so that sums keep their shapes.
    filled = [(number, block) for number, block in numbered if len(block)] or numbered[:1]
    total = Total()
    for number, block in filled:
        total.add_block(number, function(block))
    return total.sums_and_errors()
