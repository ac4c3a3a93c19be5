"""`ICA().fit` against its peers, on the same patches."""

import time
import warnings
from argparse import Namespace
from functools import partial

import numpy as np
from sklearn.decomposition import FastICA

import patchica
from benchmarks.measuring import (
    best_time,
    duration,
    fit_scikit_learn,
    float32_peak,
    normalized_patches,
    objective,
    print_header,
    print_row,
    timed,
)
from patchica.blocks.local import LocalBlocks
from patchica.common.arrays import Array
from patchica.ica.objectives import Independence

_COLUMNS = ("patchica", "scikit-learn", "Ratio", "Objective", "scikit-learn's")
_GRADIENT = 1e-5  # the tolerance that Picard-O and patchica both run to

_ROWS, _SOURCES = (1000, 10_000, 100_000, 1_000_000), (2, 4, 10, 30, 100, 300)
_WIDE = ((200, 3000, 4), (5000, 1000, 10), (2000, 5000, 10), (500, 50_000, 5))  # with their sources
_SECONDS_A_CELL, _MOST_SEEDS = 0.6, 200
_MATCHED_ROWS, _MATCHED_SEEDS = 20_000, 3
_REST_SECONDS = 0.2  # BLAS's threads spin for a while after the other side's last product.


def seeds(arguments: Namespace) -> None:
    """The last line is over the seeds on which scikit-learn converges."""
    patches = normalized_patches(arguments.images).astype(arguments.dtype)
    patchica.ICA(random_state=0).fit(patches)  # The first fit loads Numba.
    print_header("Seed", *_COLUMNS)
    ratios = [_compare(seed, patches, seed) for seed in range(arguments.seeds)]
    print(f"\nThe median ratio is {np.nanmedian(ratios):.1f}.")


def sizes(arguments: Namespace) -> None:
    print_header("Patches", *_COLUMNS)
    for size, components in ((8, None), (16, None), (32, 256)):
        patches = normalized_patches(arguments.images, size, components).astype(np.float32)
        _compare(f"{size}×{size}, {patches.shape[1]} components", patches, 0)


def grid(arguments: Namespace) -> None:
    """Each time is the median over seeds. Accuracy is the mean correlation with the sources."""
    patchica.ICA(random_state=0).fit(_planted(5000, 100, 100, "float32")[1])  # Loads Numba.
    columns = "Rows × columns", "Sources", "Precision", *_COLUMNS[:3], "Accuracy", "scikit-learn's"
    print_header(*columns)
    squares = [
        (rows, k, k) for rows in _ROWS for k in _SOURCES if rows * k <= arguments.most_values
    ]
    for rows, width, k in (*squares, *_WIDE):
        for dtype in ("float32", "float64"):
            sources, mixed = _planted(rows, width, k, dtype)
            (ours, our_match), (theirs, their_match) = (
                _time_and_match(kind, sources, mixed) for kind in (patchica.ICA, FastICA)
            )
            times = duration(ours), duration(theirs), f"{theirs / ours:.2f}"
            print_row(
                [
                    f"{rows:,} × {width:,}",
                    k,
                    dtype,
                    *times,
                    f"{our_match:.4f}",
                    f"{their_match:.4f}",
                ]
            )


def _planted(rows: int, columns: int, k: int, dtype: str) -> tuple[Array, Array]:
    """Laplacian sources. In float64, every other one is uniform. Wide data gets noise."""
    rng = np.random.default_rng([rows, columns, k])
    sources = rng.laplace(size=(rows, k))
    if dtype == "float64":
        sources[:, ::2] = rng.uniform(-1, 1, sources[:, ::2].shape)
    mixed = sources @ rng.standard_normal((k, columns))
    if columns > k:
        mixed += 0.1 * rng.standard_normal(mixed.shape)
    return sources, mixed.astype(dtype, copy=False)


def _time_and_match(kind: type, sources: Array, mixed: Array) -> tuple[float, float]:
    k, times, fits = sources.shape[1], [], []
    time.sleep(_REST_SECONDS)
    with warnings.catch_warnings(action="ignore"):
        while sum(times) < _SECONDS_A_CELL and len(times) < _MOST_SEEDS:
            seconds, fit = timed(kind(k, random_state=len(times)).fit, mixed)
            times.append(seconds)
            fits.append(fit)
    found = (fit.transform(mixed[:_MATCHED_ROWS]) for fit in fits[:_MATCHED_SEEDS])
    matches = [np.corrcoef(sources[:_MATCHED_ROWS].T, each.T)[:k, k:] for each in found]
    return float(np.median(times)), float(np.abs(matches).max(2).mean())


def one_pass(arguments: Namespace) -> None:
    patches = normalized_patches(arguments.images).astype(np.float32)
    rows, k = patches.shape
    blocks = LocalBlocks.of(patches)
    peak = float32_peak()
    ours = best_time(lambda: Independence().measure(blocks, np.eye(k)), 20)
    ideal = 4 * rows * k**2 / peak  # two products, of two operations for each term
    print_header("One pass", "float32 peak", "Its two products at the peak", "Ratio")
    cells = f"{1000 * ours:.0f} ms", f"{peak / 1e9:.0f} GFLOP/s", f"{1000 * ideal:.0f} ms"
    print_row([*cells, f"{ours / ideal:.2f}"])


def picard_o(arguments: Namespace) -> None:
    from picard import picard

    patches = normalized_patches(arguments.images)
    ours, fit = timed(patchica.ICA(tol=_GRADIENT, random_state=0).fit, patches)
    theirs = partial(picard, tol=_GRADIENT, max_iter=arguments.picard_steps, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        seconds, (*_, sources) = timed(theirs, patches.T)
    print_header("Solver", "Time", "Gradient", "Objective", "Time against patchica's")
    for name, taken, y in (
        ("patchica", ours, fit.transform(patches)),
        ("Picard-O", seconds, sources.T),
    ):
        products = np.tanh(y).T @ y / len(y)
        gradient = np.abs(products - products.T).max() / 2
        cells = f"{taken:.1f} s", f"{gradient:.1e}", f"{objective(y):.3f}", f"{taken / ours:.1f}"
        print_row([name, *cells])


def _compare(label: object, patches: Array, seed: int) -> float:
    """Prints a row. Returns the ratio of the times, or NaN if scikit-learn did not converge."""
    time.sleep(_REST_SECONDS)
    ours, our_fit = timed(patchica.ICA(random_state=seed).fit, patches)
    theirs, their_fit = timed(fit_scikit_learn, patches, seed)
    scores = [f"{objective(fit.transform(patches)):.3f}" for fit in (our_fit, their_fit)]
    print_row([label, f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}", *scores])
    return theirs / ours if their_fit.n_iter_ < their_fit.max_iter else np.nan
