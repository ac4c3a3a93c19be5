"""Results on standard output; warnings and errors on standard error."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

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
        say(f"Error: {error}{' To go on without it, pass --skip-damaged.' * skippable}", err=True)
        raise typer.Exit(1) from None
    except MemoryError:
        say("Error: Out of memory. Use smaller inputs, or --memory where it is offered.", err=True)
        raise typer.Exit(1) from None
    for warning in caught:
        say(f"Warning: {warning.message}", err=True)


@contextmanager
def long_job(can_skip: bool = False) -> Iterator[Progress]:
    """Plain messages, and progress bars."""
    from patchica.cli.bars import progress_bars

    with plain_messages(can_skip), progress_bars() as progress:
        yield progress
