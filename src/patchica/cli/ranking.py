"""`patchica rank`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import patchica
from patchica.cli import options
from patchica.cli.image_jobs import ImageCommand
from patchica.cli.summaries import aligned, describe_basis, describe_differences
from patchica.cli.terminal import point_to_report, say
from patchica.jobs.ranking.settings import RankingSettings

if TYPE_CHECKING:
    from patchica.jobs.ranking.summary import RankingSummary


@options.with_options(RankingSettings)
def rank(
    images: options.ImagePlaces = None,
    *,
    output: options.OutputFolder,
    sample: options.UseSample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Rank the components, and measure how well they code."""
    command = ImageCommand(images, sample, output, force)
    found = command.into_folder(partial(patchica.rank, **settings), patchica.Ranks)
    say(describe_basis(found.basis))
    say(describe_ranks(found.summary))
    point_to_report(output)


def describe_ranks(summary: "RankingSummary") -> str:
    entropy = summary.entropy
    described = aligned(
        Entropy=f"{entropy.ica:.2f} bits a component; whitened PCA has {entropy.pca:.2f}",
        Events=f"{summary.events} two-valued sources",
    )
    return f"{described}\n\n{describe_differences(summary.differences.values())}"
