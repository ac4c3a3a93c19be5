"""The search for the step that meets a target of PSNR or of size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.errors import SampleErrors
from patchica.codec.encoder.quality import FINEST_STEP, nearest_step
from patchica.codec.format.transform.layout import MAX_STEP
from patchica.common.errors import InputError


@dataclass(frozen=True)
class EncodedPage:
    """A page's chunks at one step, and what a reader will get from them."""

    data: bytes
    errors: SampleErrors
    psnr: float
    bpp: float  # with its share of the rest of the file


EncodeAtStep = Callable[[int], EncodedPage]

# How near to its target a page must land: in decibels, and as a share of the size.
_PSNR_WINDOW, _BPP_WINDOW = 0.2, 0.03

# Halving the step gains this many decibels, and this many octaves of size. On the middle 256×256 of
# GB82's photographs, from quality 41 to 75, the medians are 4.1 and 0.89.
_DECIBELS_PER_OCTAVE, _SIZE_PER_OCTAVE = 4.5, 0.9

# The others steer the search, and were set by judgement or on data that is not recorded.
# Trials go on until this many pixels are coded: small images' curves are ragged, but cheap to try.
_SEARCHED_PIXELS = 2_000_000
_FEWEST_TRIALS, _MOST_TRIALS = 14, 200
_LARGEST_EXCESS = 100  # decibels, in place of an exact page's infinite PSNR
_LEAP_GROWTH, _LONGEST_LEAP = 1.6, 4.0  # the latter in octaves
_INTERPOLATED_SHARES = (0.15, 0.85)  # of the bracket, so that each trial shrinks it
_NARROWEST_BRACKET = 1.002  # as a ratio of steps
_WIDEST_JITTER, _JITTER_TIMES_SIDE = 0.3, 20  # octaves; less where more pixels smooth the curve


def meet_psnr(encode: EncodeAtStep, psnr: float, step: int, pixels: int) -> EncodedPage:
    """The page within the window above `psnr`, or else the smallest that reaches it."""
    # The window spans 3% of the size. Where trials are cheap, they go on for its lowest third.
    tolerance = _PSNR_WINDOW / (2 if pixels > _SEARCHED_PIXELS else 6)

    def excess(page: EncodedPage) -> float:
        return min(page.psnr - psnr - tolerance, _LARGEST_EXCESS) / _DECIBELS_PER_OCTAVE

    pages = _search(encode, step, excess, tolerance / _DECIBELS_PER_OCTAVE, pixels)
    good = [page for page in pages if page.psnr >= psnr] or [encode(FINEST_STEP)]
    if good[0].psnr < psnr:
        raise InputError(f"`psnr={psnr:g}` is out of reach: the most is {good[0].psnr:.1f} dB.")
    in_window = [page for page in good if page.psnr <= psnr + _PSNR_WINDOW]
    return min(in_window or good, key=lambda page: len(page.data))


def meet_bpp(encode: EncodeAtStep, bpp: float, step: int, pixels: int) -> EncodedPage:
    """The page within the window under `bpp`, or else the best that fits."""
    tolerance = -math.log2(1 - _BPP_WINDOW) / 2

    def excess(page: EncodedPage) -> float:
        return (math.log2(page.bpp / bpp) + tolerance) / _SIZE_PER_OCTAVE

    pages = _search(encode, step, excess, tolerance / _SIZE_PER_OCTAVE, pixels)
    good = [page for page in pages if page.bpp <= bpp] or [encode(MAX_STEP)]
    if good[0].bpp > bpp:
        raise InputError(
            f"`bpp={bpp:g}` is out of reach: with its header, alpha, metadata and any embedded "
            f"model, the smallest file takes {good[0].bpp:.4g} bits a pixel."
        )
    in_window = [page for page in good if page.bpp >= (1 - _BPP_WINDOW) * bpp]
    return max(in_window or good, key=lambda page: (page.psnr, -page.bpp))


def _search(
    encode: EncodeAtStep,
    step: int,
    excess: Callable[[EncodedPage], float],
    tolerance: float,
    pixels: int,
) -> list[EncodedPage]:
    """Look for a root of `excess` from `step` on, and return all the pages that were tried.

    `excess` is about how many octaves higher a page's step should have been. The search leaps until
    it has the root in a bracket, and then narrows that by false position.
    """
    pages: dict[int, EncodedPage] = {}
    low, high = FINEST_STEP, MAX_STEP
    leap = 1.0
    rng = np.random.default_rng(0)
    for _ in range(int(np.clip(_SEARCHED_PIXELS // pixels, _FEWEST_TRIALS, _MOST_TRIALS))):
        if step not in pages:
            pages[step] = encode(step)
        miss = excess(pages[step])
        is_at_an_end = step == (MAX_STEP if miss > 0 else FINEST_STEP)
        cannot_improve = miss < 0 and pages[step].psnr == math.inf
        if abs(miss) < tolerance or is_at_an_end or cannot_improve:
            break
        if low <= step <= high:
            low, high = (step, high) if miss > 0 else (low, step)
        if low not in pages or high not in pages:
            step = nearest_step(step * 2 ** np.clip(leap * miss, -_LONGEST_LEAP, _LONGEST_LEAP))
            leap *= _LEAP_GROWTH
        elif high > _NARROWEST_BRACKET * low + 1:
            above, below = excess(pages[low]), excess(pages[high])
            share = np.clip(above / (above - below), *_INTERPOLATED_SHARES)
            step = nearest_step(low * (high / low) ** share)
        else:  # The curve jumps over the window here. It may fall into it nearby.
            jitter = min(_WIDEST_JITTER, _JITTER_TIMES_SIDE / pixels**0.5)
            step = nearest_step(low * 2 ** rng.normal(0, jitter))
    return list(pages.values())
