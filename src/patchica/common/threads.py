"""One thread per core, each with a single-threaded BLAS.

A block stays in one core's cache through a chain of operations, and the numbers don't depend on
how many cores there are. The thread count is the one that the user allows BLAS, so
`OMP_NUM_THREADS` and `threadpoolctl` limit patchica too.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")

_WORKER = "patchica-worker"  # how the names of our threads begin
_ITEMS_AHEAD_PER_THREAD = 2  # one that is running, and one that waits
_KEPT_BYTES = 31 << 20  # nearly the most that glibc heeds, and more than a group of blocks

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

    The setting is global to the process, so nested and concurrent users are counted and the
    last one to leave restores it.
    """

    def __init__(self) -> None:
        self._users = 0
        self._allowed: list[int] = []
        self._helpers: ThreadPoolExecutor | None = None

    def __enter__(self) -> int:
        with no_fork:
            if self._users == 0:
                self._allowed = [library.num_threads for library in _blas_libraries()]
                _set_blas_threads([1] * len(self._allowed))
            self._users += 1
            if self._allowed:
                return min(self._allowed)
            return os.cpu_count() or 1  # threadpoolctl found no BLAS that it knows.

    def __exit__(self, *exception: object) -> None:
        with no_fork:
            if self._users > 1:
                self._users -= 1
                return
            if self._helpers:
                self._helpers.shutdown()
            self.restore()

    def helpers(self, threads: int) -> ThreadPoolExecutor:
        """They stay until the last user leaves, as starting one takes as long as a small pass."""
        with no_fork:
            self._helpers = self._helpers or ThreadPoolExecutor(threads, _WORKER)
            return self._helpers

    def restore(self) -> None:
        self._helpers = None
        if self._users:
            self._users = 0
            _set_blas_threads(self._allowed)


serial_blas = _SerialBlas()


def _after_fork_in_child() -> None:
    serial_blas.restore()  # The threads that held it do not exist here.
    no_fork.release()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(
        before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_after_fork_in_child
    )


def map_in_order(
    function: Callable[[Item], Output],
    items: Sequence[Item],
    on_stop: Callable[[], object] | None = None,
) -> Iterator[Output]:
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
    function: Callable[[Item], Output],
    items: Sequence[Item],
    consume: Callable[[Output], object],
    serial: bool = False,
) -> None:
    """Pass each `function(item)` to `consume` in order, on whichever thread is free.

    For short calls this is a sixth quicker than waking the caller's thread for each result. With
    `serial`, no thread is started.
    """
    if serial or len(items) < 2:
        with serial_blas:
            for item in items:
                consume(function(item))
        return
    lock = threading.Lock()
    waiting = deque(enumerate(items))
    ready: dict[int, Output] = {}
    next_index = 0  # of the result that `consume` gets next

    def work() -> None:
        nonlocal next_index
        try:
            while True:
                with lock:
                    while next_index in ready:
                        consume(ready.pop(next_index))
                        next_index += 1
                    if not waiting:
                        return
                    index, item = waiting.popleft()
                ready[index] = function(item)
        finally:
            with lock:
                waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    _keep_freed_memory()
    with serial_blas as threads:
        extra_threads = 0 if _on_worker() else min(threads, len(items)) - 1
        futures = [serial_blas.helpers(threads).submit(work) for _ in range(extra_threads)]
        try:
            work()
        finally:
            # The helpers may be busy with another caller's items, and are then no longer needed.
            started = [future for future in futures if not future.cancel()]
            wait(started)
        for future in started:
            future.result()


def map_all(
    function: Callable[[Item], Output], items: Sequence[Item], serial: bool = False
) -> list[Output]:
    """Like `map_in_order`, and quicker where all the results are kept anyway."""
    results: list[Output] = []
    feed_in_order(function, items, results.append, serial)
    return results


def run_all(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Call the function on each item, on threads, for its effects."""
    feed_in_order(function, items, lambda _: None)


def _on_worker() -> bool:
    return threading.current_thread().name.startswith(_WORKER)


@cache
def _keep_freed_memory() -> None:
    """Allocate and free one large array, so that glibc keeps freed memory for reuse.

    It keeps up to twice the largest allocation that was ever freed. With less, each block's
    temporaries are mapped anew, which takes longer than the arithmetic.
    """
    np.empty(_KEPT_BYTES, np.uint8)


def _map_on_pool(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    threads: int,
    on_stop: Callable[[], object] | None,
) -> Iterator[Output]:
    _keep_freed_memory()
    pool = ThreadPoolExecutor(threads, _WORKER)
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _ITEMS_AHEAD_PER_THREAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BaseException:
        if on_stop:
            on_stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
