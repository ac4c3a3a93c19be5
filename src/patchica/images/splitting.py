"""Training and held-out patches that have no pixel in common."""

import numpy as np

from patchica.common.arrays import Array, has_detail
from patchica.images.sampling import Sample

_MIN_SHARE = 0.25  # of the patches with detail, on either side. No data is recorded behind it.


def split_sample(sample: Sample, size: int, rng: np.random.Generator) -> tuple[Array, Array, str]:
    """Masks of the training and held-out patches, and what was split: "images" or "regions".

    Half the images are held out. Where that leaves a side little detail, as with a single image,
    each image is cut in two across its longer side.
    """
    image, *corners = sample.origins.T
    detailed = has_detail(sample.patches)
    usable = rng.permutation(np.unique(image[detailed]))
    held_out = np.isin(image, usable[1::2])
    if _MIN_SHARE <= held_out[detailed].mean() <= 1 - _MIN_SHARE:
        return ~held_out, held_out, "images"

    training = np.zeros_like(held_out)
    for index in usable:
        own = image == index
        place = max(corners, key=lambda corner: np.ptp(corner[own & detailed]))
        cut = int(np.median(place[own & detailed])) + size // 2
        training[own] = place[own] + size <= cut
        held_out[own] = place[own] >= cut
    return training, held_out, "regions"
