"""The result of reproducing Arlt and Brause (1998), with the schema of its `results.json`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from patchica.common.arrays import Array
from patchica.common.records import FLATTENED
from patchica.drawing.mosaics import square_mosaic
from patchica.jobs.papers.arlt_brause import figures
from patchica.jobs.papers.arlt_brause.published import PublishedLetter
from patchica.jobs.papers.result import PaperSummary, Reproduction
from patchica.jobs.provenance import Provenance
from patchica.jobs.ranking import figures as ranking_figures
from patchica.jobs.ranking.picture import ExamplePicture
from patchica.jobs.ranking.settings import RankingSettings
from patchica.principal.letter_experiment import LetterRuns
from patchica.principal.measurements import Measurements
from patchica.report.rendering import Report


@dataclass(frozen=True)
class PhotographMeasures:
    name: str
    measures: dict[str, float | None] = field(metadata=FLATTENED)  # by the name of each claim


@dataclass(frozen=True)
class ArltBrauseSummary(PaperSummary):
    published_letters: dict[str, PublishedLetter]
    published_pca_entropies: tuple[float, ...]
    photographs: list[PhotographMeasures]  # with the first seed
    provenance: Provenance[RankingSettings] = field(metadata=FLATTENED)


def _report_values(found: "ArltBrauseReproduction") -> dict[str, Any]:
    return found.results | {"letters": found.letters, "measured": found.measurements}


@dataclass(frozen=True, eq=False, repr=False)
class ArltBrauseReproduction(Reproduction[ArltBrauseSummary]):
    """The verdicts, with the first seed's letters and its first photograph."""

    letters: LetterRuns
    measurements: Measurements
    picture: ExamplePicture

    report: ClassVar[Report["ArltBrauseReproduction"]] = Report(
        template="jobs/papers/arlt_brause/templates/arlt_brause.html",
        figures={
            "letters": lambda canvas, found: figures.primitives(canvas, found.letters.papers),
            "distributions": lambda canvas, found: figures.distributions(
                canvas, found.letters.papers
            ),
            "features": lambda canvas, found: square_mosaic(
                canvas, found.features, "Basis of the photograph"
            ),
            "entropies": lambda canvas, found: ranking_figures.entropies(
                canvas, found.measurements
            ),
            "truncation": lambda canvas, found: ranking_figures.truncation(
                canvas, found.measurements
            ),
            "reconstructions": lambda canvas, found: ranking_figures.reconstructions(
                canvas, found.measurements, found.picture
            ),
            "subspaces": lambda canvas, found: ranking_figures.subspaces(
                canvas, found.measurements
            ),
        },
        values=_report_values,
    )

    @property
    def features(self) -> Array:
        """The photograph's basis, by falling virtual variance."""
        side = self.picture.patch_size
        return self.measurements.orderings["virtual_variance"].basis.reshape(-1, side, side)
