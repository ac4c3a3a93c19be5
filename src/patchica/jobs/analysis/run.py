"""The main job: from images to the analysis of Inki (2004), and past it."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from patchica.basis.record import Basis
from patchica.blocks.base import Backend
from patchica.blocks.budget import backend_within_budget
from patchica.common.arrays import Array
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.layouts import Shape
from patchica.common.options import About, about
from patchica.common.progress import Progress
from patchica.common.settings import Machines, Watched
from patchica.common.signatures import takes
from patchica.common.threads import serial_blas
from patchica.dependence.correlation import response_correlations, summarize_correlations
from patchica.dependence.errors import RivalErrors
from patchica.dependence.histograms import response_histograms
from patchica.dependence.modelling import validate_perceptrons
from patchica.dependence.partners import find_partners
from patchica.dependence.shape_modelling import ShapeDependence, model_from_shapes
from patchica.dependence.shapes import describe_shapes
from patchica.dependence.thresholds import vary_threshold
from patchica.ica.stability import stability
from patchica.images.cutting import Cutting
from patchica.images.sources import ImageInput, ImageSet, gather_sources
from patchica.jobs.analysis.findings import PaperFindings
from patchica.jobs.analysis.given import GivenBasis, apply_basis, open_basis, refuse_bank_options
from patchica.jobs.analysis.paper import check_components, follow_paper, has_fixed_norm
from patchica.jobs.analysis.result import Analysis
from patchica.jobs.analysis.scrambling import control_by_scrambling
from patchica.jobs.analysis.settings import AnalysisSettings, basis_files
from patchica.jobs.analysis.structure import measure_structure, with_places
from patchica.jobs.analysis.summary import AnalysisSummary, RepeatedIca, StatisticErrors
from patchica.jobs.fitting import require_asked, solver_for
from patchica.jobs.learning.patches import cut_blocks
from patchica.jobs.learning.result import Learned
from patchica.jobs.learning.separating import learn_basis
from patchica.jobs.provenance import Provenance


@dataclass(frozen=True)
class _Arguments(Watched, Machines, AnalysisSettings, ImageInput):
    _: KW_ONLY
    basis: Annotated[
        Basis | ArrayLike | str | os.PathLike[str] | None,
        About(
            f"{about(AnalysisSettings, 'basis').meaning} A bank is whatever `fit_gabors` takes. "
            "Its filters are only scaled, and a saved basis brings its preprocessing.",
            takes="Basis, path, array_like, 'dct' or 'pca'",
        ),
    ] = None  # type: ignore[assignment]


@takes(_Arguments)
def analyze(arguments: _Arguments) -> Analysis:
    """Learn a basis, fit Gabors to it, and model how its components depend on each other.

    While one component is active, the others have a changed variance and a changed mean. Inki
    (2004) [1]_ predicts both from how two features lie to each other. This fits that model, and a
    better one that needs no Gabor fits. With `basis`, it does so for components of your own, and
    with `method` for groups, a map or an overcomplete basis.

    Returns
    -------
    Analysis
        The basis, the tables and the models. Its ``save`` method writes them with a report.

    See Also
    --------
    learn : Only the basis.
    load_analysis : Opens a saved result.
    diff : Compares two collections.
    reproduce : Judges the paper's claims.

    References
    ----------
    .. [1] M. Inki, "A Model for Analyzing Dependencies between Two ICA Features in Natural
       Images", 2004.

    Examples
    --------
    >>> import patchica
    >>> result = patchica.analyze(patchica.sample_photographs(), patch_size=5, patches=9000)
    >>> result
    <Analysis of 24 components and 240 pairs>
    >>> errors = result.summary.dependence["variance"]
    >>> errors.noise_floor < errors.product.held_out
    True
    >>> patchica.analyze(patchica.sample_photographs(), basis=result.basis.filters, patches=6000)
    <Analysis of 24 components and 240 pairs>
    """
    # Files record these two in their own types, also for `threshold=3` or `full=1`.
    settings = arguments.only(
        AnalysisSettings,
        threshold=float(arguments.threshold),
        full=bool(arguments.full),
        basis=None,
    )
    if arguments.basis is None:
        refuse_bank_options(settings)
        given, shape, k = None, settings.shape, settings.count_of(settings.shape)
    else:
        given = open_basis(arguments.basis, settings)
        settings, shape, k = given.settings, given.shape, given.count
    check_components(k, settings)
    require_asked(settings, k)

    budget = backend_within_budget(
        arguments, shape, settings.patches, components=k, cuts_twice=settings.full
    )
    with serial_blas, budget as backend:
        images = gather_sources(arguments.images, settings)
        images = replace(images, files=(*images.files, *basis_files(arguments.basis)))
        with collected_notes(images.notes) as notes:
            job = _Job(images, settings, backend, arguments.progress, notes)
            analysis = _analyze_basis(job, _find_basis(job, shape, given))
    warn_about(notes)
    return analysis


@dataclass(frozen=True)
class _Job:
    images: ImageSet
    settings: AnalysisSettings
    backend: Backend
    progress: Progress
    notes: list[str]  # to which each step adds what the user should know


def _find_basis(job: _Job, shape: Shape, given: GivenBasis | None) -> Learned:
    cutting = Cutting.of(job.settings, shape=shape)
    patches = cut_blocks(job.images, cutting, job.backend, job.progress, job.notes)
    if given is None:
        return learn_basis(patches, job.settings, job.progress, job.notes)
    return apply_basis(given, patches, job.progress, job.notes)


def _analyze_basis(job: _Job, learned: Learned) -> Analysis:
    settings, progress = job.settings, job.progress
    basis, responses = learned.basis, learned.responses.on_host()
    measures = learned.summary.components
    paper = follow_paper(basis, measures, responses, settings, progress, job.notes)
    selected, conditionals = paper.selected, paper.conditionals
    # A given filter may have a mean, which no patch sees.
    offsets = basis.filters.mean(tuple(range(1, basis.filters.ndim)), keepdims=True)
    shapes = describe_shapes(basis.basis, basis.filters - offsets)
    shape_models = model_from_shapes(shapes, selected, paper.products, conditionals, progress)

    perceptrons, thresholds, scrambling, survival = {}, None, None, None
    if settings.full:
        perceptrons = validate_perceptrons(selected, paper.products, settings.seed, progress)
        thresholds = vary_threshold(
            responses, has_fixed_norm(basis, settings), selected, shapes, conditionals, progress
        )
        try:
            scrambling, survival = control_by_scrambling(
                job.images, learned, settings, job.backend, progress
            )
        except InputError as error:  # All else stands without it.
            job.notes.append(f"There is no control with scrambled phases. {error}")

    try:
        structure = measure_structure(
            job.images, basis, paper.features, settings, job.backend, progress
        )
    except InputError as error:
        structure = None
        job.notes.append(f"What the structure captures is not measured. {error}")

    features, ica = with_places(paper.features, basis), learned.summary.ica
    correlations = correlation = None
    if basis.whitening is not None:
        correlations = response_correlations(responses)
        correlation = summarize_correlations(correlations, conditionals)
    if ica is None:
        features = features.assign(given_index=learned.given_indices)
    elif settings.runs > 1:
        index = _stability(learned, settings, progress)
        features = features.assign(stability=index)
        ica = RepeatedIca(**vars(ica), median_stability=float(np.median(index)))

    inputs = learned.summary.provenance.inputs
    return Analysis(
        basis=basis,
        features=features,
        pairs=_with_shapes(paper, shape_models),
        conditionals=conditionals,
        models=paper.models,
        shape_models=shape_models,
        partners=find_partners(responses, conditionals),
        histograms=response_histograms(responses),
        correlations=correlations,
        scrambling=scrambling,
        summary=AnalysisSummary(
            activation=paper.activation,
            gabor=paper.gabor,
            tuning=paper.tuning,
            dependence=_errors(paper, perceptrons, shape_models),
            ica=ica,
            correlation=correlation,
            patches=learned.summary.patches,
            provenance=Provenance.of(job.notes, settings.only(AnalysisSettings), inputs),
            thresholds=thresholds,
            scrambling=survival,
            structure=structure,
        ),
        input_files=job.images.files,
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
