"""Where Gabor fits begin. A single fixed start misses about a third of noiseless Gabors."""

import numpy as np

from patchica.common.arrays import Array
from patchica.gabor.function import nyquist

# Multiples of the first guesses: (frequency, width, length, quarter turns). Under a narrow
# envelope the spectrum peaks above the true frequency, and may peak along the wrong axis.
_VARIANTS = np.array(
    [
        (1.0, 1.0, 1.0, 0),
        (1.0, 0.5, 0.5, 0),
        (1.0, 1.6, 1.6, 0),
        (0.5, 0.8, 1.0, 0),
        (0.5, 1.0, 1.0, 1),
    ]
)
_PADDING = 4


def starting_points(filters: Array) -> Array:
    """Guesses from each filter's spectral peak and the centre and spread of its energy.

    Takes zero-mean filters (k, h, w). Returns (k, starts, 6): x, y, orientation, frequency as a
    share of Nyquist's, log width and log length.
    """
    k, height, width = filters.shape
    power = np.abs(np.fft.rfft2(filters, (_PADDING * height, _PADDING * width)))
    row, column = np.unravel_index(power.reshape(k, -1).argmax(1), power.shape[1:])
    fy, fx = np.fft.fftfreq(_PADDING * height)[row], np.fft.rfftfreq(_PADDING * width)[column]
    orientation, frequency = np.arctan2(fy, fx), np.hypot(fy, fx)
    frequency = np.minimum(frequency / nyquist(orientation), 0.9)  # Nyquist itself is a saddle.

    # The median is the level far from the feature. Fourth powers keep noise out of the moments.
    flat = filters.reshape(k, -1)
    weights = (flat - np.median(flat, axis=1, keepdims=True)) ** 4
    weights /= weights.sum(1, keepdims=True)
    rows, columns = np.indices((height, width)).reshape(2, -1)
    x, y = (weights * columns).sum(1), (weights * rows).sum(1)

    starts = []
    for frequency_scale, width_scale, length_scale, turns in _VARIANTS:
        angle = orientation + turns * np.pi / 2
        offset = ((columns - x[:, None]) + 1j * (rows - y[:, None])) * np.exp(-1j * angle)[:, None]
        # A Gaussian's fourth power has half its spread.
        across = 2 * np.sqrt((weights * offset.real**2).sum(1) + 0.05) * width_scale
        along = 2 * np.sqrt((weights * offset.imag**2).sum(1) + 0.05) * length_scale
        starts.append([x, y, angle, frequency * frequency_scale, np.log(across), np.log(along)])
    return np.transpose(starts, (2, 0, 1))
