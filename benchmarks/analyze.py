"""The whole `patchica analyze` command, on more images and more patches."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import print_header, print_row, run_command
from patchica.images.finding import find_images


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
