"""Stand-ins for missing pixels, which the network needs and the user never sees."""

import numpy as np
from scipy import ndimage

from patchica.common.arrays import Array

PERIOD = 48  # of the stand-ins' noise. Tiles that start at multiples of it agree on them.


def fill_holes(picture: Array, missing: Array, coloring: Array) -> None:
    """With the level of their surroundings and a noise like theirs, so that no edge shows."""
    noise = np.random.default_rng(0).standard_normal((PERIOD, PERIOD, len(coloring))) @ coloring
    for channel in np.flatnonzero(missing.any((0, 1))):
        rows, columns = np.nonzero(missing[..., channel])
        levels = _continued(picture[..., channel], ~missing[..., channel])[rows, columns]
        picture[rows, columns, channel] = levels + noise[rows % PERIOD, columns % PERIOD, channel]


def _continued(values: Array, known: Array) -> Array:
    """Each unknown value is the mean of its known neighbours, at the finest scale that has any."""
    values = np.where(known, values, 0)
    if known.all() or not known.any():
        return values
    around = np.ones((3, 3))
    counts = ndimage.correlate(known.astype(np.float32), around)
    means = ndimage.correlate(values, around) / np.maximum(counts, 1)
    coarse = _continued(means[::2, ::2], counts[::2, ::2] > 0).repeat(2, 0).repeat(2, 1)
    farther = coarse[: len(values), : values.shape[1]]
    return np.where(known, values, np.where(counts > 0, means, farther))
