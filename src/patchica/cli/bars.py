"""Progress bars, on standard error."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO

from rich import progress as bars
from rich.console import Console

from patchica.common.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each stage, on a terminal only."""
    tasks: dict[str, bars.TaskID] = {}

    def update(stage: str, done: float) -> None:
        if stage not in tasks:
            tasks[stage] = display.add_task(stage, total=1)
        display.update(tasks[stage], completed=done)

    with _exclusive_stderr() as stream:
        display = bars.Progress(
            bars.TextColumn("{task.description:<22}"),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=Console(file=stream),
            transient=True,
        )
        handler = _Above(display.console)
        logging.getLogger("patchica").addHandler(handler)
        try:
            with display if stream.isatty() else nullcontext():
                yield update
        finally:
            logging.getLogger("patchica").removeHandler(handler)


class _Above(logging.Handler):
    """Shows a notice above the bars."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.out(record.getMessage(), highlight=False)


@contextmanager
def _exclusive_stderr() -> Iterator[TextIO]:
    """Standard error for us alone: libpng writes its own line about a damaged file there."""
    with os.fdopen(os.dup(2), "w") as stream, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield stream
        finally:
            os.dup2(stream.fileno(), 2)
