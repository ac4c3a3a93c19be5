"""Pure Python work, such as drawing, on several cores. Threads would only take turns at it.

A library must not fork a process that is someone else's, so only the command line allows this.
"""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

_MOST_PROCESSES = 4  # Each loads its own fonts, which takes as long as a figure.

_is_allowed = False


def allow_forks() -> None:
    global _is_allowed
    _is_allowed = sys.platform == "linux"  # Elsewhere, system libraries do not survive a fork.


def run_on_forks(tasks: Sequence[Callable[[], object]], advance: Callable[[float], None]) -> None:
    """Run up to 256 tasks that write files, and can be repeated. `advance` gets the share begun.

    If a child fails or warns, all are repeated here, so that the user hears of it as usual.
    """
    from patchica.common.threads import serial_blas  # It loads NumPy, which `--help` does without.

    with serial_blas as threads:
        children = min(threads, _MOST_PROCESSES) - 1 if _is_allowed else 0
        if children and _share_out(tasks, children, advance):
            return
        for done, task in enumerate(tasks):
            advance(done / len(tasks))
            task()


def _share_out(
    tasks: Sequence[Callable[[], object]], count: int, advance: Callable[[float], None]
) -> bool:
    """Whether all went well. Each process takes the number of its next task from one pipe."""
    numbers, inlet = os.pipe()
    os.write(inlet, bytes(range(len(tasks))))
    os.close(inlet)
    children = []
    try:
        # Python warns of other threads. Those of the command line hold no lock that a task needs.
        with (
            suppress(OSError),
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        ):
            for _ in range(count):
                children.append(os.fork() or _serve(tasks, numbers))
        while number := os.read(numbers, 1):
            advance(number[0] / len(tasks))
            tasks[number[0]]()
    except BaseException:
        for child in children:
            os.kill(child, signal.SIGKILL)
        raise
    finally:
        os.close(numbers)
        statuses = [os.waitpid(child, 0)[1] for child in children]
    return not any(statuses)


def _serve(tasks: Sequence[Callable[[], object]], numbers: int) -> NoReturn:
    try:
        sys.stderr = sys.__stderr__  # not through the progress bars
        warnings.showwarning = lambda *_, **__: os._exit(1)
        while number := os.read(numbers, 1):
            tasks[number[0]]()
        os._exit(0)
    finally:
        os._exit(1)
