"""The same part of an image, as each codec gives it back at one size of file."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from patchica.codec.encoder.compression import compress
from patchica.codec.format.decoder import decompress
from patchica.codec.format.model import Model
from patchica.common.arrays import Area, Array
from patchica.images.preparing import to_picture
from patchica.jobs.coding.comparison.lossy_rivals import RIVALS, psnr
from patchica.jobs.coding.comparison.summary import OURS

_QUALITY = 32  # low enough for the faults to show
_SIDE = 128


@dataclass(frozen=True)
class Crop:
    """Of a decoded file, or of the original, with the whole file's size and PSNR."""

    name: str
    size: int
    psnr: float
    pixels: Array


def crops_at_equal_size(name: str, pixels: Array, model: Model) -> list[Crop]:
    """Of the original, of our file, and of the rivals' next larger ones."""
    area = _most_detailed(pixels)

    def crop(codec: str, data: bytes, decoded: Array) -> Crop:
        return Crop(codec, len(data), psnr(pixels, decoded), decoded[area].copy())

    ours = compress(pixels, quality=_QUALITY, model=model)
    crops = [
        Crop(name, pixels.size, np.inf, pixels[area].copy()),
        crop(OURS, ours, decompress(ours, model=model)),
    ]
    for codec, rival in RIVALS.items():
        theirs = rival.encode_to_size(pixels, len(ours))
        crops.append(crop(codec, theirs, rival.decode(theirs, pixels.ndim == 3)))
    return crops


def _most_detailed(pixels: Array) -> Area:
    edges = np.abs(np.gradient(to_picture(pixels))).sum(0)
    detail = uniform_filter(edges, _SIDE, mode="constant")
    center = np.unravel_index(detail.argmax(), detail.shape)
    top, left = (max(0, int(place) - _SIDE // 2) for place in center)
    return slice(top, top + _SIDE), slice(left, left + _SIDE)
