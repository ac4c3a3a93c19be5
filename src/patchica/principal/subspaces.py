"""Coding the first k principal components, with and without ICA (Arlt and Brause, section 5).

The paper doesn't give its quantiser's range. Here it is each component's own extremes, so heavy
tails get coarser steps: they save bits, and add error.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from patchica.blocks.groups import BLOCK_VALUES
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.common.threads import map_all
from patchica.ica.solvers import Solve
from patchica.principal.jackknife import JackknifeGroups, code_between_extremes
from patchica.principal.quantization import FULL_DEPTH, entropy, quantize_range
from patchica.principal.transform import Transform

# The paper's experiments.
SIZES = range(16, 22)
BITS = (FULL_DEPTH, 7, 6, 5)
_PAPERS_RANK = 64

_MOST_DROPPED = 4  # of the k components, which is enough to show the trend

_Method = Literal["pca", "ica"]


class _Cost(NamedTuple):
    rate: float  # in bits a patch
    mse: float  # of a pixel

    def columns(self, prefix: str) -> dict[str, float]:
        return {f"{prefix}_rate": self.rate, f"{prefix}_mse": self.mse}


class _Quantized(NamedTuple):
    """Of k components. A dropped one's error is all of its weight."""

    rates: Array  # (k,)
    moments: Array  # (2k, 2k): the mean products of the quantisers' errors and then the weights


class SubspaceCoder:
    """Codes patches in the leading dimensions of `pca`, which has their full rank.

    `white` has their weights in it, in float32.
    """

    def __init__(
        self, white: Array, pca: Transform, rng: np.random.Generator, solver: Solve
    ) -> None:
        self._pca = pca
        self._rng = rng
        self._solver = solver
        self._white = np.ascontiguousarray(white.T)  # (rank, patches)
        self._scatter = white.T @ white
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
        quantized = cache(self._quantized)
        sizes = _sizes(len(self._pca))

        def code(method: _Method, k: int, bits: int, kept: int) -> _Cost:
            # A principal component is the same whatever k is.
            found = quantized(method, sizes[-1] if method == "pca" else k)[bits]
            return self._cost(found, self._rotation(method, k), kept)

        def ica(bits: int, k: int) -> _Cost:
            return code("ica", k, bits, k)

        def quantization_row(k: int, bits: int) -> dict[str, float]:
            pca = code("pca", k, bits, k)
            most, matched_mse = self._match_rate(pca.rate, k, partial(ica, bits))
            return {
                "k": k,
                "bits": bits,
                **pca.columns("pca"),
                **ica(bits, k).columns("ica"),
                "extra": most - k,
                **ica(bits, most).columns("extra"),
                "matched_mse": matched_mse,
                "truncation_mse": self._truncation_mse(k),
            }

        def dropping_row(k: int, kept: int) -> dict[str, float]:
            return {
                "k": k,
                "kept": kept,
                **code("pca", kept, FULL_DEPTH, kept).columns("pca"),
                **code("ica", k, FULL_DEPTH, kept).columns("ica"),
            }

        quantization, dropping = [], []
        for done, k in enumerate(sizes):
            progress("Coding subspaces", done / len(sizes))
            quantization += [quantization_row(k, bits) for bits in BITS]
            most_dropped = min(_MOST_DROPPED, k - 1)
            dropping += [dropping_row(k, k - dropped) for dropped in range(most_dropped + 1)]
        progress("Coding subspaces", 1.0)
        return pd.DataFrame(quantization), pd.DataFrame(dropping)

    def left_out_tables(self, groups: JackknifeGroups) -> list[pd.DataFrame]:
        """The rows of `quantization` at 8 bits, without each group in turn.

        The errors of two components count as uncorrelated here. That moves all the tables alike,
        and only their spread is used.
        """
        variances = np.column_stack([groups.means(np.square(column)) for column in self._white])

        @cache
        def costs(method: _Method, k: int) -> Array:
            """(groups, 2): the rate and the error without each group."""
            weights = self._weights(method, k).T
            rates, error = code_between_extremes(weights, groups, FULL_DEPTH)
            inside = error @ self._pca[:k].rotated(self._rotation(method, k)).energy
            outside = variances[:, k:] @ self._pca.energy[k:]
            return np.column_stack([rates.sum(1), (inside + outside) / len(self._pca.mean)])[1:]

        def row(group: int, k: int) -> dict[str, float]:
            def ica(size: int) -> _Cost:
                return _Cost(*costs("ica", size)[group])

            pca = _Cost(*costs("pca", k)[group])
            _, matched_mse = self._match_rate(pca.rate, k, ica)
            return {**pca.columns("pca"), **ica(k).columns("ica"), "matched_mse": matched_mse}

        sizes = _sizes(len(self._pca))
        return [pd.DataFrame([row(group, k) for k in sizes]) for group in range(groups.count)]

    def _rotation(self, method: _Method, k: int) -> Array:
        if method == "pca":
            return np.eye(k)
        if k not in self._rotations:
            white = LocalBlocks.of(np.ascontiguousarray(self._white[:k].T))
            found = self._solver(white, self._rng, shuffled=True, polish=False).rotation
            self._rotations[k] = found[np.argsort(-self._pca[:k].rotated(found).virtual_variance)]
        return self._rotations[k]

    def _weights(self, method: _Method, k: int) -> Array:
        """(k, patches)"""
        return self._rotation(method, k).astype(np.float32) @ self._white[:k]

    def _quantized(self, method: _Method, k: int) -> dict[int, _Quantized]:
        """At each bit depth."""
        weights, rotation = self._weights(method, k), self._rotation(method, k)
        own = rotation @ self._scatter[:k, :k] @ rotation.T

        def at_depth(bits: int) -> _Quantized:
            rates, errors = np.empty(k), np.empty_like(weights)
            for index, component in enumerate(weights):
                counts, errors[index] = quantize_range(component, bits)
                rates[index] = entropy(counts).item()
            mixed = errors @ weights.T
            moments = np.block([[errors @ errors.T, mixed], [mixed.T, own]])
            return _Quantized(rates, moments / weights.shape[1])

        return dict(
            zip(BITS, map_all(at_depth, BITS, serial=weights.size < BLOCK_VALUES), strict=True)
        )

    def _cost(self, quantized: _Quantized, rotation: Array, kept: int) -> _Cost:
        """With the first `kept` of the rotation's components quantised, and the others dropped."""
        k = len(rotation)
        errors = np.r_[:kept, len(quantized.rates) + np.arange(kept, k)]
        basis = self._pca[:k].rotated(rotation).basis
        inside = np.vdot(quantized.moments[np.ix_(errors, errors)], basis @ basis.T)
        rate = float(quantized.rates[:kept].sum())
        return _Cost(rate, inside / len(self._pca.mean) + self._truncation_mse(k))

    def _truncation_mse(self, k: int) -> float:
        return self._pca.energy[k:].sum() / len(self._pca.mean)

    def _match_rate(self, rate: float, k: int, ica: Callable[[int], _Cost]) -> tuple[int, float]:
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
