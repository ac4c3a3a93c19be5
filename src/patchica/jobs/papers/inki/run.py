"""The experiments of Inki (2004)."""

from dataclasses import replace

from patchica.blocks.local import LocalBackend
from patchica.common.errors import collected_notes, warn_about
from patchica.common.progress import Progress, part_of
from patchica.images.cutting import Cutting
from patchica.images.sources import Images, ImageSet, gather_sources
from patchica.jobs.analysis.paper import check_components, follow_paper
from patchica.jobs.analysis.settings import InkiSettings
from patchica.jobs.fitting import require_asked
from patchica.jobs.learning.patches import cut_blocks
from patchica.jobs.learning.result import LearningSummary
from patchica.jobs.learning.separating import learn_basis
from patchica.jobs.papers.claims import judge_claims, take_measures
from patchica.jobs.papers.inki.measures import examine, in_sample_errors, model_pairs
from patchica.jobs.papers.inki.model_claims import MODEL_CLAIMS
from patchica.jobs.papers.inki.patch_claims import PATCH_CLAIMS
from patchica.jobs.papers.inki.result import (
    InkiReproduction,
    InkiSummary,
    PerceptronError,
    ReproducedErrors,
)
from patchica.jobs.papers.inki.trial import InkiTrial
from patchica.jobs.papers.settings import PaperSettings
from patchica.jobs.provenance import Provenance

CLAIMS = [*PATCH_CLAIMS, *MODEL_CLAIMS]


class _PapersSettings(InkiSettings):
    fixed = frozenset({"components", "threshold"})


def reproduce_inki(inputs: Images, chosen: PaperSettings, progress: Progress) -> InkiReproduction:
    settings = chosen.first_run(_PapersSettings())
    check_components(settings.dimension, settings)
    require_asked(settings, settings.dimension)
    images = gather_sources(inputs, settings)
    shown, learning, notes = run_trial(images, settings, progress)
    measures = [take_measures(CLAIMS, shown)]
    for seed in range(settings.seed + 1, settings.seed + chosen.seeds):
        trial, own_learning, _ = run_trial(images, replace(settings, seed=seed), progress)
        measures.append(take_measures(CLAIMS, trial))
        if own_learning.ica and not own_learning.ica.converged:
            notes.append(f"ICA did not converge with seed {seed}.")

    assert learning.ica is not None
    summary = InkiSummary(
        verdicts=judge_claims(CLAIMS, measures),
        activation=shown.analysis.activation,
        gabor=shown.analysis.gabor,
        tuning=shown.analysis.tuning,
        dependence=_errors(shown),
        ica=learning.ica,
        patches=learning.patches,
        provenance=Provenance.of(notes, settings, learning.provenance.inputs),
    )
    warn_about(notes)
    return InkiReproduction(shown, summary=summary, input_files=images.files)


def run_trial(
    images: ImageSet, settings: InkiSettings, progress: Progress
) -> tuple[InkiTrial, LearningSummary, list[str]]:
    """One seed. The summary and the notes are those of its normalised patches."""
    stage = f"Seed {settings.seed}"
    only_white = replace(settings, normalize=False)
    with collected_notes(images.notes) as notes:
        reading = part_of(progress, stage, 0)
        patches = cut_blocks(images, Cutting.of(settings), LocalBackend(), reading, notes)
        unnormalized = model_pairs(learn_basis(patches, only_white, reading, notes=[]), only_white)
        analyzing = part_of(progress, stage, 1 / 3)
        learned = learn_basis(patches, settings, analyzing, notes)
        measures = learned.summary.components
        found = follow_paper(learned.basis, measures, learned.responses, settings, analyzing, notes)
    progress(stage, 2 / 3)
    errors = in_sample_errors(found, settings.seed)
    trial = examine(found, unnormalized, learned.responses, learned.summary.patches, errors)
    progress(stage, 1.0)
    return trial, learned.summary, notes


def _errors(trial: InkiTrial) -> dict[str, ReproducedErrors]:
    return {
        name: ReproducedErrors(
            product=product.errors,
            noise_floor=product.noise_floor,
            mlp5=PerceptronError(trial.errors[name].mlp5),
            mlp50=PerceptronError(trial.errors[name].mlp50),
        )
        for name, product in trial.analysis.products.items()
    }
