"""Clean crops of photographs, in units of the noise that training will add."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from patchica.common.arrays import Array
from patchica.images.formats.colors import REC_601

CROP = 96

_SIZES = (1, 0.75, 0.5, 0.35)  # A smaller copy has sharper detail, and less noise of its own.
# The share of the crops whose noise lies in each range of grey levels, evenly in its logarithm.
_NOISE_RANGES = {(10, 60): 0.72, (2, 10): 0.14, (60, 250): 0.09, (0.05, 2): 0.05}

# The shares of colour crops that are unlike a photograph with the same noise in each channel:
_UNRELATED_CHANNELS = 0.08  # as stains are
_UNEQUAL_NOISE = 0.2
_SHARED_NOISE = 0.1  # Whitening such noise deepens the colours.


class Examples:
    """Draws crops from 8-bit RGB photographs, which have at least `CROP` pixels a side."""

    def __init__(self, photographs: Sequence[Array], channels: int) -> None:
        self._channels = channels
        copies = (_resized(photograph, size) for photograph in photographs for size in _SIZES)
        self._pictures = [copy for copy in copies if min(copy.shape[:2]) >= CROP]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, CROP, CROP, channels) float32, each of zero mean."""
        cut = self._grey_crop if self._channels == 1 else self._color_crop
        crops = np.stack([cut(rng) / _noise_level(rng) for _ in range(count)])
        return (crops - crops.mean((1, 2), keepdims=True)).astype(np.float32)

    def _crop(self, rng: np.random.Generator) -> Array:
        picture = self._pictures[rng.integers(len(self._pictures))]
        top, left = rng.integers(np.subtract(picture.shape[:2], CROP - 1))
        crop = picture[top : top + CROP, left : left + CROP]
        return np.rot90(crop[:, :: rng.choice([-1, 1])], int(rng.integers(4))).astype(np.float32)

    def _grey_crop(self, rng: np.random.Generator) -> Array:
        return self._crop(rng) @ np.array(REC_601, np.float32)[:, None]

    def _color_crop(self, rng: np.random.Generator) -> Array:
        if rng.random() < _UNRELATED_CHANNELS:
            crop = np.dstack([self._grey_crop(rng) for _ in range(3)])
        else:
            crop = self._crop(rng)[..., rng.permutation(3)]
        if rng.random() < _SHARED_NOISE:
            crop += rng.uniform(0, 3) * (crop - crop.mean(2, keepdims=True))
        if rng.random() < _UNEQUAL_NOISE:
            crop *= rng.lognormal(0, 0.6, 3)
        return crop


def read_photographs(paths: Sequence[Path]) -> list[Array]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths]


def _resized(photograph: Array, size: float) -> Array:
    picture = Image.fromarray(photograph)
    sides = round(size * picture.width), round(size * picture.height)
    return np.asarray(picture.resize(sides, Image.Resampling.LANCZOS))


def _noise_level(rng: np.random.Generator) -> float:
    low, high = rng.choice(list(_NOISE_RANGES), p=list(_NOISE_RANGES.values()))
    return np.exp(rng.uniform(np.log(low), np.log(high)))
