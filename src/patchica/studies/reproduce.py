"""Both papers, each reproduced over several seeds."""

from typing import Unpack, get_args

from patchica.common.errors import require_choice, require_whole, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import MIN_SEEDS, Paper, Sampling, SamplingOptions, Solver
from patchica.common.threads import serial_blas
from patchica.images.sources import Images, gather_sources, sample_photographs
from patchica.studies.arlt_brause import ArltBrauseReproduction, reproduce_arlt_brause
from patchica.studies.inki import InkiReproduction, reproduce_inki
from patchica.studies.saving import Saveable

REPRODUCTIONS: dict[Paper, type[Saveable]] = {
    "inki": InkiReproduction,
    "arlt-brause": ArltBrauseReproduction,
}


def reproduce(
    paper: Paper,
    images: Images | None = None,
    *,
    seeds: int = MIN_SEEDS,
    solver: Solver = "lbfgs",
    progress: Progress = silent,
    **options: Unpack[SamplingOptions],
) -> InkiReproduction | ArltBrauseReproduction:
    """Repeat a paper's experiments, and judge each of its claims by what they measure.

    The result has the table `claims`, with each of the paper's own claims once, and the table
    `checks`, with what else was measured. A verdict is about these images, and not about the paper.
    The result has a `save` method, and shows as the report in a notebook.

    Parameters
    ----------
    paper : "inki" or "arlt-brause"
    images : as for `analyze`; by default the sample photographs
    seeds : how many runs, with seeds from `seed` up
    solver : for the images. Inki used "fastica", and Arlt and Brause "hebbian", which always
        separates their letters.
    progress : called with a stage's name and the share of it that is done
    options : patch_size and patches, by default the paper's; seed, downscale, log, stretch, key,
        axes and skip_damaged
    """
    require_choice("The paper", paper, get_args(Paper))
    require_whole("--seeds", seeds, MIN_SEEDS)
    gathered = gather_sources(
        sample_photographs() if images is None else images, Sampling(**options)
    )
    with serial_blas:
        job = reproduce_inki if paper == "inki" else reproduce_arlt_brause
        found = job(gathered, options, solver, seeds, progress)
    warn_about(found.results["notes"])
    return found
