"""Whole commands at their defaults, in turn with those of an earlier release."""

from argparse import Namespace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import patchica
from benchmarks.measuring import print_header, print_row, run_command
from patchica.images.finding import find_images

COMMANDS = ("analyze", "rank", "reproduce", "compress")
_REPEATS = 3


def run(arguments: Namespace) -> None:
    if arguments.release is None:
        print("This needs --release.")
        return
    images, first = arguments.images, find_images(arguments.images).files[0]
    commands = {
        "analyze": ["analyze", images],
        "rank": ["rank", images],
        "reproduce inki": ["reproduce", "inki", images],
        "reproduce arlt-brause": ["reproduce", "arlt-brause", images],
        "The first compress": ["compress", first],
    }
    sources = Path(patchica.__file__).parents[1], Path(arguments.release).absolute()
    commands = {name: each for name, each in commands.items() if each[0] in arguments.commands}
    print_header("Command", "Now", "That release", "Share", "Peak memory", "That release's")
    for name, command in commands.items():
        if name in ("analyze", "rank"):  # They compile what the others need too.
            for source in sources:
                _run(command, source)
        runs = [[_run(command, source) for source in sources] for _ in range(_REPEATS)]
        ours, theirs = (median(each[side][0] for each in runs) for side in (0, 1))
        times = f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}"
        print_row([name, *times, *(f"{megabytes:.0f} MB" for _, megabytes in runs[-1])])


def _run(command: list[object], source: Path) -> tuple[float, float]:
    """`compress` finds no compiled code."""
    with TemporaryDirectory() as folder:
        if command[0] != "compress":
            return run_command(*command, "-o", folder, PYTHONPATH=str(source))
        output = Path(folder, "a.pica")
        return run_command(*command, "-o", output, PYTHONPATH=str(source), NUMBA_CACHE_DIR=folder)
