"""The main job: from images to the analysis of Inki (2004), and past it."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from patchica.common.errors import require_whole, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import THRESHOLD, Learning, LearningOptions, Machines
from patchica.common.threads import serial_blas
from patchica.dependence.partners import find_partners
from patchica.dependence.shape_modelling import model_from_shapes
from patchica.dependence.shapes import describe_shapes
from patchica.dependence.thresholds import vary_threshold
from patchica.ica.stability import stability
from patchica.images.sources import Images, gather_sources
from patchica.report.analysis_pages import ANALYSIS
from patchica.results.findings import Findings
from patchica.studies.bookkeeping import require_asked, solver_for
from patchica.studies.dependencies import check_request, follow_paper
from patchica.studies.learn import learn_with_responses
from patchica.studies.placement import holder_within
from patchica.studies.saving import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Findings, Saveable):
    """The `Findings` of `analyze`, which can be saved, and show as the report in a notebook."""

    page = ANALYSIS
    data_files = ("basis.npz", "features.csv", "pairs.csv", "all_pairs.csv", "results.json")

    def __repr__(self) -> str:
        return f"<Analysis of {len(self.features)} components and {len(self.pairs):,} pairs>"


def analyze(
    images: Images,
    *,
    threshold: float = THRESHOLD,
    full: bool = False,
    runs: int = 1,
    memory: int | str | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **options: Unpack[LearningOptions],
) -> Analysis:
    """Learn a basis, fit Gabors to it, and model how its components depend on each other.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    threshold : a component is active in a patch where its response exceeds this in magnitude
    full : also train the paper's two perceptrons, and vary the threshold from 2 to 4
    runs : with more than one, repeat ICA on resampled patches for each component's `stability`
    progress : called with a stage's name and the share of it that is done
    memory, scheduler, device, options : as for `learn`
    """
    settings = Learning(**options)
    check_request(settings.dimension, threshold, settings.normalize)
    require_whole("--runs", runs, 1)
    require_asked(settings)
    machines = Machines(memory, scheduler, device)
    with serial_blas, holder_within(machines, settings, settings.dimension**2) as holder:
        gathered = gather_sources(images, settings)
        basis, held = learn_with_responses(gathered, settings, holder, progress)
        responses = held.on_host()
        found, folds = follow_paper(basis, responses, settings, threshold, full, progress)
        pairs, results = found.pairs, found.results
        i, j = pairs[["i", "j"]].to_numpy().T
        shapes = describe_shapes(basis.basis, basis.filters)
        models = model_from_shapes(shapes, pairs, folds, found.conditionals, progress)
        partners = find_partners(responses, found.conditionals)
        if full:
            results["thresholds"] = vary_threshold(
                responses, settings.normalize, pairs, shapes, folds, progress
            )
        if runs > 1:
            rng = np.random.default_rng([settings.seed, runs])
            index = stability(held, runs, solver_for(settings), rng, progress)
            found.features["stability"] = index
            results["ica"] = results["ica"] | {"median_stability": float(np.median(index))}

    held_out = {f"{name}_best_held_out": each for name, each in models.held_out.items()}
    pairs = pairs.assign(
        **held_out, signed_mean=found.conditionals.mean[i, j], **shapes.table(i, j)
    )
    for name, errors in models.errors.items():
        results["dependence"][name] |= errors
    results["settings"] |= {"full": bool(full), "runs": int(runs)}
    warn_about(results["notes"])
    whole = replace(found, pairs=pairs, shape_models=models, partners=partners)
    return Analysis(**vars(whole), input_files=gathered.files)
