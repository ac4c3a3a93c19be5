"""The part of an analysis that is Inki's own: from a basis and its responses to his models."""

import math
from itertools import count

import numpy as np
import pandas as pd

from patchica.basis.record import Basis
from patchica.blocks.base import Blocks
from patchica.common.arrays import Array, as_rows
from patchica.common.errors import InputError, one_of
from patchica.common.progress import Progress
from patchica.dependence.conditional import (
    MIN_SET_SIZE,
    Conditionals,
    conditional_statistics,
    control_statistics,
)
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.modelling import (
    MIN_FEATURES,
    ProductFit,
    SelectedPairs,
    fit_products,
)
from patchica.dependence.validation import assign_folds
from patchica.gabor.fitting import fit_bank
from patchica.gabor.selection import select_features, selection_notes, selection_size
from patchica.gabor.tuning import FILTER_PREFIX, median_tuning
from patchica.ica.importance import ComponentMeasures
from patchica.ica.sparseness import sparseness
from patchica.jobs.analysis.findings import PaperFindings, modelled_side
from patchica.jobs.analysis.settings import InkiSettings
from patchica.jobs.analysis.summary import Activation, GaborCounts
from patchica.jobs.learning.settings import MethodSettings

MIN_COMPONENTS = next(k for k in count() if selection_size(k) >= MIN_FEATURES)
MAX_COMPONENTS = 1024  # That makes a million pairs.


def follow_paper(
    basis: Basis,
    measures: ComponentMeasures,
    responses: Blocks,
    settings: InkiSettings,
    progress: Progress,
    notes: list[str],
) -> PaperFindings:
    """Adds to the job's `notes` what the user should know."""
    k, threshold = responses.columns, settings.threshold
    check_components(k, settings)
    conditionals, coverage = conditional_statistics(responses, threshold)
    notes += check_active_sets(conditionals, settings)
    control = control_statistics(responses, threshold, has_fixed_norm(basis, settings))

    both = fit_bank(np.concatenate([basis.basis, basis.filters]), progress)
    feature_fits, filter_fits = both[:k], both[k:].reset_index(drop=True)
    fits = {"features": feature_fits, "filters": filter_fits}[modelled_side(basis)]
    is_selected = select_features(fits, conditionals.often_active, basis.shape)
    notes += selection_notes(fits[is_selected], modelled_side(basis))
    folds = assign_folds(is_selected, np.random.default_rng(settings.seed))
    features = feature_fits.assign(
        sparseness=measures.sparseness,
        kurtosis=measures.kurtosis,
        explained_variance=measures.explained_variance,
        virtual_variance=virtual_variances(basis),
        set_size=conditionals.set_sizes,
        selected=is_selected,
        fold=pd.Series(folds, dtype="Int64").where(is_selected),
        energy_share=basis.energy_share,
        **{f"normalized_{name}": values for name, values in sparseness(responses).items()},
    )
    features = features.join(filter_fits.add_prefix(FILTER_PREFIX)).reset_index(names="component")

    selected = SelectedPairs.of(fits[is_selected], basis.shape, folds)
    products = fit_products(selected, conditionals, control, progress)
    return PaperFindings(
        basis=basis,
        features=features,
        pairs=_pair_table(selected, products),
        conditionals=conditionals,
        models={name: product.model for name, product in products.items()},
        selected=selected,
        products=products,
        activation=Activation(threshold, coverage, float(conditionals.set_sizes.mean())),
        gabor=GaborCounts(
            median_r2=float(fits["r2"].median()),
            reliable=int(fits["reliable"].sum()),
            selected=int(is_selected.sum()),
            reliable_selected=int(fits["reliable"][is_selected].sum()),
        ),
        tuning=median_tuning(feature_fits, filter_fits),
    )


def has_fixed_norm(basis: Basis, settings: InkiSettings) -> bool:
    """Whether normalised responses have a squared norm of k, or at least none is beyond it."""
    return settings.normalize and (
        basis.whitening is None or len(basis.whitening) <= len(basis.basis)
    )


def virtual_variances(basis: Basis) -> Array:
    return 1 / np.square(as_rows(basis.filters)).sum(1)


def _pair_table(selected: SelectedPairs, products: dict[str, ProductFit]) -> pd.DataFrame:
    columns = {"i": selected.i, "j": selected.j}
    columns |= {name: product.observed.values for name, product in products.items()}
    columns |= dict(zip(DESCRIPTORS, selected.descriptors.T, strict=True))
    for name, product in products.items():
        columns[f"{name}_product"] = product.predictions.fitted
        columns[f"{name}_product_held_out"] = product.predictions.held_out
    return pd.DataFrame(columns)


def check_components(components: int, settings: InkiSettings) -> None:
    """Refuse a number of components whose dependencies cannot be modelled."""
    can_choose, is_given = "components" not in settings.fixed, "patch_size" in settings.fixed
    if components < MIN_COMPONENTS:
        cures = ["a larger `patch_size`", "more `components`", "images with more detail"]
        if not can_choose:
            del cures[1]
        elif settings.only(MethodSettings).grid is not None:
            cures[1] = "a larger `grid`"
        cure = f"{one_of(cures)}; `patchica.learn` has no such limit"
        if is_given:
            cure = "a basis with more filters"
        raise InputError(
            f"Too few components to model their dependencies: {components}, and it takes "
            f"{MIN_COMPONENTS}. Use {cure}."
        )
    if components > MAX_COMPONENTS:
        cure = "Keep fewer with `components`" if can_choose else "Use a smaller `patch_size`"
        raise InputError(
            f"Too many components to model their pairs: {components}, and the limit is "
            f"{MAX_COMPONENTS}. {cure}; `patchica.learn` has no such limit."
        )
    threshold = settings.threshold
    if settings.normalize and not is_given and threshold**2 >= components:
        raise InputError(
            f"No patch can reach `threshold={threshold:g}`: with {components} components, "
            f"normalised responses are at most {math.sqrt(components):.2f}. The paper uses 3."
        )


def check_active_sets(observed: Conditionals, settings: InkiSettings) -> list[str]:
    sizes, threshold = observed.set_sizes, settings.threshold
    can_lower = "threshold" not in settings.fixed
    enough = int(observed.often_active.sum())
    if not sizes.any():
        cure = "Lower it; the paper uses 3" if can_lower else "Use a larger `patch_size`"
        raise InputError(f"No patch reaches `threshold={threshold:g}`. {cure}.")
    state = (
        f"At `threshold={threshold:g}`, only {enough} of the {len(sizes)} components are active in "
        f"{MIN_SET_SIZE} or more patches"
    )
    if enough < MIN_FEATURES:
        cure = "Lower it, or use more `patches`" if can_lower else "Use more `patches`"
        raise InputError(f"{state}, too few to model. {cure}.")
    if repetitive := int(observed.repetitive[observed.often_active].sum()):
        raise InputError(
            f"For {repetitive} of the {len(sizes)} components, the active patches repeat a few "
            "patterns, as in ramps, gratings and graphics, so they have no variance to model. Use "
            "images with more varied detail; `patchica.learn` has no such limit."
        )
    return [f"{state}. The others are not modelled."] if enough < len(sizes) else []
