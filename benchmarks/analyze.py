"""The whole `patchica analyze` command: against scikit-learn's fit alone, and on more data."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import (
    fit_scikit_learn,
    normalized_patches,
    print_header,
    print_row,
    run_command,
    timed,
)
from patchica.images.finding import find_images


def run(arguments: Namespace) -> None:
    ours, peak = _analyze(arguments.images)
    theirs, _ = timed(fit_scikit_learn, normalized_patches(arguments.images), 0)
    start = np.median([run_command("--help")[0] for _ in range(5)])
    print_header("analyze", "Peak memory", "scikit-learn's fit", "Share of its time", "--help")
    cells = f"{ours:.1f} s", f"{peak:.0f} MB", f"{theirs:.1f} s", f"{ours / theirs:.2f}"
    print_row([*cells, f"{start:.2f} s"])


def scale(arguments: Namespace) -> None:
    files = find_images(arguments.images).files
    print_header("Images", "Patches", "--memory", "Time", "Peak memory")
    for count, patches, memory in (
        (20, 200_000, None),
        (2000, 200_000, None),
        (20, 2_000_000, "8GB"),
        (20, 2_000_000, "1GB"),
    ):
        with TemporaryDirectory() as folder:
            for index in range(count):
                file = files[index % len(files)]
                Path(folder, f"{index}{file.suffix}").write_bytes(file.read_bytes())
            limit = ["--memory", memory] if memory else []
            seconds, peak = _analyze(folder, "--patches", patches, *limit)
        print_row([count, f"{patches:,}", memory or "", f"{seconds:.1f} s", f"{peak:.0f} MB"])


def _analyze(*arguments: object) -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        return run_command("analyze", *arguments, "-o", folder)
