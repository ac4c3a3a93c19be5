"""The limits within which a Gabor is fitted."""

import numpy as np

from patchica.common.arrays import Array

_MIN_SIGMA = 0.5  # A narrower envelope falls between the pixels.
_MAX_SIGMA_IN_SIDES = 2  # A broader one is level across the patch.
_MIN_FREQUENCY = 0.01  # of Nyquist's


def shape_bounds(grid: tuple[int, int]) -> tuple[Array, Array]:
    """Of x, y, orientation, frequency as a share of Nyquist's, log width and log length."""
    height, width = grid
    narrow, broad = np.log(_MIN_SIGMA), np.log(_MAX_SIGMA_IN_SIDES * max(grid))
    return (
        np.array([-0.5, -0.5, -np.inf, _MIN_FREQUENCY, narrow, narrow]),
        np.array([width - 0.5, height - 0.5, np.inf, 1.0, broad, broad]),
    )
