"""The result of reproducing Inki (2004), with the schema of its `results.json`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from patchica.common.records import FLATTENED
from patchica.dependence.errors import ProductErrors
from patchica.gabor.tuning import MedianTuning
from patchica.jobs.analysis import component_figures, model_figures, published, verdicts
from patchica.jobs.analysis.findings import PaperFindings
from patchica.jobs.analysis.settings import InkiSettings
from patchica.jobs.analysis.summary import Activation, GaborCounts
from patchica.jobs.learning.result import IcaOutcome, PatchCounts
from patchica.jobs.papers.inki import figures
from patchica.jobs.papers.inki.trial import InkiTrial
from patchica.jobs.papers.result import PaperSummary, Reproduction
from patchica.jobs.provenance import Provenance
from patchica.report.rendering import Report


@dataclass(frozen=True)
class PerceptronError:
    error: float  # in-sample, as in the paper


@dataclass(frozen=True)
class ReproducedErrors:
    """How well the paper's models predict one statistic."""

    product: ProductErrors
    noise_floor: float
    mlp5: PerceptronError
    mlp50: PerceptronError


@dataclass(frozen=True)
class InkiSummary(PaperSummary):
    """After the verdicts, the first seed's analysis."""

    activation: Activation
    gabor: GaborCounts
    tuning: dict[str, MedianTuning]
    dependence: dict[str, ReproducedErrors]
    ica: IcaOutcome
    patches: PatchCounts
    provenance: Provenance[InkiSettings] = field(metadata=FLATTENED)


def _report_values(found: "InkiReproduction") -> dict[str, Any]:
    return found.results | {
        "dependence": found.summary.dependence,
        "paper": published,
        "verdicts": verdicts,
        "trial": found.trial,
    }


@dataclass(frozen=True, eq=False, repr=False)
class InkiReproduction(Reproduction[InkiSummary]):
    """The verdicts, with the first seed's trial."""

    trial: InkiTrial

    report: ClassVar[Report["InkiReproduction"]] = Report(
        template="jobs/papers/inki/templates/inki.html",
        figures={
            "features": lambda canvas, found: component_figures.features(canvas, found.analysis),
            "mean_patches": lambda canvas, found: component_figures.mean_patches(
                canvas, found.analysis, found.summary.activation.threshold
            ),
            "curves": lambda canvas, found: model_figures.curves(canvas, found.analysis),
            "link": lambda canvas, found: model_figures.link(canvas, found.analysis),
            "normalization": lambda canvas, found: figures.normalization(canvas, found.trial),
            "signs": lambda canvas, found: figures.signs(canvas, found.trial),
            "coactivity": lambda canvas, found: figures.coactivity(canvas, found.trial),
            "sizes": lambda canvas, found: figures.sizes(canvas, found.trial),
            "extents": lambda canvas, found: figures.extents(canvas, found.trial),
        },
        values=_report_values,
    )

    @property
    def analysis(self) -> PaperFindings:
        return self.trial.analysis
