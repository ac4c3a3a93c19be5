"""What is compared: the tuning of a collection's basis, and its dependencies in a shared one."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from patchica.basis.record import Basis
from patchica.blocks.arithmetic import project
from patchica.common.arrays import TINY, Array, as_rows
from patchica.common.errors import InputError
from patchica.common.progress import Progress
from patchica.dependence.conditional import Conditionals, conditional_statistics
from patchica.dependence.correlation import beyond_correlation
from patchica.gabor.fitting import fit_bank
from patchica.gabor.tuning import MEASURES
from patchica.ica.scaling import scale_filters
from patchica.ica.sparseness import sparseness
from patchica.jobs.difference.settings import DiffSettings
from patchica.jobs.learning.patches import Patches
from patchica.jobs.learning.result import Learned
from patchica.jobs.learning.separating import learn_basis


class Measure(NamedTuple):
    label: str
    unit: str
    style: str  # of its numbers
    # Fits jump from one optimum of ICA to the next, and no less in a large sample than in a small.
    from_fits: bool = False


TUNING = {
    "frequency_x": Measure("Frequency of detail along x", "cycles per pixel", ".3f"),
    "frequency_y": Measure("Frequency of detail along y", "cycles per pixel", ".3f"),
    "anisotropy": Measure("Anisotropy of the features", "octaves, x over y", ".2f"),
    "filter_anisotropy": Measure("Anisotropy of the filters", "octaves, x over y", ".2f"),
    "sparseness": Measure("Sparseness", "0.363 for a Gaussian", ".3f"),
    "frequency": Measure("Frequency", "cycles per pixel", ".3f", True),
    "orientation_vertical": Measure("Vertical stripes", "1, against −1 if horizontal", ".2f", True),
    "orientation_oblique": Measure("Stripes like /", "1, against −1 if like \\", ".2f", True),
    "orientation_cardinal": Measure("Upright stripes", "1, against −1 if diagonal", ".2f", True),
    "width": Measure("Width", "pixels", ".2f", True),
    "length": Measure("Length", "pixels", ".2f", True),
    "aspect_ratio": Measure("Aspect ratio", "length to width", ".2f", True),
    "frequency_bandwidth": Measure("Frequency bandwidth", "octaves", ".2f", True),
    "orientation_bandwidth": Measure("Orientation bandwidth", "radians", ".2f", True),
    "r2": Measure("R² of the Gabor fits", "", ".3f", True),
}
DEPENDENCE = {
    "coverage": Measure("Patches with an active component", "share", ".3f"),
    "variance_spread": Measure("Spread of the variances", "standard deviation", ".3f"),
    "variance_strongest": Measure("Strongest variances", "99th percentile", ".2f"),
    "mean_spread": Measure("Spread of the means", "standard deviation", ".3f"),
}

_MIN_FITS = 3  # for a median

# Coarse structure has most of a feature's energy, and differs most between scenes. The third
# difference over the first looks past it. Of the measures that were tried on the nature, GB82 and
# CLIC photographs, this and the filters' first difference found a blur most often.
_DETAIL_ORDER = 3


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
    conditionals, coverage = _in_shared_basis(learned, shared, settings.threshold)
    values = (
        _spectral_tuning(learned.basis) | _fitted_tuning(fits) | _dependence(conditionals, coverage)
    )
    return Measured(learned.basis, fits, conditionals, values)


def _spectral_tuning(basis: Basis) -> dict[str, float]:
    order = min(_DETAIL_ORDER, basis.shape[0] - 1)
    y, x = (_frequency_along(axis, basis.basis, 1, order) for axis in (1, 2))
    filter_y, filter_x = (_frequency_along(axis, basis.filters, 0, 1) for axis in (1, 2))
    return {
        "frequency_x": x,
        "frequency_y": y,
        "anisotropy": float(np.log2(x / y)),
        "filter_anisotropy": float(np.log2(filter_x / filter_y)),
    }


def _frequency_along(axis: int, patches: Array, lower: int, higher: int) -> float:
    """That of the wave whose differences of these two orders stand in the same ratio."""
    first, second = (np.square(np.diff(patches, order, axis)).mean() for order in (lower, higher))
    gain = (second / (first + TINY)) ** (0.5 / (higher - lower))  # 2 sin πf for each difference
    return float(np.arcsin(np.clip(gain / 2, TINY, 1)) / np.pi)


def _fitted_tuning(fits: pd.DataFrame) -> dict[str, float]:
    """A wave shows in nearly any fit, but an envelope only in a reliable one."""
    angle, reliable = fits["orientation"], fits[fits["reliable"]]
    values = {
        "frequency": fits["frequency"].mean(),
        "orientation_vertical": np.cos(2 * angle).mean(),
        "orientation_oblique": np.sin(2 * angle).mean(),
        "orientation_cardinal": np.cos(4 * angle).mean(),
        "r2": fits["r2"].median(),
        "sparseness": fits["normalized_sparseness"].median(),
    }
    for name in ("width", "length", *MEASURES):
        values[name] = reliable[name].median() if reliable[name].count() >= _MIN_FITS else np.nan
    return {name: float(value) for name, value in values.items()}


def _in_shared_basis(
    learned: Learned, shared: Basis, threshold: float
) -> tuple[Conditionals, float]:
    """Scaled to these patches and less their correlations, as those only restate the spectrum."""
    scaling = scale_filters(as_rows(shared.filters), as_rows(learned.basis.basis).T)
    if len(scaling.kept) < len(shared.filters):
        raise InputError("Some shared components do not respond to it. Use fewer `components`.")
    responses = learned.responses.map(partial(project, scaling.mixing))
    observed, coverage = conditional_statistics(responses, threshold)
    found = beyond_correlation(responses, observed)
    known = np.where(found.often_active, 1, np.nan)[:, None]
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
