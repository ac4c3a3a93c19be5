"""All that sections 4 and 5 of Arlt and Brause measure on one set of patches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.ica.solvers import Solve, solve
from patchica.ica.whitening import fit_whitening
from patchica.principal.components import Components, fit_components
from patchica.principal.jackknife import JackknifeGroups
from patchica.principal.quantization import marginal_entropy
from patchica.principal.subspaces import SubspaceCoder
from patchica.principal.transform import Transform
from patchica.principal.truncation import orderings, truncation_errors


@dataclass(frozen=True)
class Measurements:
    components: Components
    orderings: dict[str, Transform]
    variance: float  # of a whole patch
    pca_entropy: Array  # of each principal component, in bits
    truncation: pd.DataFrame  # see `truncation_errors`
    quantization: pd.DataFrame  # see `SubspaceCoder.tables` for this and the next
    dropping: pd.DataFrame
    left_out_quantization: list[pd.DataFrame]  # at 8 bits, without each group of images


def measure_patches(
    patches: Array,
    k: int | None,
    rng: np.random.Generator,
    solver: Solve = solve,
    progress: Progress = silent,
    groups: JackknifeGroups | None = None,
) -> Measurements:
    """Rank the components of the first `k` dimensions of patches that are in random order."""
    progress("Ranking components", 0.0)
    whole = Transform.of(fit_whitening(LocalBlocks.of(patches)))
    pca = whole[:k]
    variance = float(whole.energy.sum())
    components = fit_components(patches, pca, rng, solver)
    ordered = orderings(components, pca)
    white = np.asfortranarray(whole.encode(patches, np.float32))
    pca_entropy = marginal_entropy(white[:, :k])
    progress("Ranking components", 1.0)
    coder = SubspaceCoder(white, whole, rng, solver)
    quantization, dropping = coder.tables(progress)
    return Measurements(
        components=components,
        orderings=ordered,
        variance=variance,
        pca_entropy=pca_entropy,
        truncation=truncation_errors(ordered, variance),
        quantization=quantization,
        dropping=dropping,
        left_out_quantization=coder.left_out_tables(groups) if groups else [],
    )
