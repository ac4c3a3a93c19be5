"""Both papers, each reproduced over several seeds."""

from dataclasses import dataclass
from typing import Annotated, get_args

from patchica.common.errors import require_choice
from patchica.common.options import About
from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.common.threads import serial_blas
from patchica.images.sources import Images, sample_photographs
from patchica.jobs.papers.arlt_brause.result import ArltBrauseReproduction
from patchica.jobs.papers.arlt_brause.run import reproduce_arlt_brause
from patchica.jobs.papers.inki.result import InkiReproduction
from patchica.jobs.papers.inki.run import reproduce_inki
from patchica.jobs.papers.settings import Paper, PaperSettings


@dataclass(frozen=True)
class _Arguments(Watched, PaperSettings):
    paper: Annotated[Paper, About("Which paper.")]
    images: Annotated[
        Images | None,
        About(
            "As for `analyze`; by default the sample photographs.", takes="path, ndarray or list"
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("The paper", self.paper, get_args(Paper))


@takes(_Arguments)
def reproduce(arguments: _Arguments) -> InkiReproduction | ArltBrauseReproduction:
    """Repeat a paper's experiments, and judge each of its claims by what they measure.

    The papers are Inki (2004) [1]_ and Arlt and Brause (1998) [2]_. A verdict is about these
    images, and not about the paper's own.

    Returns
    -------
    InkiReproduction or ArltBrauseReproduction
        With the table ``claims``, which has each of the paper's claims once, and the table
        ``checks``, which has what else was measured. Its ``save`` method writes them with a report,
        and in a notebook it shows as that report.

    Notes
    -----
    `solver` is for the images. Arlt and Brause's letters are always separated by their own rule.

    References
    ----------
    .. [1] M. Inki, "A Model for Analyzing Dependencies between Two ICA Features in Natural
       Images", 2004.
    .. [2] B. Arlt and R. Brause, "The Principal Independent Components of Images", 1998.

    Examples
    --------
    >>> import patchica
    >>> photograph = patchica.sample_photographs()[0]
    >>> claims = patchica.reproduce("arlt-brause", photograph, patch_size=5).claims
    >>> claims.set_index("name").loc["recovered", "verdict"]
    'holds'
    """
    images = sample_photographs() if arguments.images is None else arguments.images
    job = reproduce_inki if arguments.paper == "inki" else reproduce_arlt_brause
    with serial_blas:
        return job(images, arguments, arguments.progress)
