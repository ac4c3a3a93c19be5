"""A basis at every place of a picture: its responses, and the picture that they rebuild.

Both work on strips of rows. A strip's patches are overlapping views of one array that holds each
row once for each column of a patch, so they take a patch's height less memory than a matrix would.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from patchica.common.arrays import Array
from patchica.common.layouts import Shape
from patchica.common.threads import map_in_order, run_all
from patchica.images.cutting import free_corners

_STRIP_VALUES = 1 << 21  # in a strip's patches. Half or twice as many take the same time.


class LinearCode(NamedTuple):
    """Responses are (patch − mean) · filters, and a patch is mean + responses · features."""

    filters: Array  # (k, n)
    features: Array  # (k, n)
    mean: Array  # (n,)


class _Windows:
    """A picture's patches, less one level and times one gain, so that float32 keeps its digits."""

    def __init__(self, picture: Array, shape: Shape, filters: Array) -> None:
        self.picture = np.atleast_3d(picture)
        self.height, self.width = shape[:2]
        self.rows = len(picture) - self.height + 1
        self.columns = picture.shape[1] - self.width + 1
        self.size = math.prod(shape)
        ends = (end.reduce(picture, None) for end in (np.fmin, np.fmax))
        self.level = float(np.nan_to_num(sum(map(float, ends)) / 2))
        self.gain = float(np.abs(filters).max(initial=0)) or 1.0

    @property
    def strips(self) -> list[slice]:
        step = max(1, _STRIP_VALUES // (self.size * self.columns))
        return [slice(top, min(top + step, self.rows)) for top in range(0, self.rows, step)]

    def patches(self, strip: slice) -> Array:
        """(rows, n, columns): the patches whose top-left corners lie in these rows."""
        pixels = self.picture[strip.start : strip.stop + self.height - 1]
        pixels = (np.subtract(pixels, self.level, dtype=np.float64) * self.gain).astype(np.float32)
        shifted = sliding_window_view(pixels, self.columns, axis=1)  # (rows, w, c, columns)
        lines = np.ascontiguousarray(shifted).reshape(-1, self.columns)
        stacked = sliding_window_view(lines, self.size, axis=0)[:: self.size // self.height]
        return stacked.swapaxes(1, 2)


def response_maps(picture: Array, shape: Shape, code: LinearCode) -> Array:
    """(k, H − h + 1, W − w + 1) in float32, and NaN where the patch has a masked pixel."""
    windows = _Windows(picture, shape, code.filters)
    filters = (code.filters / windows.gain).astype(np.float32)
    offsets = (code.filters @ (windows.level - code.mean)).astype(np.float32)[:, None]
    has_offsets = code.mean.any()  # Without a mean, the filters sum to zero.
    maps = np.empty((len(filters), windows.rows, windows.columns), np.float32)

    def respond(strip: slice) -> None:
        own = maps[:, strip].swapaxes(0, 1)
        np.matmul(filters, windows.patches(strip), out=own)
        if has_offsets:
            own += offsets

    run_all(respond, windows.strips)
    return maps


def rebuilt_picture(picture: Array, shape: Shape, code: LinearCode) -> Array:
    """Each pixel's mean over the rebuilt patches that hold it, and NaN where there is none."""
    windows = _Windows(picture, shape, code.filters)
    filters = (code.filters / windows.gain).astype(np.float32)
    features = (code.features.T * windows.gain).astype(np.float32)
    shift = code.mean - windows.level
    constant = (shift - (code.filters @ shift) @ code.features) * windows.gain
    is_free = free_corners(picture, shape)

    def rebuild(strip: slice) -> Array:
        patches = features @ (filters @ windows.patches(strip))
        patches += constant[:, None].astype(np.float32)
        if not is_free[strip].all():
            patches = np.where(is_free[strip, None], patches, 0)
        return _overlapped(patches.reshape(len(patches), *shape[:2], -1, windows.columns))

    total = np.zeros(windows.picture.shape)
    for strip, sums in zip(windows.strips, map_in_order(rebuild, windows.strips), strict=True):
        total[strip.start : strip.start + len(sums)] += sums
    counts = _covering_counts(is_free, shape)
    total /= np.where(counts > 0, counts * windows.gain, np.nan)[..., None]
    return (total + windows.level).astype(np.float32).reshape(picture.shape)


def _overlapped(patches: Array) -> Array:
    """The sum of patches (rows, h, w, c, columns), each at its place."""
    rows, height, width, channels, columns = patches.shape
    lines = np.zeros((rows + height - 1, width, channels, columns), np.float32)
    for down in range(height):
        lines[down : down + rows] += patches[:, down]
    pixels = np.zeros((len(lines), channels, columns + width - 1), np.float32)
    for across in range(width):
        pixels[..., across : across + columns] += lines[:, across]
    return pixels.swapaxes(1, 2)


def _covering_counts(is_free: Array, shape: Shape) -> Array:
    """How many free patches hold each pixel."""
    counts = np.pad(is_free, [(side - 1, side - 1) for side in shape[:2]])
    for axis in (0, 1):
        counts = sliding_window_view(counts, shape[axis], axis=axis).sum(-1, np.int16)
    return counts
