"""One thread per core, each with a single-threaded BLAS.

A block stays in one core's cache through a chain of operations, and the numbers don't depend on
how many cores there are. The thread count is the one that the user allows BLAS, so
`OMP_NUM_THREADS` and `threadpoolctl` limit patchica too.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "patchica-worker"


no_fork = threading.RLock()
"""A fork waits for this lock. Hold it over whatever a child could not finish, such as an import."""


@cache
def _blas_libraries() -> list[Any]:
    # Finding the libraries takes longer than a small fit.
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: Sequence[int]) -> None:
    # threadpoolctl heeds only the thread that first set OpenBLAS's count, and the first fit to
    # begin need not be the last to end.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread, and yields the thread count that the user had allowed.

    The setting is global to the process, so nested and concurrent holders are counted and the
    last one to leave restores it.
    """

    def __init__(self) -> None:
        self._holders = 0
        self._allowed: list[int] = []

    def __enter__(self) -> int:
        with no_fork:
            if self._holders == 0:
                self._allowed = [library.num_threads for library in _blas_libraries()]
                _set_blas_threads([1] * len(self._allowed))
            self._holders += 1
            return min(self._allowed, default=os.cpu_count() or 1)

    def __exit__(self, *exception: object) -> None:
        with no_fork:
            if self._holders > 1:
                self._holders -= 1
            else:
                self.release_all()

    def release_all(self) -> None:
        if self._holders:
            self._holders = 0
            _set_blas_threads(self._allowed)


serial_blas = _SerialBlas()


def _after_fork_in_child() -> None:
    serial_blas.release_all()  # The threads that held it do not exist here.
    no_fork.release()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(
        before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_after_fork_in_child
    )


def map_in_order(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    on_stop: Callable[[], object] | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, working only a few items ahead.

    Within a worker, it runs on that worker alone, so the thread count holds. After an error or an
    interruption, `on_stop` can tell the running calls to give up.
    """
    with serial_blas as threads:
        if min(threads, len(items)) <= 1 or _on_worker():
            yield from map(function, items)
        else:
            yield from _map_on_pool(function, items, threads, on_stop)


def feed_in_order(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    consume: Callable[[Result], object],
    alone: bool = False,
) -> None:
    """Pass each `function(item)` to `consume` in order, from whichever thread is at hand.

    For short calls this is a sixth quicker than waking the caller's thread for each result. `alone`
    starts no thread.
    """
    if alone:
        with serial_blas:
            for item in items:
                consume(function(item))
        return
    jobs, lock = deque(enumerate(items)), threading.Lock()
    ready: dict[int, Result] = {}
    turn = 0

    def work() -> None:
        nonlocal turn
        try:
            while True:
                with lock:
                    while turn in ready:
                        consume(ready.pop(turn))
                        turn += 1
                    if not jobs:
                        return
                    index, item = jobs.popleft()
                ready[index] = function(item)
        finally:
            with lock:
                jobs.clear()  # After an error or Ctrl-C, the other threads stop too.

    _keep_freed_memory()
    with serial_blas as threads, ThreadPoolExecutor(threads, _WORKER) as pool:
        helper_count = 0 if _on_worker() else min(threads, len(items)) - 1
        helpers = [pool.submit(work) for _ in range(helper_count)]
        work()
        for helper in helpers:
            helper.result()


def run_all(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    deque(map_in_order(function, items), maxlen=0)


def _on_worker() -> bool:
    return threading.current_thread().name.startswith(_WORKER)


@cache
def _keep_freed_memory() -> None:
    """glibc keeps as much freed memory as twice the largest allocation that it has taken back.

    With less, each block's temporaries are mapped anew, which takes longer than the arithmetic.
    """
    np.empty(1 << 24, np.uint8)


def _map_on_pool(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    on_stop: Callable[[], object] | None,
) -> Iterator[Result]:
    _keep_freed_memory()
    pool = ThreadPoolExecutor(threads, _WORKER)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BaseException:
        if on_stop:
            on_stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
