"""Results on standard output; warnings and errors on standard error."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from patchica.common.errors import DamagedFileError, DataWarning, InputError
from patchica.common.options import with_flags
from patchica.common.progress import Progress


def say(text: str, *, err: bool = False) -> None:
    """Print lines that may hold a file's name, which must not steer the terminal."""
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    typer.echo(shown, err=err)


def say_warning(message: object) -> None:
    say(f"Warning: {with_flags(str(message))}", err=True)


def say_error(message: object) -> None:
    say(f"Error: {with_flags(str(message))}", err=True)


def point_to_report(folder: Path) -> None:
    say(f"\nOpen {folder / 'report.html'}")


@contextmanager
def plain_messages(can_skip: bool = False) -> Iterator[None]:
    """Turn a user's mistake into one line and exit status 1, and warnings into one line each."""
    try:
        with _warnings_at_the_end():
            yield
    except (InputError, OSError) as error:
        if can_skip and isinstance(error, DamagedFileError):
            say_error(f"{error} To go on without it, pass --skip-damaged.")
        else:
            say_error(error)
        raise typer.Exit(1) from None
    except MemoryError:
        say_error("Out of memory. Use smaller inputs, or --memory where it is offered.")
        raise typer.Exit(1) from None


@contextmanager
def _warnings_at_the_end() -> Iterator[None]:
    """They would scroll away above the bars. A job that fails gives them too."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        try:
            yield
        finally:
            for warning in caught:
                say_warning(warning.message)


@contextmanager
def long_job(can_skip: bool = False) -> Iterator[Progress]:
    """Plain messages, and progress bars."""
    from patchica.cli.bars import progress_bars

    with plain_messages(can_skip), progress_bars() as progress:
        yield progress
