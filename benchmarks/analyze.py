"""The whole `patchica analyze` command against scikit-learn's FastICA fit alone."""

import resource
import subprocess
import sys
from argparse import Namespace
from multiprocessing import get_context
from tempfile import TemporaryDirectory

from benchmarks.measuring import (
    fit_scikit_learn,
    normalized_patches,
    print_header,
    print_row,
    timed,
)


def run(arguments: Namespace) -> None:
    # A child's peak memory starts at its parent's, so the command runs from a fresh process.
    with get_context("spawn").Pool(1) as pool:
        ours, peak = pool.apply(timed, (_peak_of_command, arguments.images))
    theirs, _ = timed(fit_scikit_learn, normalized_patches(arguments.images), 0)
    print_header("patchica analyze", "Peak memory", "scikit-learn's fit", "Share of its time")
    print_row([f"{ours:.1f} s", f"{peak / 1e6:.0f} MB", f"{theirs:.1f} s", f"{ours / theirs:.2f}"])


def _peak_of_command(images: str) -> int:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "patchica", "analyze", images, "-o", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
