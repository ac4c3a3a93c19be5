"""The parameters of a Gabor's shape, and the limits within which they are fitted."""

import numpy as np

from patchica.common.arrays import Array

_MIN_SIGMA = 0.5  # A narrower envelope falls between the pixels.
_MAX_SIGMA_IN_SIDES = 2  # A broader one is level across the patch.
_MIN_FREQUENCY = 0.01  # of Nyquist's. At zero, the sine would vanish and leave the phase open.

# The parameters that a fit searches over, which make a "shape". The frequency is a share of
# Nyquist's in the shape's direction, so that its bound does not depend on the orientation.
SHAPE_PARAMETERS = 6
X, Y, ORIENTATION, FREQUENCY, LOG_WIDTH, LOG_LENGTH = range(SHAPE_PARAMETERS)


def shape_bounds(grid: tuple[int, int]) -> tuple[Array, Array]:
    """The lowest and the highest shape. The centre may lie anywhere on the grid's pixels."""
    height, width = grid
    narrow, broad = np.log(_MIN_SIGMA), np.log(_MAX_SIGMA_IN_SIDES * max(grid))
    return (
        np.array([-0.5, -0.5, -np.inf, _MIN_FREQUENCY, narrow, narrow]),
        np.array([width - 0.5, height - 0.5, np.inf, 1.0, broad, broad]),
    )
