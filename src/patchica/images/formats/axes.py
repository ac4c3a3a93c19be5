"""What the axes of a bare array are."""

import numpy as np
from numpy.typing import ArrayLike

from patchica.common.errors import InputError
from patchica.images.formats.stored import Metadata, StoredImage

_SYNONYMS = str.maketrans("yxtz", "hwkk")
_USUAL_CHANNELS = 4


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
        has_channels = len(shape) > 2 and shape[-1] < max(min(shape[-3:-1]), _USUAL_CHANNELS + 1)
        return ("hwc" if has_channels else "hw").rjust(len(shape), "k")
    letters = axes.lower().translate(_SYNONYMS)
    if len(letters) != len(shape) or not are_axes(letters):
        raise InputError(
            f"--axes {axes} does not fit {name}, which has shape {shape}. Give a letter for each "
            "axis: h rows, w columns, at most one c for channels, and k for each other one."
        )
    return letters


def are_axes(axes: str) -> bool:
    return "".join(sorted(axes.replace("k", ""))) in ("hw", "chw")
