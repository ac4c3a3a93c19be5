"""`patchica learn`."""

from typing import Any

import patchica
from patchica.cli import options
from patchica.cli.summaries import describe_basis
from patchica.cli.terminal import long_job, say
from patchica.common.output import check_file
from patchica.common.settings import Machines
from patchica.jobs.learning.settings import LearningSettings


@options.with_options(LearningSettings, Machines)
def learn(
    images: options.ImagePlaces = None,
    *,
    output: options.OutputArchive,
    sample: options.UseSample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Learn only the basis."""
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_file(output, force, files)
        basis = patchica.learn(places, progress=progress, **settings)
        basis.save(output, force=force)
    say(describe_basis(basis))
    say(f"\nWrote {output}")
