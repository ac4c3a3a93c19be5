"""The program. Each command imports its job when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

import patchica
from patchica.cli import analysis, coding, coding_summaries, summaries
from patchica.cli.interrupts import stop_on_signals
from patchica.cli.terminal import plain_messages, say
from patchica.common.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's help takes three times as long to show.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(analysis.app)
app.add_typer(coding.app)


def main() -> None:
    stop_on_signals()
    app(prog_name="patchica")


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


@app.command()
def info(file: Annotated[Path, typer.Argument(help="A .pica or .npz file.")]) -> None:
    """Describe a basis, a codec model or a .pica file."""
    from patchica.codec.format.container import MAGIC, Source
    from patchica.codec.format.contents import describe, read_contents
    from patchica.images.arrays import array_shapes

    with plain_messages():
        source = Source.of_path(file)
        data = source.read(0, len(MAGIC))
        if data.startswith(MAGIC) or file.suffix.lower() == ".pica":
            contents = read_contents(source)
            say(
                coding_summaries.describe_pica(
                    [describe(contents, i) for i in range(len(contents.images))]
                )
            )
        elif not data.startswith(b"PK"):
            raise InputError(f"{file} is not a patchica basis, a codec model or a .pica file.")
        elif "logits" in array_shapes(file, ".npz"):
            say(summaries.describe_model(patchica.load_model(file)))
        else:
            basis = patchica.load_basis(file)
            say(summaries.describe_basis(basis))
            say(summaries.describe_provenance(basis.meta))
