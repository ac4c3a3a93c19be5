"""Progress, warnings and errors, all on standard error."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import typer
from rich import progress as bars
from rich.console import Console

from patchica.common.errors import DamagedFileError, DataWarning, InputError
from patchica.common.progress import Progress


def say(text: str, *, err: bool = False) -> None:
    """Print lines that may hold a file's name, which must not steer the terminal."""
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    typer.echo(shown, err=err)


@contextmanager
def plain_messages(can_skip: bool = False) -> Iterator[None]:
    """Turn a user's mistake into one line and exit status 1, and warnings into one line each."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            yield
    except (InputError, OSError) as error:
        skippable = can_skip and isinstance(error, DamagedFileError)
        say(f"Error: {error}{' Replace it, or pass --skip-damaged.' * skippable}", err=True)
        raise typer.Exit(1) from None
    except MemoryError:
        say("Error: Out of memory. Use smaller inputs, or --memory where it is offered.", err=True)
        raise typer.Exit(1) from None
    for warning in caught:
        say(f"Warning: {warning.message}", err=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each stage, on a terminal only."""
    tasks: dict[str, bars.TaskID] = {}

    def update(stage: str, done: float) -> None:
        if stage not in tasks:
            tasks[stage] = display.add_task(stage, total=1)
        display.update(tasks[stage], completed=done)

    with (
        _exclusive_stderr() as stream,
        bars.Progress(
            bars.TextColumn("{task.description:<22}"),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=Console(file=stream),
            disable=not stream.isatty(),
            transient=True,
        ) as display,
    ):
        handler = _Above(display.console)
        logging.getLogger("patchica").addHandler(handler)
        try:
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
