"""The result of reproducing Arlt and Brause (1998), with the schema of its `results.json`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from patchica.common.arrays import Array
from patchica.common.records import FLATTENED
from patchica.jobs.papers.arlt_brause import figures
from patchica.jobs.papers.arlt_brause.published import PublishedLetter
from patchica.jobs.papers.result import PaperSummary, Reproduction
from patchica.jobs.provenance import Provenance
from patchica.jobs.ranking import figures as ranking_figures
from patchica.jobs.ranking.picture import ExamplePicture
from patchica.jobs.ranking.settings import RankingSettings
from patchica.principal.letter_experiment import LetterRuns
from patchica.principal.measurements import Measurements
from patchica.report.mosaics import square_mosaic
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
            "letters": lambda found: figures.primitives(found.letters.papers),
            "distributions": lambda found: figures.distributions(found.letters.papers),
            "features": lambda found: square_mosaic(found.features, "Basis of the photograph"),
            "entropies": lambda found: ranking_figures.entropies(found.measurements),
            "truncation": lambda found: ranking_figures.truncation(found.measurements),
            "reconstructions": lambda found: ranking_figures.reconstructions(
                found.measurements, found.picture
            ),
            "subspaces": lambda found: ranking_figures.subspaces(found.measurements),
        },
        values=_report_values,
    )

    @property
    def features(self) -> Array:
        """The photograph's basis, by falling virtual variance."""
        side = self.picture.patch_size
        return self.measurements.orderings["virtual_variance"].basis.reshape(-1, side, side)
