"""The values that an image really uses: not its padding, no-data borders or hot pixels."""

from typing import Any

import numpy as np

from patchica.common.arrays import Array

_SURVEYED_PIXELS = 1 << 18
_TAILS = (0.001, 0.999)
_MARGIN = 0.1  # of the range: so far beyond it, values still belong to the picture
_ISLAND = 0.1  # the share of the samples that may lie far off, and not count
_GAP_PLACES = np.linspace(0.02, 0.98, 97)
_GAP, _SPIKE = 2, 2  # times the range of all else
_ENOUGH = 64  # samples, to judge the range by


def surveyed(pixels: Array) -> Array:
    """Evenly spaced rows, enough for statistics."""
    return pixels[:: _row_step(pixels)]


def span(pixels: Array) -> float:
    """The range of the values in use, of (H, W, channels) pixels."""
    values = _values_in_use(pixels).compressed()
    low, high = np.quantile(values, _TAILS)
    return float(high - low or np.ptp(values) or np.ptp(pixels) or 1)


def spread(pixels: Array) -> float:
    """The RMS error that a flat picture would leave among the values in use."""
    variance = _values_in_use(pixels).var((0, 1)).mean() or pixels.var((0, 1)).mean()
    return float(np.sqrt(variance))


def spikes(pixels: Array) -> Array:
    """Hot and dead pixels: those that are much further from their neighbours than the range."""
    height = _SPIKE * span(pixels)
    if np.ptp(pixels) <= height:
        return np.zeros(pixels.shape, bool)
    padded = np.pad(pixels, ((1, 1), (0, 0), (0, 0)), "edge")
    medians = _median_of_nine(padded[:-2], pixels, padded[2:])
    return np.maximum(pixels, medians) - np.minimum(pixels, medians) > height


def _values_in_use(pixels: Array) -> np.ma.MaskedArray[Any, Any]:
    """With a wide gap between two kinds of them closed, as between a picture and a dark border."""
    values = np.ma.masked_array(surveyed(pixels).astype(np.int32), ~_in_use(pixels))
    steps = np.quantile(values.compressed(), _GAP_PLACES, method="nearest")
    widest = np.diff(steps).argmax()
    start, end = steps[widest : widest + 2]
    rest = np.ptp(steps) - (end - start)
    if 0 < rest < (end - start) / _GAP:
        values -= np.clip(values.data - start, 0, end - start)
    return values


def _row_step(pixels: Array) -> int:
    return 1 + pixels.shape[0] * pixels.shape[1] // _SURVEYED_PIXELS


def _in_use(pixels: Array) -> Array:
    """Which surveyed samples lie in the range of those that vary, and that a median keeps."""
    rows = np.arange(0, len(pixels), _row_step(pixels))
    above, here, below = (pixels[np.clip(rows + down, 0, len(pixels) - 1)] for down in (-1, 0, 1))
    left, right = np.roll(here, 1, axis=1), np.roll(here, -1, axis=1)
    in_run = ((left == here) & (right == here)) | ((above == here) & (below == here))
    counts = np.bincount(here.ravel())
    is_filler = 2 * np.bincount(here[in_run], minlength=len(counts)) > counts

    smooth = _median_of_nine(above, here, below)
    varying = smooth[~is_filler[here] & ~np.isin(smooth, np.flatnonzero(is_filler))]
    if len(varying) >= _ENOUGH:
        low, high = np.quantile(_without_islands(varying), _TAILS)
        margin = _MARGIN * (high - low) + 1
        if (inside := (low - margin <= here) & (here <= high + margin)).any():
            return inside
    return np.ones(here.shape, bool)


def _without_islands(values: Array) -> Array:
    """Less those at either end that a gap wider than the middle's whole range cuts off."""
    low, high = np.quantile(values, [_ISLAND, 1 - _ISLAND], method="nearest")
    levels = np.flatnonzero(np.bincount(values))
    gaps = np.diff(levels) > max(high - low, 1)
    starts, ends = levels[np.append(True, gaps)], levels[np.append(gaps, True)]
    return values[(starts[starts <= low][-1] <= values) & (values <= ends[ends >= high][0])]


def _median_of_nine(a: Array, b: Array, c: Array) -> Array:
    """Over 3×3 places: that of the columns' largest least, middle median and least largest."""

    def across(rows: Array) -> tuple[Array, Array, Array]:
        return np.roll(rows, 1, axis=1), rows, np.roll(rows, -1, axis=1)

    least, largest = np.minimum.reduce([a, b, c]), np.maximum.reduce([a, b, c])
    middle = _median(*across(_median(a, b, c)))
    return _median(np.maximum.reduce(across(least)), middle, np.minimum.reduce(across(largest)))


def _median(a: Array, b: Array, c: Array) -> Array:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
