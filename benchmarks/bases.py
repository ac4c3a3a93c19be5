"""A basis at work: its maps against their matrix product, and what survives scrambling."""

import tracemalloc
import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import patchica
from benchmarks.measuring import best_time, print_header, print_row
from patchica.jobs.analysis.verdicts import with_interval

_REPEATS = 5


def maps(arguments: Namespace) -> None:
    """The product is of patches that are cut already, so it is the least that maps could take."""
    basis = patchica.learn(arguments.images)
    filters = basis.filters.reshape(len(basis.filters), -1).astype(np.float32)
    print_header("Image", "Product", "responses", "Ratio", "Peak over the result", "reconstruct")
    for shape in ((128, 128), (1000, 1000), (100, 10_000), (10_000, 100)):
        image = np.random.default_rng(0).integers(256, size=(*shape, 1), dtype=np.uint8)
        windows = sliding_window_view(basis.preprocess(image), basis.shape)
        patches = windows.reshape(-1, filters.shape[1])
        product = min(
            best_time(partial(np.matmul, patches, filters.T), _REPEATS),
            best_time(partial(np.matmul, filters, patches.T), _REPEATS),
        )
        ours = best_time(partial(basis.responses, image), _REPEATS)
        rebuilding = best_time(partial(basis.reconstruct, image, 20), _REPEATS)
        tracemalloc.start()
        extra = -basis.responses(image).nbytes + tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times = [f"{1000 * seconds:.0f} ms" for seconds in (product, ours, rebuilding)]
        cells = *times[:2], f"{ours / product:.2f}", f"{extra / 1e6:.0f} MB", times[2]
        print_row(["×".join(map(str, shape)), *cells])


def scrambling(arguments: Namespace) -> None:
    print_header("Images", "Variance", "Correlation", "Mean", "Correlation")
    for folder in (arguments.images, *arguments.others):
        is_linear = "hateren" in folder.lower()
        with warnings.catch_warnings(action="ignore", category=patchica.DataWarning):
            survival = patchica.analyze(folder, full=True, log=is_linear).summary.scrambling
        cells = [Path(folder).name]
        for each in survival.values():
            share = with_interval(each.share, ".0%") if each.share else "–"
            cells += [share, f"{each.correlation:.2f}"]
        print_row(cells)
