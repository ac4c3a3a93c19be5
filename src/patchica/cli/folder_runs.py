"""How a command that takes a file or a folder ends."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from patchica.cli.terminal import say_error, say_warning
from patchica.common.errors import some_names

if TYPE_CHECKING:
    from patchica.jobs.folder_runs import FolderRun

_MOST_NAMED = 20


def describe_folder(run: "FolderRun[Any]", output: Path) -> str:
    counts = {"done before": run.done_before, "failed": len(run.failures)}
    others = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    count = len(run.written)
    return f"Wrote {count:,} file{'' if count == 1 else 's'} in {output}{others}"


def finish(run: "FolderRun[Any]", notes: list[str], kind: str) -> None:
    notes = [*notes, *(note for file in run.written for note in file.notes)]
    if run.left_out:
        names = some_names(run.left_out, _MOST_NAMED)
        notes.append(f"Left out, as hidden or no {kind} that this command reads: {names}.")
    for note in notes:
        say_warning(note)
    for failure in run.failures:
        say_error(failure)
    if run.failures:
        raise typer.Exit(1)
