"""The program. Each command imports its job when it runs, so that `--help` is quick."""

import gc
import sys
from typing import Annotated

import typer

import patchica
from patchica.cli import (
    analysis,
    banks,
    coding,
    comparison,
    denoising,
    difference,
    info,
    learning,
    likelihood,
    papers,
    ranking,
)
from patchica.cli.interrupts import stop_on_signals
from patchica.cli.terminal import say
from patchica.common.forks import allow_forks

# With Python's own 700, a fifth of the time of imports and drawing goes to looking for cycles.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's help takes three times as long to show.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    analysis.analyze,
    learning.learn,
    difference.diff,
    likelihood.likelihood,
    banks.gabor,
    ranking.rank,
    papers.reproduce,
    denoising.denoise,
    coding.compress,
    coding.decompress,
    coding.train,
    comparison.compare,
    info.info,
):
    app.command()(command)


def main() -> None:
    stop_on_signals()
    allow_forks()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="patchica")
    finally:
        # Python's last search for cycles, through Numba and SciPy, takes a quarter of a second.
        # Without it, OpenImageIO would print that it has leaked.
        if "OpenImageIO" not in sys.modules:
            gc.freeze()


def _show_version(asked: bool) -> None:
    if asked:
        say(f"patchica {patchica.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The independent components of images."""
