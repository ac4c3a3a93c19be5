"""The part of an analysis that is Inki's own: from a basis and its responses to his models."""

import math
from itertools import count

import numpy as np
import pandas as pd

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress
from patchica.common.settings import Learning
from patchica.dependence.conditional import (
    Conditionals,
    conditional_statistics,
    control_statistics,
)
from patchica.dependence.modelling import MIN_FEATURES, MIN_SET_SIZE, model_dependence, pair_table
from patchica.dependence.validation import assign_folds
from patchica.gabor.fitting import fit_bank
from patchica.gabor.selection import select_features, selection_notes, selection_size
from patchica.gabor.tuning import FILTER_PREFIX, median_tuning
from patchica.ica.sparseness import sparseness
from patchica.results.basis import Basis
from patchica.results.findings import Findings

MIN_COMPONENTS = next(k for k in count() if selection_size(k) >= MIN_FEATURES)
MAX_COMPONENTS = 1024  # That makes a million pairs.


def follow_paper(
    basis: Basis,
    responses: Blocks,
    settings: Learning,
    threshold: float,
    perceptrons: bool,
    progress: Progress,
) -> tuple[Findings, Array]:
    """The findings, and a fold for every component."""
    check_request(responses.columns, threshold, settings.normalize)
    observed, coverage = conditional_statistics(responses, threshold)
    notes = [*basis.meta["notes"], *_check_active_sets(observed, threshold)]
    control = control_statistics(responses, threshold, settings.normalize)

    both = fit_bank(np.concatenate([basis.basis, basis.filters]), progress)
    features, filters = both[: responses.columns], both[responses.columns :].reset_index(drop=True)
    selected = select_features(features, observed.set_sizes >= MIN_SET_SIZE, basis.shape)
    notes += selection_notes(features[selected])
    folds = assign_folds(selected, np.random.default_rng(settings.seed))
    features = features.assign(
        sparseness=basis.meta["components"]["sparseness"],
        kurtosis=basis.meta["components"]["kurtosis"],
        explained_variance=basis.explained_variance,
        virtual_variance=1 / np.square(basis.filters).reshape(len(folds), -1).sum(1),
        set_size=observed.set_sizes,
        selected=selected,
        fold=pd.Series(folds, dtype="Int64").where(selected),
        energy_share=basis.energy_share,
        **{f"normalized_{name}": values for name, values in sparseness(responses).items()},
    )
    features = features.join(filters.add_prefix(FILTER_PREFIX)).reset_index(names="component")
    dependence = model_dependence(
        pair_table(features, basis.shape),
        folds,
        observed,
        control,
        perceptrons=perceptrons,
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
            "selected": int(selected.sum()),
            "reliable_selected": int(features["reliable"][selected].sum()),
        },
        "tuning": median_tuning(features, filters),
        "dependence": dependence.errors,
        **{part: record for part, record in basis.meta.items() if part != "components"},
        "notes": notes,
        "settings": basis.meta["settings"] | {"threshold": float(threshold)},
    }
    return Findings(basis, features, dependence.pairs, observed, dependence.models, results), folds


def check_request(components: int, threshold: float, fixed_norm: bool) -> None:
    if components < MIN_COMPONENTS:
        raise InputError(
            f"Too few components to model their dependencies: {components}, and it takes "
            f"{MIN_COMPONENTS}. Use a larger --patch-size, more --components or images with more "
            "detail; `patchica learn` has no such limit."
        )
    if components > MAX_COMPONENTS:
        raise InputError(
            f"Too many components to model their pairs: {components}, and the limit is "
            f"{MAX_COMPONENTS}. Keep fewer with --components; `patchica learn` has no such limit."
        )
    if not 0 <= threshold < math.inf:
        raise InputError(f"--threshold must be a number of at least 0, not {threshold}.")
    if fixed_norm and threshold**2 >= components:
        raise InputError(
            f"No patch can reach --threshold {threshold:g}: with {components} components, "
            f"normalised responses are at most {math.sqrt(components):.2f}. The paper uses 3."
        )


def _check_active_sets(observed: Conditionals, threshold: float) -> list[str]:
    sizes = observed.set_sizes
    enough = int((sizes >= MIN_SET_SIZE).sum())
    if not sizes.any():
        raise InputError(f"No patch reaches --threshold {threshold:g}. Lower it; the paper uses 3.")
    state = (
        f"At --threshold {threshold:g}, only {enough} of the {len(sizes)} components are active in "
        f"{MIN_SET_SIZE} or more patches"
    )
    if enough < MIN_FEATURES:
        raise InputError(f"{state}, too few to model. Lower it, or use more --patches.")
    if repetitive := int(observed.repetitive[sizes >= MIN_SET_SIZE].sum()):
        raise InputError(
            f"For {repetitive} of the {len(sizes)} components, the active patches repeat a few "
            "patterns, as in ramps, gratings and graphics, so they have no variance to model. Use "
            "images with more varied detail; `patchica learn` has no such limit."
        )
    return [f"{state}. The others are not modelled."] if enough < len(sizes) else []
