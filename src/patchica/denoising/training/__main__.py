"""Train the denoiser: python -m patchica.denoising.training OUT.npz FOLDER..."""

import argparse
import logging
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

from patchica.common.output import check_file, staged
from patchica.denoising.model import Denoiser, write_denoiser
from patchica.denoising.training.blank import COLOR, GREY
from patchica.denoising.training.descent import train_network
from patchica.denoising.training.examples import read_photographs

_STEPS = {GREY: 40_000, COLOR: 16_000}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the denoiser on 8-bit PNG photographs.")
    parser.add_argument("output", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--amount", type=float, default=1.0, help="multiplies the steps")
    arguments = parser.parse_args()
    check_file(arguments.output, force=False)
    paths = [path for folder in arguments.folders for path in sorted(folder.glob("*.png"))]
    if not paths:
        parser.error("The folders hold no PNG files.")

    steps = [math.ceil(arguments.amount * count) for count in _STEPS.values()]
    show_losses = partial(logging.basicConfig, level="INFO", format="%(asctime)s %(message)s")
    with ProcessPoolExecutor(len(steps), multiprocessing.get_context("spawn"), show_losses) as pool:
        photographs = [read_photographs(paths)] * len(steps)
        denoiser = Denoiser(*pool.map(train_network, _STEPS, photographs, steps))
    names = [f"{path.parent.name}/{path.name}" for path in paths]
    training = {"steps": steps, "torch": torch.__version__, "photographs": names}
    with staged(arguments.output, force=False) as draft, draft.open("wb") as file:
        write_denoiser(file, denoiser, training)


if __name__ == "__main__":
    main()
