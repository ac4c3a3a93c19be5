"""`ICA().fit` against scikit-learn's FastICA, both with their defaults, on the same patches."""

from argparse import Namespace

import numpy as np

import patchica
from benchmarks.measuring import (
    fit_scikit_learn,
    normalized_patches,
    print_header,
    print_row,
    timed,
)
from patchica.common.arrays import Array


def objective(responses: Array) -> float:
    """Σ |E log cosh y − 0.3746|, computed without the package. Higher is better."""
    y = responses / responses.std(0)
    return float(np.abs((np.logaddexp(y, -y) - np.log(2)).mean(0) - 0.3745672).sum())


def run(arguments: Namespace) -> None:
    patches = normalized_patches(arguments.images)
    print_header("Seed", "patchica", "scikit-learn", "Ratio", "Objective", "scikit-learn's")
    ratios = []
    for seed in range(arguments.seeds):
        ours, our_fit = timed(patchica.ICA(random_state=seed).fit, patches)
        theirs, their_fit = timed(fit_scikit_learn, patches, seed)
        ratios.append(theirs / ours)
        scores = [f"{objective(fit.transform(patches)):.3f}" for fit in (our_fit, their_fit)]
        print_row([seed, f"{ours:.2f} s", f"{theirs:.1f} s", f"{ratios[-1]:.1f}", *scores])
    print(f"\nMedian ratio {np.median(ratios):.1f}, lowest {min(ratios):.1f}")
