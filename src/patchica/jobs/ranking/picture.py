"""The part of an image that a report shows reconstructions of."""

from dataclasses import dataclass

import numpy as np

from patchica.common.arrays import Array, has_detail
from patchica.common.settings import Sampling
from patchica.images.cutting import prepared_picture
from patchica.images.sampling import Sample
from patchica.images.sources import ImageSource

_LARGEST_SIDE = 192  # Seven of them fit across a page.


@dataclass(frozen=True)
class ExamplePicture:
    pixels: Array  # Its sides are multiples of the patch size.
    patch_size: int


def example_picture(
    sources: list[ImageSource], sample: Sample, settings: Sampling
) -> ExamplePicture:
    """The middle of the first image that has detail. Masked pixels take the mean."""
    first = sources[sample.origins[has_detail(sample.patches), 0].min()]
    pixels, size = prepared_picture(first, first.pixels(), settings), settings.patch_size
    height, width = (min(side, _LARGEST_SIDE) // size * size for side in pixels.shape[:2])
    top, left = (len(pixels) - height) // 2, (pixels.shape[1] - width) // 2
    middle = pixels[top : top + height, left : left + width]
    return ExamplePicture(np.nan_to_num(middle, nan=float(np.nanmean(pixels))), size)
