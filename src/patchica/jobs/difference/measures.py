"""What is compared: the tuning of a collection's basis, and its dependencies in a shared one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from patchica.basis.record import Basis
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.dependence.conditional import Conditionals, conditional_statistics
from patchica.dependence.correlation import beyond_correlation
from patchica.dependence.modelling import MIN_SET_SIZE
from patchica.gabor.fitting import fit_bank
from patchica.ica.scaling import fit_scales
from patchica.ica.sparseness import sparseness
from patchica.jobs.difference.settings import DiffSettings
from patchica.jobs.learning.patches import Patches
from patchica.jobs.learning.run import learn_basis


class Measure(NamedTuple):
    label: str
    unit: str
    style: str  # of its numbers


TUNING = {
    "frequency": Measure("Frequency", "cycles per pixel", ".3f"),
    "frequency_x": Measure("Frequency along x", "cycles per pixel", ".3f"),
    "frequency_y": Measure("Frequency along y", "cycles per pixel", ".3f"),
    "orientation_vertical": Measure(
        "Lean to the vertical", "stripes: vertical 1, horizontal −1", ".3f"
    ),
    "orientation_oblique": Measure("Lean to one diagonal", "stripes: / 1, \\ −1", ".3f"),
    "orientation_cardinal": Measure("Lean to the axes", "stripes: upright 1, diagonal −1", ".3f"),
    "width": Measure("Width", "pixels", ".2f"),
    "length": Measure("Length", "pixels", ".2f"),
    "aspect_ratio": Measure("Aspect ratio", "length to width", ".2f"),
    "frequency_bandwidth": Measure("Frequency bandwidth", "octaves", ".2f"),
    "orientation_bandwidth": Measure("Orientation bandwidth", "radians", ".2f"),
    "r2": Measure("R² of the Gabor fits", "", ".3f"),
    "sparseness": Measure("Sparseness", "0.363 for a Gaussian", ".3f"),
}
DEPENDENCE = {
    "coverage": Measure("Patches with an active component", "share", ".3f"),
    "variance_spread": Measure("Spread of the variances", "standard deviation", ".3f"),
    "variance_strongest": Measure("Strongest variances", "99th percentile", ".2f"),
    "mean_spread": Measure("Spread of the means", "standard deviation", ".3f"),
}

_MIN_FITS = 3  # for a median


@dataclass(frozen=True, eq=False)
class Measured:
    """Of one collection, or of a subset of its images."""

    basis: Basis
    fits: pd.DataFrame  # to its features
    conditionals: Conditionals  # in the shared basis; NaN in the rows of seldom active components
    values: dict[str, float]  # of `TUNING` and `DEPENDENCE`


def measure(
    patches: Patches, shared: Basis, settings: DiffSettings, progress: Progress, notes: list[str]
) -> Measured:
    """Adds to `notes` what the user should know of the basis."""
    learned = learn_basis(patches, settings, progress, notes, near=shared)
    fits = fit_bank(learned.basis.basis)
    fits["normalized_sparseness"] = sparseness(learned.responses)["sparseness"]
    conditionals, coverage = _in_shared_basis(patches, shared, settings)
    values = _tuning(fits) | _dependence(conditionals, coverage)
    return Measured(learned.basis, fits, conditionals, values)


def _tuning(fits: pd.DataFrame) -> dict[str, float]:
    """A wave shows in nearly any fit, but an envelope only in a reliable one."""
    frequency, angle = fits["frequency"], fits["orientation"]
    reliable = fits[fits["reliable"]]
    values = {
        "frequency": frequency.mean(),
        "frequency_x": np.abs(frequency * np.cos(angle)).mean(),
        "frequency_y": np.abs(frequency * np.sin(angle)).mean(),
        "orientation_vertical": np.cos(2 * angle).mean(),
        "orientation_oblique": np.sin(2 * angle).mean(),
        "orientation_cardinal": np.cos(4 * angle).mean(),
        "r2": fits["r2"].median(),
        "sparseness": fits["normalized_sparseness"].median(),
    }
    for name in TUNING.keys() - values.keys():
        values[name] = reliable[name].median() if reliable[name].count() >= _MIN_FITS else np.nan
    return {name: float(values[name]) for name in TUNING}


def _in_shared_basis(
    patches: Patches, shared: Basis, settings: DiffSettings
) -> tuple[Conditionals, float]:
    """Scaled to these patches and less their correlations, as those only restate the spectrum."""
    filters = shared.filters.reshape(len(shared.filters), -1)
    scaled = fit_scales(patches.blocks, filters, settings.normalize, silent)
    if len(scaled.kept) < len(filters):
        raise InputError("Some shared components do not respond to it. Use fewer `components`.")
    observed, coverage = conditional_statistics(scaled.responses, settings.threshold)
    found = beyond_correlation(scaled.responses, observed)
    known = np.where(found.set_sizes >= MIN_SET_SIZE, 1, np.nan)[:, None]
    return Conditionals(found.set_sizes, known * found.mean, known * found.variance), coverage


def _dependence(conditionals: Conditionals, coverage: float) -> dict[str, float]:
    is_pair = ~np.eye(len(conditionals.mean), dtype=bool)
    variances, means = (
        pd.Series(each[is_pair]) for each in (conditionals.variance, conditionals.mean)
    )
    return {
        "coverage": coverage,
        "variance_spread": float(variances.std()),
        "variance_strongest": float(variances.quantile(0.99)),
        "mean_spread": float(means.std()),
    }
