"""Putting denoised values into a channel's own dtype and range, with its flux kept."""

from typing import NamedTuple

import numpy as np

from patchica.common.arrays import Area, Array
from patchica.denoising.noise import Noise

_FLUX_TOLERANCE = 0.05
_PLASTIC = 1.324717957  # Steps of its inverse and inverse square cover a plane most evenly.


class Channel(NamedTuple):
    pixels: Array  # (H, W)
    missing: Array
    noise: Noise
    output: Array  # a copy of the pixels, which is changed


class Store:
    """Takes a channel's tiles. No value leaves the pixels' range, so no count turns negative.

    Where photons are rare, that limit adds flux, and rounding to integers may lose all of it. So
    the flux is counted, and the tiles can be stored a second time in a way that keeps it.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._low, self._high = _range_of(channel)
        self._sums = np.zeros(4)  # above the low end: of the high end, noisy, clean and stored
        self._ground, self._factor = self._low, 1.0
        self.dithers = False

    def put(self, clean: Array, area: Area, is_open: Array) -> None:
        output = self._channel.output[area]
        if self._factor != 1:
            clean = clean.clip(self._low, self._high)
            clean = self._ground + self._factor * (clean - self._ground)
        stored = clean = clean.clip(self._low, self._high)
        if output.dtype.kind != "f":
            rounded = np.floor(clean + _thresholds(area)) if self.dithers else np.rint(clean)
            stored = rounded.clip(self._low, self._high)
        np.copyto(output, stored, where=is_open, casting="unsafe")
        parts = (self._channel.pixels[area], clean, stored)
        above = [np.sum(each[is_open].astype(np.float64) - self._low) for each in parts]
        self._sums += [is_open.sum() * (self._high - self._low), *above]

    def mend_flux(self) -> bool:
        """Whether the flux was off. If so, the tiles are to be put again."""
        full, *sums = self._sums
        is_inverted = sums[0] > full / 2
        noisy, clean, stored = full - np.array(sums) if is_inverted else sums
        if abs(stored - noisy) <= _FLUX_TOLERANCE * noisy or clean <= 0:
            return False
        self._ground, self._factor = self._high if is_inverted else self._low, noisy / clean
        self.dithers = self._channel.output.dtype.kind != "f"
        return True


def _thresholds(area: Area) -> Array:
    """From 0 to 1, and evenly spread in any small part of the picture."""
    rows, columns = np.ogrid[area]
    return (rows / _PLASTIC + columns / _PLASTIC**2) % 1


def _range_of(channel: Channel) -> tuple[float, float]:
    pixels, is_there = channel.pixels, ~channel.missing
    some = pixels.flat[is_there.argmax()]
    low, high = pixels.min(where=is_there, initial=some), pixels.max(where=is_there, initial=some)
    is_rounded_up = float(high) > high.item()  # as 64-bit integers may be, past their dtype
    return float(low), float(np.nextafter(float(high), 0) if is_rounded_up else high)
