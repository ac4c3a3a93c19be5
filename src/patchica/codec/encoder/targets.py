"""The search for the step that meets a target of PSNR or of size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.errors import Errors
from patchica.codec.encoder.quality import FINEST_STEP, bounded
from patchica.codec.format.transform.layout import MAX_STEP
from patchica.common.errors import InputError


@dataclass(frozen=True)
class Trial:
    """A page's chunks at one step, and what a reader will get from them."""

    data: bytes
    errors: Errors
    psnr: float
    bpp: float  # with its share of the rest of the file


Encode = Callable[[int], Trial]

PSNR_WINDOW, BPP_WINDOW = 0.2, 0.03
_DECIBELS_PER_OCTAVE, _SIZE_PER_OCTAVE = 4.5, 0.9  # of the step, on photographs
_LONGEST_LEAP = 4.0  # octaves
_SEARCHED_PIXELS = 2_000_000  # The small images' curves are ragged, and their trials are cheap.
_TRIALS = (14, 200)


def meet_psnr(encode: Encode, psnr: float, step: int, pixels: int) -> Trial:
    """The file within the window above `psnr`, or else the smallest that reaches it."""
    # The window spans 3% of the size. Where trials are cheap, they go on for its lowest part.
    half = PSNR_WINDOW / (2 if pixels > _SEARCHED_PIXELS else 6)

    def excess(file: Trial) -> float:
        return min(file.psnr - psnr - half, 100) / _DECIBELS_PER_OCTAVE

    files = _search(encode, step, excess, half / _DECIBELS_PER_OCTAVE, pixels)
    good = [file for file in files if file.psnr >= psnr] or [encode(FINEST_STEP)]
    if good[0].psnr < psnr:
        raise InputError(f"--psnr {psnr:g} is out of reach: the most is {good[0].psnr:.1f} dB.")
    return min(good, key=lambda file: (file.psnr > psnr + PSNR_WINDOW, len(file.data)))


def meet_bpp(encode: Encode, bpp: float, step: int, pixels: int) -> Trial:
    """The file within the window under `bpp`, or else the best that fits."""
    half = -math.log2(1 - BPP_WINDOW) / 2

    def excess(file: Trial) -> float:
        return (math.log2(file.bpp / bpp) + half) / _SIZE_PER_OCTAVE

    files = _search(encode, step, excess, half / _SIZE_PER_OCTAVE, pixels)
    good = [file for file in files if file.bpp <= bpp] or [encode(MAX_STEP)]
    if good[0].bpp > bpp:
        raise InputError(
            f"--bpp {bpp:g} is out of reach: with its header, alpha, metadata and any embedded "
            f"model, the smallest file takes {good[0].bpp:.4g} bits a pixel."
        )
    return max(good, key=lambda file: (file.bpp >= (1 - BPP_WINDOW) * bpp, file.psnr, -file.bpp))


def _search(
    encode: Encode, step: int, excess: Callable[[Trial], float], tolerance: float, pixels: int
) -> list[Trial]:
    """All the trials. `excess` is about how many octaves a file's step should have been higher."""
    files: dict[int, Trial] = {}
    low, high, leap, rng = FINEST_STEP, MAX_STEP, 1.0, np.random.default_rng(0)
    for _ in range(int(np.clip(_SEARCHED_PIXELS // pixels, *_TRIALS))):
        files[step] = files.get(step) or encode(step)
        miss = excess(files[step])
        at_an_end = step == (MAX_STEP if miss > 0 else FINEST_STEP)
        if abs(miss) < tolerance or at_an_end or (miss < 0 and files[step].psnr == math.inf):
            break
        if low <= step <= high:
            low, high = (step, high) if miss > 0 else (low, step)
        if low not in files or high not in files:
            step = bounded(step * 2 ** np.clip(leap * miss, -_LONGEST_LEAP, _LONGEST_LEAP))
            leap *= 1.6
        elif high > 1.002 * low + 1:
            above, below = excess(files[low]), excess(files[high])
            step = bounded(low * (high / low) ** np.clip(above / (above - below), 0.15, 0.85))
        else:  # The curve jumps over the window here. It may fall into it nearby.
            step = bounded(low * 2 ** rng.normal(0, min(0.3, 20 / pixels**0.5)))
    return list(files.values())
