"""Between pixels and the planes that are coded: centred, and for RGB on the image's own axes."""

import numpy as np

from patchica.codec.encoder.survey import surveyed
from patchica.codec.format.transform.colors import Colors
from patchica.codec.format.transform.layout import BASIS_BITS, SAMPLE_BITS
from patchica.common.arrays import Array

# The usual opponent axes: brightness, red against blue, and magenta against green. A faint share of
# them, in this order, settles the axes that an image leaves open, as a grey one does.
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_OPPONENT_SHARE, _OPPONENT_VARIANCES = 1e-6, (3, 2, 1)


def colors_of(pixels: Array) -> Colors:
    """The principal axes of the differences between neighbours, for (H, W, 1 or 3) pixels."""
    rows = surveyed(pixels).astype(np.float64)
    axes = np.eye(1)
    if pixels.shape[2] == 3:
        changes = np.diff(rows.reshape(-1, 3), axis=0)
        scatter = changes.T @ changes
        faint = _OPPONENT_SHARE * (1 + np.trace(scatter))
        scatter += (faint * _OPPONENT.T * _OPPONENT_VARIANCES) @ _OPPONENT
        axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1]
        axes *= np.copysign(1, (axes * _OPPONENT.T).sum(0))  # Each points as its usual one does.
    return Colors(
        np.round(rows.mean((0, 1))).astype(np.int64),
        np.round(axes * 2**BASIS_BITS).astype(np.int64, order="C"),
    )


def to_planes(pixels: Array, colors: Colors) -> Array:
    """From (H, W, channels) pixels to (planes, H, W) samples."""
    inverse = np.linalg.inv(colors.axes) * 2 ** (BASIS_BITS + SAMPLE_BITS)
    return np.rint(np.tensordot(inverse, pixels - colors.centers, (1, 2))).astype(np.int32)


def without_alpha(image: Array) -> Array:
    """A view of shape (H, W, 1 or 3)."""
    pixels = np.atleast_3d(image)
    colors = 1 if pixels.shape[2] < 3 else 3
    return pixels[..., :colors]
