"""What a basis did to its own images, for doing the same to others."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.layouts import Shape, spelt_size
from patchica.common.settings import Downscale, Reading
from patchica.images.cutting import Cutting, fitted_picture
from patchica.images.formats.stored import MAX_PICTURE_CHANNELS
from patchica.images.sampling import cut_for_user
from patchica.images.sources import Images, OneImage, gather_sources

_REMEMBERED = ("log", "stretch", "color", "channels", "frames")
_FIXED = frozenset({"patch_size", "downscale", *_REMEMBERED})


@dataclass(frozen=True)
class Preprocessing:
    cutting: Cutting
    white: float  # what integer full scale becomes: 1, unless the patches were given as integers

    @classmethod
    def of(cls, meta: dict[str, Any], shape: Shape) -> Self:
        """From a basis's metadata. Scrambling is a control on the data, and is not repeated."""
        settings = meta.get("settings", {})
        remembered = {name: settings[name] for name in _REMEMBERED if name in settings}
        cutting = Cutting(
            shape=shape, patches=1, downscale=_downscale(meta), fixed=_FIXED, **remembered
        )
        return cls(cutting, float(meta.get("white", 1)))

    def patches(self, images: Images, reading: Reading, **changes: Any) -> Array:
        """`changes` are to the cutting."""
        cutting = replace(self.cutting, **changes)
        patches = cut_for_user(gather_sources(images, reading, cutting), cutting)
        patches *= self.white
        return patches

    def picture(self, image: OneImage, reading: Reading) -> Array:
        """(H, W), or (H, W, c) like a patch."""
        cutting = self.cutting
        if self._is_laid_out_like_a_patch(image) and reading.axes is None:
            cutting = replace(cutting, channels=True, frames=1, color=False)
            reading = replace(reading, axes="hwc")
        shape = image.shape if isinstance(image, np.ndarray) else ()
        if math.prod(shape[2:]) > MAX_PICTURE_CHANNELS and not cutting.is_stacked:
            raise InputError(
                f"The array has shape {shape}, and an image is (H, W) or (H, W, 1 to 4). "
                "Pass one at a time."
            )
        images = gather_sources(image, reading, cutting)
        with collected_notes(images.notes) as notes:
            source, *others = images.sources
            if others:
                unit = f"clips of {cutting.frames} frames" if cutting.frames > 1 else "images"
                raise InputError(
                    f"There are {len(images.sources)} {unit}, from {source.name} to "
                    f"{others[-1].name}. Pass one at a time."
                )
            picture = fitted_picture(source, source.pixels(), cutting)
            self._check_size(picture, source.name)
        warn_about(notes)
        picture *= self.white
        return picture

    def _is_laid_out_like_a_patch(self, image: OneImage) -> bool:
        if not (self.cutting.is_stacked and isinstance(image, np.ndarray) and image.ndim == 3):
            return False
        return image.shape[2:] == self.cutting.shape[2:] and len(image) != self.cutting.frames

    def _check_size(self, picture: Array, name: str) -> None:
        (height, width), patch = picture.shape[:2], self.cutting.shape[:2]
        if height < patch[0] or width < patch[1]:
            downscaled = "" if self.cutting.downscale in (1, "auto") else " after downscaling"
            raise InputError(
                f"{name} is {height}×{width}{downscaled}, smaller than the basis's "
                f"{spelt_size(patch)} patch. Use a larger image."
            )


def _downscale(meta: dict[str, Any]) -> Downscale:
    """Where "auto" gave all the images one factor, the features have a size, which must stay."""
    factors = {image["downscale"] for image in meta.get("inputs", []) if image["patches"]}
    return factors.pop() if len(factors) == 1 else meta.get("settings", {}).get("downscale", 1)
