"""Section 5: coding the first k principal components, with and without an ICA rotation.

The paper doesn't give its quantiser's range. Here it is each component's own extremes, so heavy
tails get coarser steps: they save bits, and add error.
"""

from functools import cache

import numpy as np
import pandas as pd

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.ica.solvers import Solve
from patchica.principal.quantization import entropies, quantize_range
from patchica.principal.transform import Transform

SIZES = range(16, 22)
BITS = (8, 7, 6, 5)
_PAPERS_RANK = 64
_MOST_DROPPED = 4


def subspace_tables(
    patches: Array, pca: Transform, rng: np.random.Generator, solver: Solve, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rates in bits a patch, and mean squared errors of a pixel. `pca` has the patches' full rank.

    Returns
    -------
    quantization : for each k and bit depth, PCA and ICA, and the `extra` components that ICA fits
        into PCA's rate
    dropping : at 8 bits, the first `kept` of k components, with ICA's by virtual variance
    """
    white = pca.encode(patches).astype(np.float32)

    @cache
    def rotation(name: str, k: int) -> Array:
        if name == "pca":
            return np.eye(k)
        found = solver(LocalBlocks.of(np.ascontiguousarray(white[:, :k])), rng).rotation
        return found[np.argsort(-pca[:k].rotated(found).virtual_variance)]

    @cache
    def code(name: str, k: int, bits: int, kept: int) -> tuple[float, float]:
        weights = rotation(name, k).astype(np.float32) @ white[:, :k].T
        bins, midpoints = quantize_range(weights[:kept].T, bits)
        weights[:kept] -= midpoints.T
        basis = pca[:k].rotated(rotation(name, k)).basis
        inside = np.vdot(weights @ weights.T, basis @ basis.T) / len(white)
        return entropies(bins).sum(), (inside + pca.energy[k:].sum()) / len(pca.mean)

    def most_within(rate: float, k: int, bits: int) -> int:
        while k < len(pca) and code("ica", k + 1, bits, k + 1)[0] <= rate:
            k += 1
        while k > 1 and code("ica", k, bits, k)[0] > rate:
            k -= 1
        return k

    quantization, dropping, sizes = [], [], _sizes(len(pca))
    for done, k in enumerate(sizes):
        progress("Coding subspaces", done / len(sizes))
        for bits in BITS:
            plain, rotated = code("pca", k, bits, k), code("ica", k, bits, k)
            most = most_within(plain[0], k, bits)
            quantization.append(
                (k, bits, *plain, *rotated, most - k, *code("ica", most, bits, most))
            )
        for kept in range(k, max(0, k - _MOST_DROPPED - 1), -1):
            dropping.append((k, kept, *code("pca", kept, 8, kept), *code("ica", k, 8, kept)))
    progress("Coding subspaces", 1.0)

    both = ["pca_rate", "pca_mse", "ica_rate", "ica_mse"]
    return (
        pd.DataFrame(
            quantization, columns=["k", "bits", *both, "extra", "extra_rate", "extra_mse"]
        ),
        pd.DataFrame(dropping, columns=["k", "kept", *both]),
    )


def _sizes(rank: int) -> list[int]:
    """The paper's sizes where the rank leaves room above them, and else the same shares of it."""
    if rank > SIZES[-1]:
        return list(SIZES)
    return sorted({max(1, round(k * rank / _PAPERS_RANK)) for k in SIZES})
