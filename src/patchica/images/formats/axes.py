"""The axes of a bare array that is to be compressed.

Any number of axes may count pages. No shape is refused as ambiguous: a wrong guess only makes the
file larger, and the array comes back in its own shape.
"""

import numpy as np
from numpy.typing import ArrayLike

from patchica.common.errors import InputError
from patchica.common.layouts import is_layout
from patchica.images.formats.stored import MAX_PICTURE_CHANNELS, Metadata, StoredImage

_SYNONYMS = str.maketrans("yxtz", "hwkk")  # the letters that microscopists use


def array_image(
    image: ArrayLike, axes: str | None, name: str, metadata: Metadata | None = None
) -> StoredImage:
    if np.ma.is_masked(image):
        raise InputError(
            f"{name} has a mask, which would be lost. Pass its filled() array, and the mask as an "
            "image of its own."
        )
    array = np.asarray(image)
    return StoredImage.of(array, chosen_axes(axes, array.shape, name), metadata)


def chosen_axes(axes: str | None, shape: tuple[int, ...], name: str) -> str:
    """The user's letters in the form of `StoredImage`, or else the usual order."""
    if len(shape) < 2:
        raise InputError(f"{name} has shape {shape}, and an image has at least two axes.")
    if axes is None:
        return ("hwc" if _ends_in_channels(shape) else "hw").rjust(len(shape), "k")
    letters = axes.lower().translate(_SYNONYMS)
    if len(letters) != len(shape) or not are_axes(letters):
        raise InputError(
            f"`axes={axes!r}` does not fit {name}, which has shape {shape}. Give a letter for each "
            "axis: h rows, w columns, at most one c for channels, and k for each other one."
        )
    return letters


def are_axes(axes: str) -> bool:
    """Whether a `StoredImage` may have these axes."""
    return is_layout(axes, several_k=True)


def _ends_in_channels(shape: tuple[int, ...]) -> bool:
    """Whether the last axis is as short as RGBA, or shorter than both of the two before it."""
    if len(shape) < 3:
        return False
    height, width, last = shape[-3:]
    return last <= MAX_PICTURE_CHANNELS or last < min(height, width)
