"""Between pixels and the planes that are coded: centred, and for RGB on the image's own axes."""

import numpy as np

from patchica.codec.encoder.survey import surveyed
from patchica.codec.format.transform.canvas import Colors
from patchica.codec.format.transform.layout import BASIS_BITS, SAMPLE_BITS
from patchica.common.arrays import Array

_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


def colors_of(pixels: Array) -> Colors:
    """The principal axes of the differences between neighbours, for (H, W, 1 or 3) pixels."""
    rows = surveyed(pixels).astype(np.float64)
    axes = np.eye(1)
    if pixels.shape[2] == 3:
        changes = np.diff(rows.reshape(-1, 3), axis=0)
        # The second term settles the axes that the image leaves open, as a grey one does.
        scatter = changes.T @ changes
        scatter += 1e-6 * (1 + np.trace(scatter)) * _OPPONENT.T * [3, 2, 1] @ _OPPONENT
        axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1]
        axes *= np.copysign(1, (axes * _OPPONENT.T).sum(0))
    return Colors(
        np.round(rows.mean((0, 1))).astype(np.int64),
        np.round(axes * 2**BASIS_BITS).astype(np.int64, order="C"),
    )


def to_planes(pixels: Array, colors: Colors) -> Array:
    inverse = np.linalg.inv(colors.axes) * 2 ** (BASIS_BITS + SAMPLE_BITS)
    return np.rint(np.tensordot(inverse, pixels - colors.centers, (1, 2))).astype(np.int32)


def without_alpha(image: Array) -> Array:
    """A view of shape (H, W, 1 or 3)."""
    pixels = np.atleast_3d(image)
    return pixels[..., : 1 if pixels.shape[2] < 3 else 3]
