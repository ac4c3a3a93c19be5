"""The patches, the peer, the clock and the table that all benchmarks share."""

import time
import warnings
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

import patchica
from patchica.common.arrays import Array

Result = TypeVar("Result")


def normalized_patches(images: str) -> Array:
    """The paper's 200,000 patches of 12×12, less the flat ones, in float64."""
    raw = patchica.sample_patches(images, downscale="auto").astype(np.float64)
    normalized = patchica.PatchNormalizer().fit_transform(raw)
    return normalized[normalized.any(1)]


def fit_scikit_learn(patches: Array, seed: int) -> FastICA:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(random_state=seed).fit(patches)


def timed(function: Callable[..., Result], *arguments: object) -> tuple[float, Result]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def print_header(*names: str) -> None:
    print_row(names)
    print_row(["---"] * len(names))


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
