"""The experiments of Inki (2004)."""

from dataclasses import dataclass, replace
from typing import cast

from patchica.blocks.local import LocalBlocks, LocalHolder
from patchica.common.progress import Progress, part_of
from patchica.common.settings import THRESHOLD, Learning, SamplingOptions, Solver
from patchica.images.sources import Gathering
from patchica.report.paper_pages import INKI_REPRODUCTION
from patchica.results.claims import judge_claims, take_measures
from patchica.results.findings import Findings
from patchica.results.reproductions import InkiFindings, InkiRun
from patchica.studies.bookkeeping import require_asked
from patchica.studies.dependencies import check_request, follow_paper
from patchica.studies.inki_claims import PATCH_CLAIMS
from patchica.studies.inki_measures import add_perceptrons, examine
from patchica.studies.inki_model_claims import MODEL_CLAIMS
from patchica.studies.learn import learn_with_responses
from patchica.studies.saving import Saveable

CLAIMS = [*PATCH_CLAIMS, *MODEL_CLAIMS]


@dataclass(frozen=True, eq=False, repr=False)
class InkiReproduction(InkiFindings, Saveable):
    page = INKI_REPRODUCTION
    data_files = ("claims.csv", "checks.csv", "results.json")


def reproduce_inki(
    images: Gathering, options: SamplingOptions, solver: Solver, seeds: int, progress: Progress
) -> InkiReproduction:
    first = Learning(**options, solver=solver)
    check_request(first.dimension, THRESHOLD, first.normalize)
    require_asked(first)
    measures, unconverged = [], []
    for seed in range(first.seed, first.seed + seeds):
        run = run_inki(images, replace(first, seed=seed), progress)
        add_perceptrons(run.analysis, seed)
        measures.append(take_measures(CLAIMS, run))
        progress(f"Seed {seed}", 1.0)
        if seed == first.seed:
            shown = run
        elif not run.analysis.results["ica"]["converged"]:
            unconverged.append(f"ICA did not converge with seed {seed}.")
    results = judge_claims(CLAIMS, measures) | shown.analysis.results
    results["notes"] = [*results["notes"], *unconverged]
    return InkiReproduction(results, shown, input_files=images.files)


def run_inki(images: Gathering, settings: Learning, progress: Progress) -> InkiRun:
    stage = f"Seed {settings.seed}"
    only_white = replace(settings, normalize=False)
    unnormalized = _analyze(images, only_white, part_of(progress, stage, 0))[0]
    found, responses = _analyze(images, settings, part_of(progress, stage, 1 / 3))
    progress(stage, 2 / 3)
    return examine(found, responses, unnormalized)


def _analyze(
    images: Gathering, settings: Learning, progress: Progress
) -> tuple[Findings, LocalBlocks]:
    basis, responses = learn_with_responses(images, settings, LocalHolder(), progress)
    found, _ = follow_paper(basis, responses, settings, THRESHOLD, False, progress)
    return found, cast(LocalBlocks, responses)
