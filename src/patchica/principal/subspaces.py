"""Section 5: coding the first k principal components, with and without an ICA rotation.

The paper doesn't give its quantiser's range. Here it is each component's own extremes, so heavy
tails get coarser steps: they save bits, and add error.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.ica.solvers import Solve
from patchica.principal.jackknife import Groups, code_between_extremes
from patchica.principal.quantization import FULL_DEPTH, entropy, quantize_range
from patchica.principal.transform import Transform

SIZES = range(16, 22)
BITS = (FULL_DEPTH, 7, 6, 5)
_PAPERS_RANK = 64
_MOST_DROPPED = 4
_BOTH = ["pca_rate", "pca_mse", "ica_rate", "ica_mse"]


class Coded(NamedTuple):
    rate: float  # in bits a patch
    mse: float  # of a pixel


class SubspaceCoder:
    """Codes patches in the leading dimensions of `pca`, which has their full rank."""

    def __init__(
        self, patches: Array, pca: Transform, rng: np.random.Generator, solver: Solve
    ) -> None:
        self._pca, self._rng, self._solver = pca, rng, solver
        self._white = pca.encode(patches).astype(np.float32)
        self._rotations: dict[int, Array] = {}

    def tables(self, progress: Progress) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The paper's experiments, for each of its sizes k.

        Returns
        -------
        quantization : for each k and bit depth, PCA and ICA, and the `extra` components that ICA
            fits into PCA's rate; `matched_mse` is ICA's error once it spends the last bits too,
            and `truncation_mse` the error of k components before they are quantised
        dropping : at 8 bits, the first `kept` of k components, with ICA's by virtual variance
        """
        code = cache(self._code)

        def ica(bits: int, k: int) -> Coded:
            return code("ica", k, bits, k)

        quantization, dropping, sizes = [], [], _sizes(len(self._pca))
        for done, k in enumerate(sizes):
            progress("Coding subspaces", done / len(sizes))
            for bits in BITS:
                plain = code("pca", k, bits, k)
                most, matched = self._spend(plain.rate, k, partial(ica, bits))
                row = (*plain, *ica(bits, k), most - k, *ica(bits, most), matched)
                quantization.append((k, bits, *row, self._truncation_mse(k)))
            for kept in range(k, max(0, k - _MOST_DROPPED - 1), -1):
                plain = code("pca", kept, FULL_DEPTH, kept)
                dropping.append((k, kept, *plain, *code("ica", k, FULL_DEPTH, kept)))
        progress("Coding subspaces", 1.0)
        extra = ["extra", "extra_rate", "extra_mse", "matched_mse", "truncation_mse"]
        return (
            pd.DataFrame(quantization, columns=["k", "bits", *_BOTH, *extra]),
            pd.DataFrame(dropping, columns=["k", "kept", *_BOTH]),
        )

    def left_out_tables(self, groups: Groups) -> list[pd.DataFrame]:
        """The rows of `quantization` at 8 bits, without each group in turn.

        The errors of two components count as uncorrelated here. That moves all the tables alike,
        and only their spread is used.
        """
        variances = np.column_stack([groups.means(np.square(column)) for column in self._white.T])

        @cache
        def coded(name: str, k: int) -> Array:
            weights = self._weights(name, k).T
            rates, error = code_between_extremes(weights, groups, FULL_DEPTH)
            inside = error @ self._pca[:k].rotated(self._rotation(name, k)).energy
            outside = variances[:, k:] @ self._pca.energy[k:]
            return np.column_stack([rates.sum(1), (inside + outside) / len(self._pca.mean)])[1:]

        def row(group: int, k: int) -> tuple[float, ...]:
            plain = Coded(*coded("pca", k)[group])
            _, matched = self._spend(plain.rate, k, lambda size: Coded(*coded("ica", size)[group]))
            return *plain, *coded("ica", k)[group], matched

        sizes, columns = _sizes(len(self._pca)), [*_BOTH, "matched_mse"]
        return [
            pd.DataFrame([row(group, k) for k in sizes], columns=columns)
            for group in range(groups.count)
        ]

    def _rotation(self, name: str, k: int) -> Array:
        if name == "pca":
            return np.eye(k)
        if k not in self._rotations:
            white = LocalBlocks.of(np.ascontiguousarray(self._white[:, :k]))
            found = self._solver(white, self._rng).rotation
            self._rotations[k] = found[np.argsort(-self._pca[:k].rotated(found).virtual_variance)]
        return self._rotations[k]

    def _weights(self, name: str, k: int) -> Array:
        """(k, patches)"""
        return self._rotation(name, k).astype(np.float32) @ self._white[:, :k].T

    def _code(self, name: str, k: int, bits: int, kept: int) -> Coded:
        errors, rate = self._weights(name, k), 0.0
        for component in errors[:kept]:
            bins, midpoints = quantize_range(component, bits)
            component -= midpoints
            rate += entropy(bins)
        basis = self._pca[:k].rotated(self._rotation(name, k)).basis
        inside = np.vdot(errors @ errors.T, basis @ basis.T) / len(self._white)
        return Coded(rate, inside / len(self._pca.mean) + self._truncation_mse(k))

    def _truncation_mse(self, k: int) -> float:
        return self._pca.energy[k:].sum() / len(self._pca.mean)

    def _spend(self, rate: float, k: int, ica: Callable[[int], Coded]) -> tuple[int, float]:
        """How many independent components fit into this rate, and the error at the rate itself.

        The bits that are left over give a share of the patches one component more.
        """
        while k < len(self._pca) and ica(k + 1).rate <= rate:
            k += 1
        while k > 1 and ica(k).rate > rate:
            k -= 1
        rates, errors = zip(ica(k), ica(min(k + 1, len(self._pca))), strict=True)
        return k, float(np.interp(rate, rates, errors))


def quantizer_curve(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The `rate` of "pca" or "ica" against the `psnr` of its quantiser alone, at full scale."""
    added = rows[f"{name}_mse"] - rows["truncation_mse"]
    return pd.DataFrame({"rate": rows[f"{name}_rate"], "psnr": -10 * np.log10(added)})


def _sizes(rank: int) -> list[int]:
    """The paper's sizes where the rank leaves room above them, and else the same shares of it."""
    if rank > SIZES[-1]:
        return list(SIZES)
    return sorted({max(1, round(k * rank / _PAPERS_RANK)) for k in SIZES})
