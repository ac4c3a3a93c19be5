"""The values that an image really uses: not its padding, no-data borders or hot pixels.

Lossy coding scales its steps to their range, which a few far-off samples would otherwise set.
"""

from typing import Any

import numpy as np

from patchica.common.arrays import Array

# Nobody recorded the data that these were set on.
_SURVEYED_PIXELS = 1 << 18
_ENOUGH_SAMPLES = 64  # to judge the range by
_RANGE_QUANTILES = (0.001, 0.999)
_MARGIN = 0.1  # of the range: so far beyond it, values still belong to the picture
_OUTLIER_SHARE = 0.1  # of the samples: so many may lie far off at either end, and not count
_GAP_QUANTILES = np.linspace(0.02, 0.98, 97)  # A gap in the values is sought between these.
_WIDE_GAP = 2  # times the range of all else
_SPIKE_HEIGHT = 2  # times the range in use


def surveyed(pixels: Array) -> Array:
    """Evenly spaced rows, enough for statistics."""
    return pixels[:: _row_step(pixels)]


def span(pixels: Array) -> float:
    """The range of the values in use, of (H, W, channels) pixels."""
    values = _values_in_use(pixels).compressed()
    low, high = np.quantile(values, _RANGE_QUANTILES)
    # Of a nearly flat image, the first of ever wider ranges that is not 0.
    return float(high - low or np.ptp(values) or np.ptp(pixels) or 1)


def spread(pixels: Array) -> float:
    """The RMS error that a flat picture would leave among the values in use."""
    variance = _values_in_use(pixels).var((0, 1)).mean() or pixels.var((0, 1)).mean()
    return float(np.sqrt(variance))


def spikes(pixels: Array) -> Array:
    """Hot and dead pixels: those that are much further from their neighbours than the range."""
    height = _SPIKE_HEIGHT * span(pixels)
    if np.ptp(pixels) <= height:
        return np.zeros(pixels.shape, bool)
    padded = np.pad(pixels, ((1, 1), (0, 0), (0, 0)), "edge")
    medians = _median_of_nine(padded[:-2], pixels, padded[2:])
    return np.maximum(pixels, medians) - np.minimum(pixels, medians) > height


def _values_in_use(pixels: Array) -> np.ma.MaskedArray[Any, Any]:
    """The surveyed samples, with those out of use masked.

    A wide gap between two groups of values, as between a picture and a dark border, is closed.
    """
    values = np.ma.masked_array(surveyed(pixels).astype(np.int32), ~_in_use(pixels))
    quantiles = np.quantile(values.compressed(), _GAP_QUANTILES, method="nearest")
    widest = np.diff(quantiles).argmax()
    start, end = quantiles[widest : widest + 2]
    rest = np.ptp(quantiles) - (end - start)
    if 0 < rest < (end - start) / _WIDE_GAP:
        values -= np.clip(values.data - start, 0, end - start)
    return values


def _row_step(pixels: Array) -> int:
    return 1 + pixels.shape[0] * pixels.shape[1] // _SURVEYED_PIXELS


def _in_use(pixels: Array) -> Array:
    """Which surveyed samples lie within the picture's own range.

    That range is found after a median filter, which removes hot pixels, and without filler:
    values that occur mostly in runs, as padding does.
    """
    rows = np.arange(0, len(pixels), _row_step(pixels))
    above, here, below = (pixels[np.clip(rows + down, 0, len(pixels) - 1)] for down in (-1, 0, 1))
    left, right = np.roll(here, 1, axis=1), np.roll(here, -1, axis=1)
    in_run = ((left == here) & (right == here)) | ((above == here) & (below == here))
    counts = np.bincount(here.ravel())
    is_filler = 2 * np.bincount(here[in_run], minlength=len(counts)) > counts

    smooth = _median_of_nine(above, here, below)
    varying = smooth[~is_filler[here] & ~np.isin(smooth, np.flatnonzero(is_filler))]
    if len(varying) >= _ENOUGH_SAMPLES:
        low, high = np.quantile(_without_outliers(varying), _RANGE_QUANTILES)
        margin = _MARGIN * (high - low) + 1
        inside = (low - margin <= here) & (here <= high + margin)
        if inside.any():
            return inside
    return np.ones(here.shape, bool)


def _without_outliers(values: Array) -> Array:
    """Drop the values at either end that lie beyond a gap wider than the range of the bulk."""
    low, high = np.quantile(values, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest")
    levels = np.flatnonzero(np.bincount(values))
    gaps = np.diff(levels) > max(high - low, 1)
    starts, ends = levels[np.append(True, gaps)], levels[np.append(gaps, True)]
    first, last = starts[starts <= low][-1], ends[ends >= high][0]
    return values[(first <= values) & (values <= last)]


def _median_of_nine(above: Array, here: Array, below: Array) -> Array:
    """The median of each 3×3 neighbourhood, from the rows and those above and below them.

    Sort each column of three. The median of all nine is then that of the largest minimum, the
    median of the medians, and the least maximum.
    """

    def with_neighbors(rows: Array) -> tuple[Array, Array, Array]:
        return np.roll(rows, 1, axis=1), rows, np.roll(rows, -1, axis=1)

    column = [above, here, below]
    minima = with_neighbors(np.minimum.reduce(column))
    medians = with_neighbors(_median(*column))
    maxima = with_neighbors(np.maximum.reduce(column))
    return _median(np.maximum.reduce(minima), _median(*medians), np.minimum.reduce(maxima))


def _median(a: Array, b: Array, c: Array) -> Array:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
