"""All that sections 4 and 5 measure on one set of patches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.ica.solvers import Solve, solve
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import Components, fit_components
from patchica.principal.jackknife import Groups
from patchica.principal.quantization import marginal_entropy
from patchica.principal.subspaces import SubspaceCoder
from patchica.principal.transform import Transform
from patchica.principal.truncation import orderings, truncation_errors


@dataclass(frozen=True)
class Measurements:
    components: Components
    orderings: dict[str, Transform]
    variance: float  # of a whole patch
    pca_entropy: Array
    truncation: pd.DataFrame
    quantization: pd.DataFrame
    dropping: pd.DataFrame
    left_out_quantization: list[pd.DataFrame]  # at 8 bits, without each group of images


def measure_patches(
    patches: Array,
    k: int | None,
    rng: np.random.Generator,
    solver: Solve = solve,
    progress: Progress = silent,
    groups: Groups | None = None,
) -> Measurements:
    """Rank the components of the first `k` dimensions of patches that are in random order."""
    progress("Ranking components", 0.0)
    whole = Transform.of(fit_whitening(LocalBlocks.of(patches)))
    pca, variance = whole[:k], float(whole.energy.sum())
    components = fit_components(patches, pca, rng, solver)
    ordered = orderings(components, pca)
    pca_entropy = marginal_entropy(pca.encode(patches))
    progress("Ranking components", 1.0)
    coder = SubspaceCoder(patches, whole, rng, solver)
    return Measurements(
        components,
        ordered,
        variance,
        pca_entropy,
        truncation_errors(ordered, variance),
        *coder.tables(progress),
        coder.left_out_tables(groups) if groups else [],
    )
