"""The main job: from images to the whole analysis of Inki (2004)."""

import math
from dataclasses import dataclass
from itertools import count
from typing import Unpack

import numpy as np
import pandas as pd

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError, warn_about
from patchica.common.progress import Progress, silent
from patchica.common.settings import THRESHOLD, Learning, LearningOptions
from patchica.common.threads import serial_blas
from patchica.dependence.conditional import conditional_statistics, control_statistics
from patchica.dependence.modelling import MIN_FEATURES, model_dependence
from patchica.dependence.validation import assign_folds
from patchica.gabor.fitting import fit_gabors
from patchica.gabor.quality import select_features, selection_size
from patchica.ica.sparseness import sparseness
from patchica.images.sources import Images, Source, file_paths, gather_sources
from patchica.report.pages import ANALYSIS
from patchica.results.basis import Basis
from patchica.results.findings import Findings
from patchica.studies.learn import learn_with_responses
from patchica.studies.saving import Saveable

MIN_COMPONENTS = next(k for k in count() if selection_size(k) >= MIN_FEATURES)
MIN_SET_SIZE = 10


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Findings, Saveable):
    """The `Findings` of `analyze`, which can be saved, and show as the report in a notebook."""

    page = ANALYSIS
    data_files = ("basis.npz", "features.csv", "pairs.csv", "results.json")

    def __repr__(self) -> str:
        return f"<Analysis of {len(self.features)} components and {len(self.pairs):,} pairs>"


def analyze(
    images: Images,
    *,
    threshold: float = THRESHOLD,
    full: bool = False,
    progress: Progress = silent,
    **options: Unpack[LearningOptions],
) -> Analysis:
    """Learn a basis, fit Gabors to it, and model how its components depend on each other.

    Parameters
    ----------
    images : a file, folder, glob pattern or array, or a list of these
    threshold : a component is active in a patch where its response exceeds this in magnitude
    full : also train the paper's two perceptrons
    progress : called with a stage's name and the share of it that is done
    options : as for `learn`
    """
    settings = Learning(**options)
    _check_request(settings.dimension, threshold, settings.normalize)
    sources = gather_sources(images)
    found = analyze_sources(sources, settings, threshold, full=full, progress=progress)
    warn_about(found.results["notes"])
    return found


def analyze_sources(
    sources: list[Source],
    settings: Learning,
    threshold: float,
    *,
    full: bool = False,
    progress: Progress,
) -> Analysis:
    with serial_blas:
        basis, responses = learn_with_responses(sources, settings, progress)
        _check_request(responses.columns, threshold, settings.normalize)
        observed, coverage = conditional_statistics(responses, threshold)
        notes = [*basis.meta["notes"], *_check_active_sets(observed.set_sizes, threshold)]
        control = control_statistics(responses, threshold, settings.normalize)
        features = _describe_features(basis, responses, observed.set_sizes, settings.seed, progress)
        dependence = model_dependence(
            features[features["selected"]],
            basis.shape,
            observed,
            control,
            perceptrons=full,
            seed=settings.seed,
            progress=progress,
        )

    results = {
        "activation": {
            "threshold": float(threshold),
            "coverage": coverage,
            "mean_set_size": float(observed.set_sizes.mean()),
        },
        "gabor": {
            "median_r2": float(features["r2"].median()),
            "reliable": int(features["reliable"].sum()),
            "selected": int(features["selected"].sum()),
        },
        "dependence": dependence.errors,
        **basis.meta,
        "notes": notes,
        "settings": basis.meta["settings"] | {"threshold": float(threshold), "full": bool(full)},
    }
    return Analysis(
        basis,
        features,
        dependence.pairs,
        observed,
        dependence.models,
        results,
        input_files=file_paths(sources),
    )


def _check_request(components: int, threshold: float, fixed_norm: bool) -> None:
    if components < MIN_COMPONENTS:
        raise InputError(
            f"Too few components to model their dependencies: {components}, and it takes "
            f"{MIN_COMPONENTS}. Use a larger --patch-size, more --components or images with more "
            "detail; `patchica learn` has no such limit."
        )
    if not 0 <= threshold < math.inf:
        raise InputError(f"--threshold must be a number of at least 0, not {threshold}.")
    if fixed_norm and threshold**2 >= components:
        raise InputError(
            f"No patch can reach --threshold {threshold:g}: with {components} components, "
            f"normalised responses are at most {math.sqrt(components):.2f}. The paper uses 3."
        )


def _check_active_sets(sizes: Array, threshold: float) -> list[str]:
    enough = int((sizes >= MIN_SET_SIZE).sum())
    if not sizes.any():
        raise InputError(f"No patch reaches --threshold {threshold:g}. Lower it; the paper uses 3.")
    state = (
        f"At --threshold {threshold:g}, only {enough} of the {len(sizes)} components are active in "
        f"{MIN_SET_SIZE} or more patches"
    )
    if enough < MIN_FEATURES:
        raise InputError(f"{state}, too few to model. Lower it, or use more --patches.")
    return [f"{state}. The others are not modelled."] if enough < len(sizes) else []


def _describe_features(
    basis: Basis, responses: Blocks, set_sizes: Array, seed: int, progress: Progress
) -> pd.DataFrame:
    table = fit_gabors(basis.basis, progress=progress)
    table.insert(0, "component", table.index)
    selected = select_features(table, eligible=set_sizes >= MIN_SET_SIZE)
    folds = assign_folds(selected.sum(), np.random.default_rng(seed))
    return table.assign(
        **sparseness(responses),
        explained_variance=basis.explained_variance,
        virtual_variance=1 / np.square(basis.filters).sum((1, 2)),
        set_size=set_sizes,
        selected=selected,
        fold=pd.Series(folds, np.flatnonzero(selected), dtype="Int64"),
    )
