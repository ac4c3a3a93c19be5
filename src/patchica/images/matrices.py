"""Whether a matrix is one picture, or has a flattened patch or filter in each row.

Its shape cannot tell: a line-scan image may be 256 pixels wide, and a receptive field 16 high.
"""

import math

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.settings import MAX_PATCH_SIZE

# No data is recorded behind these limits.
# Well above the correlation that unrelated rows reach by chance, and low enough for a picture
# that is mostly noise.
_MIN_CORRELATION = 0.15
_SEAM_RATIO = 3  # how many times the median squared step it takes to show where a patch's row ends
_MIN_SIDE = 3
_MIN_PATCHES, _MIN_PATCHES_PER_PIXEL = 1000, 5  # Fewer could not be learned from.
_INSPECTED_ROWS = 1000  # which bounds the time for a long matrix


def rows_are_related(matrix: Array) -> bool:
    """Whether a row resembles the next or the one after: stripes can hide one, but not both."""
    rows = _inspected(matrix)
    products = (abs(np.vdot(rows[lag:], rows[:-lag])) for lag in (1, 2))
    return bool(max(products) > _MIN_CORRELATION * np.vdot(rows, rows))


def refuse_patch_matrix(matrix: Array, name: str, as_image: str) -> None:
    """Refuse a matrix that looks like patches. `as_image` says how to pass it as an image."""
    rows = matrix if len(matrix) > matrix.shape[1] else matrix.T
    count, length = rows.shape
    shape = _patch_shape(length)
    if shape is None or count < max(_MIN_PATCHES, _MIN_PATCHES_PER_PIXEL * length):
        return
    is_constant = np.ptp(_inspected(rows)) == 0
    if is_constant or (rows_are_related(rows) and not _has_seams(rows, shape)):
        return
    side = shape[0]
    spelled = "X" if rows is matrix else "X.T"
    raise InputError(
        f"{name} has shape {matrix.shape}, and looks like {count:,} flattened patches of "
        f"{side}×{side} pixels, not like an image. To learn from these as they are, call "
        f"patchica.learn(patches={spelled}.reshape{(-1, *shape)}) or "
        f"patchica.ICA().fit({spelled}). To analyse them, pass "
        f"list({spelled}.reshape{(-1, *shape)}) with patch_size={side} and patches={count}. If it "
        f"is one image, {as_image}."
    )


def _patch_shape(length: int) -> tuple[int, ...] | None:
    grey, color = math.isqrt(length), math.isqrt(length // 3)
    for shape in ((grey, grey), (color, color, 3)):
        if math.prod(shape) == length and _MIN_SIDE <= shape[0] <= MAX_PATCH_SIZE:
            return shape
    return None


def _has_seams(matrix: Array, shape: tuple[int, ...]) -> bool:
    """Overlapping patches in the order of a scan have related rows, but jump at each row's end."""
    side = shape[0]
    pixels = _inspected(matrix).reshape(-1, side * side, math.prod(shape[2:]))
    steps = np.square(np.diff(pixels, axis=1)).mean((0, 2))
    return bool(steps[side - 1 :: side].min() > _SEAM_RATIO * np.median(steps))


def _inspected(matrix: Array) -> Array:
    """The middle rows less their mean, with zero for what is missing."""
    start = max(0, (len(matrix) - _INSPECTED_ROWS) // 2)
    rows = np.ma.masked_invalid(matrix[start : start + _INSPECTED_ROWS].astype(np.float64))
    return (rows - rows.mean()).filled(0)
