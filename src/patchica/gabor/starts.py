"""Where Gabor fits begin. A single fixed start misses about a third of noiseless Gabors."""

from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Array
from patchica.gabor.function import nyquist


class _Variant(NamedTuple):
    """Factors on the first guess, and its turn."""

    frequency: float = 1.0
    width: float = 1.0
    length: float = 1.0
    turn: float = 0.0


# The data behind these values is not on record. Tests on random noiseless Gabors check them.
# Under a narrow envelope the spectrum peaks above the true frequency, and may peak along the wrong
# axis.
_VARIANTS = (
    _Variant(),
    _Variant(width=0.5, length=0.5),
    _Variant(width=1.6, length=1.6),
    _Variant(frequency=0.5, width=0.8),
    _Variant(frequency=0.5, turn=np.pi / 2),
)
_PADDING = 4  # the factor by which the FFT samples the spectrum more finely
_MAX_FREQUENCY = 0.9  # of Nyquist's, which is itself a saddle point of the fit
_MIN_VARIANCE = 0.05  # in pixels², so that even a single pixel has a width


def starting_points(filters: Array) -> Array:
    """Guesses from each filter's spectral peak and the centre and spread of its energy.

    Takes zero-mean filters (k, h, w). Returns shapes (k, starts, 6), as `bounds` defines them.
    """
    k, height, width = filters.shape
    power = np.abs(np.fft.rfft2(filters, (_PADDING * height, _PADDING * width)))
    row, column = np.unravel_index(power.reshape(k, -1).argmax(1), power.shape[1:])
    fy, fx = np.fft.fftfreq(_PADDING * height)[row], np.fft.rfftfreq(_PADDING * width)[column]
    orientation, frequency = np.arctan2(fy, fx), np.hypot(fy, fx)
    frequency = np.minimum(frequency / nyquist(orientation), _MAX_FREQUENCY)

    # The median is the level far from the feature. Fourth powers keep noise out of the moments.
    flat = filters.reshape(k, -1)
    weights = (flat - np.median(flat, axis=1, keepdims=True)) ** 4
    weights /= weights.sum(1, keepdims=True)
    rows, columns = np.indices((height, width)).reshape(2, -1)
    x, y = (weights * columns).sum(1), (weights * rows).sum(1)

    starts = []
    for variant in _VARIANTS:
        angle = orientation + variant.turn
        # Each pixel's place from the centre: real across the stripes, and imaginary along them.
        offset = ((columns - x[:, None]) + 1j * (rows - y[:, None])) * np.exp(-1j * angle)[:, None]
        # A Gaussian's fourth power has half its spread.
        across = 2 * np.sqrt((weights * offset.real**2).sum(1) + _MIN_VARIANCE) * variant.width
        along = 2 * np.sqrt((weights * offset.imag**2).sum(1) + _MIN_VARIANCE) * variant.length
        starts.append([x, y, angle, frequency * variant.frequency, np.log(across), np.log(along)])
    return np.transpose(starts, (2, 0, 1))
