"""How far decoded samples are from the originals."""

import math
from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array

_SAMPLES_AT_ONCE = 1 << 20  # so that their float64 copies take little memory


@dataclass(frozen=True)
class SampleErrors:
    """In the image's own units."""

    largest: int = 0
    squares: float = 0.0  # their sum
    count: int = 0  # of samples

    @classmethod
    def between(cls, original: Array, decoded: Array) -> "SampleErrors":
        errors = cls()
        step = max(1, _SAMPLES_AT_ONCE // original[0].size)
        for start in range(0, len(original), step):
            rows = slice(start, start + step)
            sizes = np.abs(np.subtract(original[rows], decoded[rows], dtype=np.float64))
            errors += cls(int(sizes.max()), float(np.square(sizes).sum()), sizes.size)
        return errors

    def __add__(self, other: "SampleErrors") -> "SampleErrors":
        largest = max(self.largest, other.largest)
        return SampleErrors(largest, self.squares + other.squares, self.count + other.count)

    @property
    def rms(self) -> float:
        return math.sqrt(self.squares / self.count)

    def psnr(self, peak: int) -> float:
        return 20 * math.log10(peak / self.rms) if self.squares else math.inf
