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
from contextlib import ContextDecorator, ExitStack
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "patchica-worker"


@cache
def _blas() -> ThreadpoolController:
    # Finding the libraries takes longer than a small fit.
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread, and yields the thread count that the user had allowed.

    The setting is global to the process, so nested and concurrent holders are counted and the
    last one to leave restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._allowed = 1
        self._restore = ExitStack()

    def __enter__(self) -> int:
        with self._lock:
            if self._holders == 0:
                limits = [library["num_threads"] for library in _blas().info()]
                self._allowed = min(limits, default=os.cpu_count() or 1)
                self._restore.enter_context(_blas().limit(limits=1))
            self._holders += 1
            return self._allowed

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._restore.close()


serial_blas = _SerialBlas()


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
        if min(threads, len(items)) <= 1 or threading.current_thread().name.startswith(_WORKER):
            yield from map(function, items)
        else:
            yield from _map_on_pool(function, items, threads, on_stop)


def feed_in_order(
    function: Callable[[Item], Result], items: Sequence[Item], consume: Callable[[Result], object]
) -> None:
    """Pass each `function(item)` to `consume` in order, from whichever thread is at hand.

    For short calls this is a sixth quicker than waking the caller's thread for each result.
    """
    if len(items) == 1:
        consume(function(items[0]))
        return
    jobs, lock = deque(enumerate(items)), threading.Lock()
    ready: dict[int, Result] = {}
    turn = 0

    def work(_: int) -> None:
        nonlocal turn
        while True:
            with lock:
                while turn in ready:
                    consume(ready.pop(turn))
                    turn += 1
                if not jobs:
                    return
                index, item = jobs.popleft()
            ready[index] = function(item)

    with serial_blas as threads:
        run_all(work, range(min(threads, len(items))))


def run_all(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    deque(map_in_order(function, items), maxlen=0)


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
