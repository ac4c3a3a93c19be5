"""The main job: from images to the analysis of Inki (2004), and past it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from patchica.blocks.budget import backend_within_budget
from patchica.common.arrays import Array
from patchica.common.errors import collected_notes, warn_about
from patchica.common.progress import Progress
from patchica.common.settings import Machines, Watched
from patchica.common.signatures import takes
from patchica.common.threads import serial_blas
from patchica.dependence.errors import RivalErrors
from patchica.dependence.modelling import validate_perceptrons
from patchica.dependence.partners import find_partners
from patchica.dependence.shape_modelling import ShapeDependence, model_from_shapes
from patchica.dependence.shapes import describe_shapes
from patchica.dependence.thresholds import vary_threshold
from patchica.ica.stability import stability
from patchica.images.sources import ImageInput, ImageSet, gather_sources
from patchica.jobs.analysis.findings import PaperFindings
from patchica.jobs.analysis.paper import check_components, follow_paper
from patchica.jobs.analysis.result import Analysis
from patchica.jobs.analysis.settings import AnalysisSettings
from patchica.jobs.analysis.summary import AnalysisSummary, RepeatedIca, StatisticErrors
from patchica.jobs.fitting import require_asked, solver_for
from patchica.jobs.learning.result import Learned
from patchica.jobs.learning.run import learn_basis
from patchica.jobs.learning.settings import LearningSettings
from patchica.jobs.provenance import Provenance


@dataclass(frozen=True)
class _Arguments(Watched, Machines, AnalysisSettings, ImageInput):
    """Those of `analyze`."""


@takes(_Arguments)
def analyze(arguments: _Arguments) -> Analysis:
    """Learn a basis, fit Gabors to it, and model how its components depend on each other.

    While one component is active, the others have a changed variance and a changed mean. Inki
    (2004) [1]_ predicts both from how two features lie to each other. This fits that model, and a
    better one that needs no Gabor fits.

    Returns
    -------
    Analysis
        The basis, the tables and the models. Its ``save`` method writes them with a report.

    See Also
    --------
    learn : Only the basis.
    reproduce : Judges the paper's claims.

    References
    ----------
    .. [1] M. Inki, "A Model for Analyzing Dependencies between Two ICA Features in Natural
       Images", 2004.

    Examples
    --------
    >>> import patchica
    >>> result = patchica.analyze(patchica.sample_photographs(), patch_size=5, patches=6000)
    >>> result
    <Analysis of 24 components and 240 pairs>
    >>> errors = result.summary.dependence["variance"]
    >>> errors.noise_floor < errors.product.held_out
    True
    """
    # Files record these two in their own types, also for `threshold=3` or `full=1`.
    settings = arguments.only(
        AnalysisSettings, threshold=float(arguments.threshold), full=bool(arguments.full)
    )
    check_components(settings.dimension, settings)
    require_asked(settings)
    with serial_blas, backend_within_budget(arguments, settings, settings.dimension**2) as backend:
        images = gather_sources(arguments.images, settings)
        with collected_notes(images.notes) as notes:
            learning = settings.only(LearningSettings)
            learned = learn_basis(images, learning, backend, arguments.progress, notes)
            analysis = _analyze_basis(images, learned, settings, arguments.progress, notes)
    warn_about(notes)
    return analysis


def _analyze_basis(
    images: ImageSet,
    learned: Learned,
    settings: AnalysisSettings,
    progress: Progress,
    notes: list[str],
) -> Analysis:
    basis, responses = learned.basis, learned.responses.on_host()
    paper = follow_paper(basis, learned.summary.components, responses, settings, progress, notes)
    selected, conditionals = paper.selected, paper.conditionals
    shapes = describe_shapes(basis.basis, basis.filters)
    shape_models = model_from_shapes(shapes, selected, paper.products, conditionals, progress)

    perceptrons, thresholds = {}, None
    if settings.full:
        perceptrons = validate_perceptrons(selected, paper.products, settings.seed, progress)
        thresholds = vary_threshold(
            responses, settings.normalize, selected, shapes, conditionals, progress
        )

    features, ica = paper.features, learned.summary.ica
    if settings.runs > 1:
        index = _stability(learned, settings, progress)
        features = features.assign(stability=index)
        ica = RepeatedIca(**vars(ica), median_stability=float(np.median(index)))

    return Analysis(
        basis=basis,
        features=features,
        pairs=_with_shapes(paper, shape_models),
        conditionals=conditionals,
        models=paper.models,
        shape_models=shape_models,
        partners=find_partners(responses, conditionals),
        summary=AnalysisSummary(
            activation=paper.activation,
            gabor=paper.gabor,
            tuning=paper.tuning,
            dependence=_errors(paper, perceptrons, shape_models),
            ica=ica,
            patches=learned.summary.patches,
            provenance=Provenance.of(notes, settings, learned.summary.provenance.inputs),
            thresholds=thresholds,
        ),
        input_files=images.files,
    )


def _stability(learned: Learned, settings: AnalysisSettings, progress: Progress) -> Array:
    rng = np.random.default_rng([settings.seed, settings.runs])
    return stability(learned.responses, settings.runs, solver_for(settings), rng, progress)


def _with_shapes(paper: PaperFindings, models: ShapeDependence) -> pd.DataFrame:
    """The paper's table of pairs, and the columns that go past it."""
    i, j = paper.selected.i, paper.selected.j
    return paper.pairs.assign(
        **{f"{name}_best_held_out": fit.held_out for name, fit in models.fits.items()},
        signed_mean=paper.conditionals.mean[i, j],
        **models.shapes.table(i, j),
    )


def _errors(
    paper: PaperFindings, perceptrons: dict[tuple[str, int], RivalErrors], models: ShapeDependence
) -> dict[str, StatisticErrors]:
    return {
        name: StatisticErrors(
            product=product.errors,
            noise_floor=product.noise_floor,
            mlp5=perceptrons.get((name, 5)),
            mlp50=perceptrons.get((name, 50)),
            best=models.fits[name].best_errors,
            readable=models.fits[name].readable_errors,
        )
        for name, product in paper.products.items()
    }
