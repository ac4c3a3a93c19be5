"""`python -m benchmarks IMAGES` runs the benchmarks and prints Markdown tables."""

import argparse
import os
import platform
from importlib.metadata import version

from benchmarks import (
    analyze,
    bases,
    codec,
    denoising,
    denoising_parts,
    density,
    dependence,
    difference,
    everything,
    exact,
    gabor,
    ica,
    intervals,
    machines,
    release,
    structured,
    tools,
)

BENCHMARKS = {
    "ica": ica.seeds,
    "sizes": ica.sizes,
    "grid": ica.grid,
    "everything": everything.run,
    "release": release.run,
    "pass": ica.one_pass,
    "picard": ica.picard_o,
    "scale": analyze.scale,
    "cluster": machines.cluster,
    "device": machines.device,
    "gabor": gabor.run,
    "dependence": dependence.run,
    "intervals": intervals.run,
    "maps": bases.maps,
    "scrambling": bases.scrambling,
    "diff": difference.speed,
    "halves": difference.calibration,
    "structured": structured.run,
    "dictionary": structured.dictionary,
    "bsds300": density.bsds300,
    "ladder": density.ladder,
    "denoise": denoising.quality,
    "denoise-speed": denoising.speed,
    "spots": denoising.spots,
    "photons": denoising.photons,
    "denoise-parts": denoising_parts.run,
    "codec": codec.run,
    "exact": exact.run,
    "stack": exact.large_stack,
    "tools": tools.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("images", help="a folder of photographs, such as the Kodak suite")
    parser.add_argument(
        "--others",
        nargs="*",
        default=[],
        help="more folders, for dependence, intervals, scrambling, denoise-parts and tools",
    )
    parser.add_argument("--science", help="a folder of scientific images, for exact and stack")
    parser.add_argument("--bsds", help="a folder with BSDS300's train and test, for bsds300")
    parser.add_argument("--bsd68", help="a folder with that set, for denoise and denoise-parts")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--seeds", type=int, default=10, help="how many seeds of ICA to compare")
    parser.add_argument("--dtype", default="float32", help="of the patches, for ica")
    parser.add_argument("--most-values", type=float, default=3e8, help="of a matrix, for grid")
    parser.add_argument("--release", help="the src folder of an earlier release, for release")
    parser.add_argument("--commands", nargs="+", default=release.COMMANDS, help="for release")
    parser.add_argument("--picard-steps", type=int, default=1000, help="where to stop Picard-O")
    parser.add_argument("--device", help="a PyTorch device to measure, such as cuda")
    arguments = parser.parse_args()
    if "OPENBLAS_CORETYPE" in os.environ:
        parser.error("OPENBLAS_CORETYPE holds BLAS to other instructions than users get. Unset it.")

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, {libraries}")
    for name in arguments.only:
        print(f"\n## {name}\n")
        BENCHMARKS[name](arguments)


if __name__ == "__main__":
    main()
