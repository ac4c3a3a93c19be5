"""Each public function and command, on a small and a large input, against a yardstick."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import patchica
from benchmarks.cases import Case, Inputs, Peer, all_cases
from benchmarks.measuring import duration, float32_peak, print_header, print_row, run_command, timed
from patchica.cli.app import app
from patchica.images.finding import find_images

# How many images, their longest side, and the side and the count of the patches.
_SIZES = {"Small": (6, 128, 6, 6000), "Large": (24, None, 8, 100_000)}
_SECONDS_A_CASE = 0.5  # A call is repeated until it has taken so long, and the best time counts.
_COLD_SECONDS = 3  # A first call that takes less may have spent most of that on loading code.


def run(arguments: Namespace) -> None:
    peak = float32_peak()
    for options in ({}, {"quality": 50}):  # `release` times the compiling.
        patchica.decompress(
            patchica.compress(patchica.read_image(patchica.sample_photographs()[0]), **options)
        )
    for size, (count, longest, side, patches) in _SIZES.items():
        print(f"\n{size}: {count} images, and {patches:,} patches of {side}×{side}.\n")
        print_header("Call", "In Python", "Yardstick", "Its time", "Ratio", "The command")
        with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            (folder := Path(scratch, "images")).mkdir()
            for index, file in enumerate(find_images(arguments.images).files[:count]):
                with Image.open(file) as image:
                    crop = image.crop((0, 0, longest, longest)) if longest else image
                    crop.save(folder / f"{'ab'[index % 2]}{index:02}.png")
            timed_cases = []
            for case in all_cases(Inputs(folder, Path(scratch), side, patches)):
                _measure(case, peak)
                timed_cases.append(case)
        _require_all(timed_cases)


def _measure(case: Case, peak: float) -> None:
    ours = _seconds(case.call)
    if isinstance(case.yardstick, Peer):
        name, theirs = case.yardstick.name, _seconds(case.yardstick.call)
    else:
        name, theirs = "Its products at the peak", case.yardstick / peak
    command = ""
    if case.command:
        with TemporaryDirectory() as folder:
            output = ["-o", Path(folder, case.output)] if case.output else []
            command = duration(run_command(*case.command, *output)[0])
    print_row([case.name, duration(ours), name, duration(theirs), f"{ours / theirs:.2f}", command])


def _seconds(call: Callable[[], object]) -> float:
    first, _ = timed(call)
    times = []
    while first < _COLD_SECONDS and sum(times) < _SECONDS_A_CASE:
        times.append(timed(call)[0])
    return min([first, *times])


def _require_all(cases: list[Case]) -> None:
    """The other public names are results and errors, which nobody calls."""
    public = {name: getattr(patchica, name) for name in patchica.__all__}
    functions = {name for name, each in public.items() if name.islower() or hasattr(each, "fit")}
    commands = {command.callback.__name__ for command in app.registered_commands}
    missing = functions - {case.name for case in cases}
    missing |= commands - {case.command[0] for case in cases if case.command}
    if missing:
        raise RuntimeError(f"No case times {', '.join(sorted(missing))}.")
