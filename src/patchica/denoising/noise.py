"""The noise of one channel, and the change of units that gives it a deviation of 1."""

from dataclasses import dataclass, field

import numpy as np

from patchica.common.arrays import Array

_UNLIKE = 1.5  # a ratio of two deviations
_ANSCOMBE_SHIFT = 3 / 8
_ROOT_AT_ZERO = np.sqrt(4 * _ANSCOMBE_SHIFT)
_SLOPE_AT_ZERO = 2 / _ROOT_AT_ZERO


@dataclass(frozen=True)
class GaussianNoise:
    """The same deviation at every brightness."""

    sigma: float
    # Signs that measured noise is of another kind. These two are only reported.
    coarse: float = field(default=np.nan, compare=False)  # the deviation at low frequencies
    strongest: float = field(default=np.nan, compare=False)  # that where the picture is noisiest

    @property
    def is_white(self) -> bool:
        return self.sigma / _UNLIKE < self.coarse < _UNLIKE * self.sigma

    @property
    def seems_of_photons(self) -> bool:
        """Texture may grow with the brightness too, but it is not white."""
        return self.is_white and self.strongest > _UNLIKE * self.sigma

    def stabilized(self, values: Array) -> Array:
        return values / self.sigma

    def restored(self, means: Array) -> Array:
        return means * self.sigma

    def may_be_flat(self, values: Array) -> Array:
        """Whether an area could have just this value, in spite of the noise."""
        return np.zeros(values.shape, bool)


@dataclass(frozen=True)
class PhotonNoise:
    """A variance of gain · (value − offset).

    Read noise acts as further photons, so it lowers the offset by its variance over the gain. The
    gain is negative in an inverted image.
    """

    gain: float
    offset: float
    sigma: float  # the deviation at the median brightness

    def stabilized(self, values: Array) -> Array:
        """Anscombe's transform. Below the offset it goes on straight, so that it loses nothing."""
        photons = self._photons(values)
        roots = 2 * np.sqrt(np.maximum(photons, 0) + _ANSCOMBE_SHIFT)
        return roots + _SLOPE_AT_ZERO * np.minimum(photons, 0)

    def restored(self, means: Array) -> Array:
        """Mäkitalo and Foi's closed form for the unbiased inverse. The plain one loses flux."""
        roots = np.maximum(means, _ROOT_AT_ZERO)
        bias = (_ROOT_AT_ZERO * (2 + 5 / roots**2) - 11 / roots) / (8 * roots)
        photons = roots**2 / 4 - 1 / 8 + bias + (means - roots) / _SLOPE_AT_ZERO
        return self.offset + self.gain * photons

    def may_be_flat(self, values: Array) -> Array:
        """Where photons are rare, an area may have caught none."""
        return np.abs(self._photons(values)) < 1

    def _photons(self, values: Array) -> Array:
        return (values - self.offset) / self.gain


Noise = GaussianNoise | PhotonNoise
