"""`patchica diff`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import patchica
from patchica.cli import options
from patchica.cli.image_jobs import ImageCommand
from patchica.cli.terminal import point_to_report, say
from patchica.jobs.difference.settings import DiffSettings

if TYPE_CHECKING:
    from patchica.jobs.difference.summary import DiffSummary


@options.with_options(DiffSettings)
def diff(
    a: Annotated[str, typer.Argument(help="A folder, a stack or a glob pattern in quotes.")],
    b: Annotated[str, typer.Argument(help="The other collection.")],
    *,
    output: options.OutputFolder,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Show how two collections differ."""
    command = ImageCommand([a, b], sample=False, output=output, force=force)
    found = command.into_folder(
        lambda places, progress: patchica.diff(*places, progress=progress, **settings),
        patchica.Diff,
    )
    say(describe_diff(found.summary))
    point_to_report(output)


def describe_diff(summary: "DiffSummary") -> str:
    from patchica.jobs.difference.measures import DEPENDENCE, TUNING
    from patchica.report.rendering import formatted

    a, b = summary.collections.values()
    lines = [
        f"A has {a.images:,} images, and B has {b.images:,}. Their matched features have a median "
        f"similarity of {summary.median_similarity:.2f}.",
        "",
        f"{'':<22}{'A':>8}{'B':>8}{'B − A':>9}  {'95% interval':<19}",
    ]
    for name, change in (summary.tuning | summary.dependence).items():
        style = (TUNING | DEPENDENCE)[name].style
        of_a, of_b = (formatted(value, f"z{style}") for value in (change.a, change.b))
        shift, low, high = (
            formatted(value, f"+z{style}") for value in (change.difference, change.low, change.high)
        )
        span = f"{low} to {high}"
        lines.append(f"{name:<22}{of_a:>8}{of_b:>8}{shift:>9}  {span:<19}{change.finding}")
    return "\n".join(line.rstrip() for line in lines)
