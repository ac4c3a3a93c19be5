"""`patchica compare`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import patchica
from patchica.cli import options
from patchica.cli.image_jobs import ImageCommand
from patchica.cli.summaries import describe_differences
from patchica.cli.terminal import point_to_report, say
from patchica.jobs.coding.comparison.settings import ComparisonSettings

if TYPE_CHECKING:
    from patchica.jobs.coding.comparison.summary import ExactSummary, LossySummary, SizeTable


@options.with_options(ComparisonSettings)
def compare(
    images: options.ImagePlaces = None,
    *,
    output: options.OutputFolder,
    sample: options.UseSample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Compare sizes with JPEG, JPEG 2000, WebP and AVIF, or with PNG, JPEG XL and JPEG-LS."""
    from patchica.jobs.coding.comparison.result import Comparison, ExactComparison

    kind = ExactComparison if settings["exact"] else Comparison
    command = ImageCommand(images, sample, output, force)
    found = command.into_folder(partial(patchica.compare, **settings), kind)
    if isinstance(found, ExactComparison):
        say(describe_exact_comparison(found.summary))
    else:
        say(describe_comparison(found.summary))
    point_to_report(output)


def describe_comparison(summary: "LossySummary") -> str:
    differences = describe_differences(summary.differences.values())
    return f"{differences}\n\nAVIF runs at speed 6 with tiling on; it has slower settings too."


def describe_exact_comparison(summary: "ExactSummary") -> str:
    differences = [
        difference
        for table in summary.tables
        for difference in (*table.differences.values(), *table.mean_differences.values())
    ]
    return "\n\n".join([*map(_describe_table, summary.tables), describe_differences(differences)])


def _describe_table(table: "SizeTable") -> str:
    rows = [["Bits a sample", *table.codecs, *(f"to {rival}" for rival in table.rivals)]]
    for image in [*table.images, table.total]:
        sizes = [f"{image.bits[codec]:.3f}" for codec in table.codecs]
        changes = [f"{image.against[rival]:+.1%}" for rival in table.rivals]
        rows.append([image.name, *sizes, *changes])
    name_width, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    lines = [table.title]
    for name, *cells in rows:
        numbers = "".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        lines.append(name.ljust(name_width) + numbers)
    return "\n".join(lines)
