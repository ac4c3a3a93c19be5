"""`patchica rank`."""

from typing import TYPE_CHECKING, Any

import patchica
from patchica.cli import options
from patchica.cli.summaries import aligned, describe_basis, describe_differences
from patchica.cli.terminal import long_job, point_to_report, say
from patchica.common.output import check_folder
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
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_folder(output, patchica.Ranks.output_files(), force, files)
        found = patchica.rank(places, progress=progress, **settings)
        found.save(output, force=force, progress=progress)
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
