"""`denoise` and `estimate_noise`, for arrays."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from patchica.common.arrays import Array
from patchica.common.errors import InputError, warn_about
from patchica.common.options import About, Options
from patchica.common.settings import Watched
from patchica.common.signatures import takes
from patchica.images.formats.axes import array_image
from patchica.images.formats.stored import StoredImage, page_view
from patchica.jobs.denoising.channels import MeasuredImage, Page
from patchica.jobs.denoising.levels import NoiseLevel
from patchica.jobs.denoising.pages import PageWork
from patchica.jobs.denoising.settings import Denoising, Measuring

_NAME = "The image"


@dataclass(frozen=True)
class _Image(Options):
    image: Annotated[
        ArrayLike,
        About("Of integers or floats: grey, RGB, with alpha, or a stack.", takes="array_like"),
    ]

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.image, str | os.PathLike):
            raise InputError(
                "The image must be an array. Read a file with patchica.read_image, or use the "
                "command `patchica denoise`."
            )


@dataclass(frozen=True)
class _DenoiseArguments(Watched, Denoising, _Image):
    """Those of `denoise`."""


@dataclass(frozen=True)
class _EstimateArguments(Measuring, _Image):
    """Those of `estimate_noise`."""


@takes(_DenoiseArguments)
def denoise(arguments: _DenoiseArguments) -> Array:
    """Remove noise that is independent from pixel to pixel.

    Returns
    -------
    ndarray
        With the image's shape, dtype and units. Alpha stays as it is, and so do pixels that are
        transparent, masked or not finite. A masked array keeps its mask.

    See Also
    --------
    estimate_noise : The noise that is removed if `sigma` is not given.

    Notes
    -----
    Each page of a stack is denoised alone. By default the image ends in the axes "hw", or in
    "hwc" if its last axis has at most four entries or is the shortest. The last of two or four
    channels there is alpha.

    Faint spots lose a part of their flux, so measure them in the original.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> clean = patchica.read_image(patchica.sample_photographs()[0])[:128, 128:256] / 255
    >>> noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    >>> denoised = patchica.denoise(noisy)
    >>> bool(np.std(denoised - clean) < 0.03)
    True
    """
    array = np.asarray(arguments.image)
    stored = array_image(array, arguments.axes, _NAME)
    work = PageWork(MeasuredImage(stored), arguments, _NAME)
    output = array.copy()
    for _ in work.denoised(_pages(stored, arguments.image, output), arguments.progress):
        pass
    warn_about(work.notes)
    if isinstance(arguments.image, np.ma.MaskedArray):
        mask, fill_value = np.ma.getmask(arguments.image).copy(), arguments.image.fill_value
        return np.ma.array(output, mask=mask, fill_value=fill_value)
    return output


@takes(_EstimateArguments)
def estimate_noise(arguments: _EstimateArguments) -> NoiseLevel:
    """Measure the noise in each page and channel of an image, as `denoise` does.

    Returns
    -------
    NoiseLevel
        With `sigma`, and for photon noise `gain` and `offset`.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> photons = np.linspace(1, 50, 512) * np.ones((512, 1))
    >>> counts = 100 + 3 * np.random.default_rng(0).poisson(photons)
    >>> level = patchica.estimate_noise(counts, noise="poisson")
    >>> round(float(level.gain)), round(float(level.offset))
    (3, 100)
    """
    stored = array_image(np.asarray(arguments.image), arguments.axes, _NAME)
    work = PageWork(MeasuredImage(stored), arguments.only(Denoising), _NAME)
    work.measure(_pages(stored, arguments.image))
    warn_about(work.notes)
    return work.level


def _pages(stored: StoredImage, given: Any, output: Array | None = None) -> Iterator[Page]:
    mask = np.ma.getmaskarray(given) if np.ma.is_masked(given) else None
    views = [None if each is None else page_view(each, stored.axes) for each in (mask, output)]
    for index, samples in zip(np.ndindex(stored.stack_shape), stored.pages(), strict=True):
        yield Page(samples, *(None if view is None else view[index] for view in views))
