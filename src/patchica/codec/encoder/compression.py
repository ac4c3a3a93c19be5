"""Compressing an image, from the user's request to the file."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from patchica.codec.encoder.picture import Encoded, Job, encode
from patchica.codec.encoder.planes import span
from patchica.codec.encoder.quality import bounded, quality_step
from patchica.codec.encoder.searching import Effort
from patchica.codec.encoder.targets import meet_bpp, meet_psnr
from patchica.codec.format import container
from patchica.codec.format.model import ModelChoice, chosen_model
from patchica.codec.format.transform.alpha import pack_alpha
from patchica.codec.format.transform.layout import STEP_OF_ONE_LEVEL
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.settings import Target
from patchica.images.metadata import Metadata


def compress(
    image: ArrayLike,
    *,
    quality: float | None = None,
    psnr: float | None = None,
    bpp: float | None = None,
    model: ModelChoice = None,
    embed_model: bool = False,
    icc_profile: bytes | None = None,
    exif: bytes | None = None,
) -> bytes:
    """The bytes of a `.pica` file. Give at most one of `quality`, `psnr` and `bpp`.

    Parameters
    ----------
    image : uint8 or uint16, (H, W) or (H, W, 1 to 4). A second or fourth channel is alpha.
    quality : 0 to 100, relative to the range of values that the image uses; by default 75
    psnr : decibels, with the dtype's full scale as the peak; met from above, within 0.2
    bpp : bits a pixel of the whole file; met from below, within 3%
    model : a `Model` or its path. The file then can't be opened without it, unless it is embedded.
    embed_model : put the model into the file
    icc_profile, exif : bytes to keep, which `pica_info` gives back
    """
    target, metadata = Target(quality, psnr, bpp), Metadata(icc_profile, exif)
    return encode_to_target(np.asarray(image), target, model, embed_model, metadata).data


def encode_to_target(
    image: Array,
    target: Target,
    choice: ModelChoice,
    embed_model: bool,
    metadata: Metadata,
    progress: Progress = silent,
) -> Encoded:
    image, model = codable(image, "The image"), chosen_model(choice)
    extras = {
        container.MODEL: model.to_bytes() if embed_model else None,
        container.ICC: metadata.icc_profile,
        container.EXIF: metadata.exif,
        container.ALPHA: pack_alpha(image[..., -1]) if image.shape[2:] in ((2,), (4,)) else None,
    }
    job = Job(image, model, {tag: bytes(data) for tag, data in extras.items() if data}, Effort())
    at_step, pixels = partial(encode, job, progress=progress), len(image) * image.shape[1]
    if target.psnr is not None:
        error = np.iinfo(image.dtype).max * 10 ** (-target.psnr / 20)
        return meet_psnr(at_step, target.psnr, bounded(1.8 * STEP_OF_ONE_LEVEL * error), pixels)
    step = quality_step(target.level, span(job.pixels))
    if target.bpp is not None:
        return meet_bpp(at_step, target.bpp, bounded(step * 1.5 / math.sqrt(target.bpp)), pixels)
    return at_step(step)


def codable(image: Array, name: str) -> Array:
    """The image in native byte order, if the format can hold it."""
    if image.dtype.kind != "u" or image.itemsize > 2:
        kind = "floating-point" if image.dtype.kind == "f" else "such"
        raise InputError(
            f"{name} has {image.dtype} pixels, and a .pica file can't hold {kind} values. "
            "Convert them to uint8 or uint16."
        )
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (2,), (3,), (4,)):
        raise InputError(
            f"{name} has shape {image.shape}, and a .pica file holds one page of (H, W) or "
            "(H, W, 1 to 4). Compress each page alone."
        )
    container.check_size(image.shape[0], image.shape[1], name)
    return image.astype(image.dtype.newbyteorder("="), copy=False)
