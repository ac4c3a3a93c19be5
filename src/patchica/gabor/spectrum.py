"""Bandwidths, measured as for a cell: from the responses to gratings around the best one.

A frequency is a complex number here, fx + i·fy in cycles per pixel. The formula that gives a
Gabor's bandwidth from its envelope ignores the spectrum's mirrored lobe, the pixel grid and the
patch's edge, and can be octaves off.
"""

from collections.abc import Callable

import numpy as np

from patchica.common.arrays import Array
from patchica.gabor.function import nyquist

FrequencyPath = Callable[[Array], Array]
"""A path from each pattern's peak. It maps shares of its length (k, m) to frequencies (k, m)."""

# A spectrum has no detail finer than 1 / side, and this many samples fall on such a stretch.
_OVERSAMPLING = 4
_REFINEMENTS = 10  # Each halves the error of a peak or an edge.

_NYQUIST = 0.5  # cycles per pixel, along either axis

# A lower edge this far under the upper one is frequency 0 for any purpose: a percent more or less
# of response there would move it by octaves.
_MAX_OCTAVES = 5


def bandwidths(patterns: Array) -> tuple[Array, Array]:
    """Full widths at half amplitude of patterns (k, h, w), through their spectra's peaks.

    Returns
    -------
    frequency : in octaves, along the ray from frequency 0
    orientation : in radians, along the circle about it

    Either is NaN unless the amplitude falls to half on both sides, within the Nyquist limit.
    """
    patterns = patterns / np.abs(patterns).max((1, 2), keepdims=True)
    peak = _peak(patterns)
    direction = np.exp(1j * np.angle(peak))
    limit = nyquist(np.angle(peak)) * direction

    def edge(path: FrequencyPath) -> Array:
        return path(_half_amplitude(patterns, path))[:, 0]

    low = np.abs(edge(lambda share: peak * (1 - share)))
    high = np.abs(edge(lambda share: peak + share * (limit - peak)))
    octaves = np.log2(high / np.where(high < low * 2**_MAX_OCTAVES, low, np.nan))
    one_side = _half_amplitude(patterns, _half_circle(peak, sense=1))[:, 0] * np.pi
    other_side = _half_amplitude(patterns, _half_circle(peak, sense=-1))[:, 0] * np.pi
    return octaves, one_side + other_side


def _half_circle(start: Array, sense: int) -> FrequencyPath:
    return lambda share: start * np.exp(1j * np.pi * sense * share)


def _peak(patterns: Array) -> Array:
    """(k, 1): the best frequency of a zero-padded FFT, refined on ever finer grids."""
    size = _OVERSAMPLING * max(patterns.shape[1:])
    spectra = np.abs(np.fft.rfft2(patterns, (size, size)))
    frequencies = np.fft.rfftfreq(size) + 1j * np.fft.fftfreq(size)[:, None]
    peak = frequencies.ravel()[spectra.reshape(len(patterns), -1).argmax(1), None]
    steps = np.array([0, -1, 1])
    for refinement in range(_REFINEMENTS):
        near = peak + (steps + 1j * steps[:, None]).ravel() / (size * 2 ** (refinement + 1))
        peak = np.take_along_axis(near, _amplitude(patterns, near).argmax(1, keepdims=True), 1)
    # The spectrum repeats past the Nyquist limit, where a step may have led.
    return peak - np.round(peak)


def _half_amplitude(patterns: Array, path: FrequencyPath) -> Array:
    """(k, 1): the share of the path at which the amplitude first falls to half, or NaN."""
    # No path is longer than about two cycles per pixel.
    shares, step = np.linspace(0, 1, 2 * _OVERSAMPLING * max(patterns.shape[1:]), retstep=True)
    frequencies = path(shares[None])
    amplitudes = _amplitude(patterns, frequencies)
    half = amplitudes[:, :1] / 2
    below = amplitudes < half
    first = below.argmax(1, keepdims=True)

    # Bisect between the last sample above half and the first beneath it.
    found = shares[first] - step / 2
    for refinement in range(_REFINEMENTS):
        too_far = _amplitude(patterns, path(found)) < half
        found += np.where(too_far, -step, step) / 2 ** (refinement + 2)

    aliased = (_is_aliased(frequencies) & (shares < found)).any(1, keepdims=True)
    exists = below.any(1, keepdims=True) & ~aliased & ~_is_aliased(path(found))
    return np.where(exists, found, np.nan)


def _is_aliased(frequencies: Array) -> Array:
    return np.maximum(np.abs(frequencies.real), np.abs(frequencies.imag)) > _NYQUIST


def _amplitude(patterns: Array, frequencies: Array) -> Array:
    """Each pattern's Fourier transform at frequencies (k, m) of its own, in magnitude."""
    down = _waves(frequencies.imag, patterns.shape[1])
    across = _waves(frequencies.real, patterns.shape[2])
    return np.abs(np.einsum("kmw,kmw->km", down @ patterns, across))


def _waves(frequencies: Array, pixels: int) -> Array:
    """(k, m, pixels), as a running product, which is far quicker than an exponential for each."""
    turns = np.exp(-2j * np.pi * frequencies)[..., None]
    return np.cumprod(np.broadcast_to(turns, (*frequencies.shape, pixels)), axis=2)
