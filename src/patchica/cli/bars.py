"""Progress bars, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console

from patchica.common.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each stage, on a terminal only."""
    console = Console(file=sys.__stderr__)
    display = bars.Progress(
        bars.TextColumn("{task.description:<22}"),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
    )
    tasks: dict[str, bars.TaskID] = {}

    def update(stage: str, done: float) -> None:
        if stage not in tasks:
            tasks[stage] = display.add_task(stage, total=1)
        display.update(tasks[stage], completed=done)

    logger, handler = logging.getLogger("patchica"), _Above(console)
    logger.addHandler(handler)
    try:
        with display if console.file.isatty() else nullcontext():
            yield update
    finally:
        logger.removeHandler(handler)


class _Above(logging.Handler):
    """Shows a notice above the bars."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.out(record.getMessage(), highlight=False)
