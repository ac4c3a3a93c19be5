"""`patchica learn`."""

from functools import partial
from typing import Any

import patchica
from patchica.cli import options
from patchica.cli.image_jobs import ImageCommand
from patchica.cli.summaries import describe_basis
from patchica.cli.terminal import say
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
    command = ImageCommand(images, sample, output, force)
    basis = command.into_file(partial(patchica.learn, **settings))
    say(describe_basis(basis))
    say(f"\nWrote {output}")
