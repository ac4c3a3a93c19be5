"""The patches, the peer, the clock and the table that all benchmarks share."""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from multiprocessing import get_context
from typing import TypeVar

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

import patchica
from patchica.common.arrays import Array

Result = TypeVar("Result")


def normalized_patches(images: str, size: int = 12, components: int | None = None) -> Array:
    """The paper's 200,000 patches, less the flat ones, in float64."""
    raw = patchica.sample_patches(images, size, downscale="auto").astype(np.float64)
    normalized = patchica.PatchNormalizer(components).fit_transform(raw)
    return normalized[normalized.any(1)]


def objective(responses: Array) -> float:
    """Σ |E log cosh y − 0.3746|, computed without the package. Higher is better."""
    y = responses / responses.std(0, np.float64)
    return float(np.abs((np.logaddexp(y, -y) - np.log(2)).mean(0) - 0.3745672).sum())


def fit_scikit_learn(patches: Array, seed: int) -> FastICA:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(random_state=seed).fit(patches)


def timed(function: Callable[..., Result], *arguments: object) -> tuple[float, Result]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def best_time(function: Callable[[], object], repeats: int) -> float:
    return min(timed(function)[0] for _ in range(repeats))


def float32_peak() -> float:
    """Operations a second."""
    square = np.ones((3000, 3000), np.float32)  # large enough for BLAS to reach its peak
    return 2 * len(square) ** 3 / best_time(lambda: square @ square, 10)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def run_command(*arguments: object, **environment: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a patchica command."""
    # A child's peak memory starts at its parent's, so the command runs from a fresh process.
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(timed, (_peak_megabytes, environment, *arguments))


def _peak_megabytes(environment: dict[str, str], *arguments: object) -> float:
    command = [sys.executable, "-m", "patchica", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def print_header(*names: str) -> None:
    print_row(names)
    print_row(["---"] * len(names))


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
