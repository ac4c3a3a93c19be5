"""Compressing images, from the user's request to the file."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import IO, Annotated, Self

from numpy.typing import ArrayLike

from patchica.codec.encoder.errors import SampleErrors
from patchica.codec.encoder.lossy import LossyCoder, picture_groups
from patchica.codec.encoder.slabs import encode_slabs, with_cuts
from patchica.codec.format import container
from patchica.codec.format.container import pack_chunk
from patchica.codec.format.headers import (
    ImageHeader,
    check_dtype,
    check_size,
    full_range,
    lowest,
    to_levels,
)
from patchica.codec.format.metadata import pack_metadata
from patchica.codec.format.model import Model, chosen_model
from patchica.codec.format.transform.header import MAX_SIDE
from patchica.codec.settings import Compression, ModelChoice, Target
from patchica.common.arrays import Array
from patchica.common.errors import InputError, warn_about
from patchica.common.options import About
from patchica.common.progress import Progress, share_of, silent
from patchica.common.signatures import takes
from patchica.images.formats.axes import array_image
from patchica.images.formats.colors import has_color_codes, without_color_codes
from patchica.images.formats.stored import Metadata, StoredImage

_BPP_TOLERANCE = 1e-9  # relative: a file that meets its `bpp` to the byte must pass


@dataclass(frozen=True)
class CodingRequest:
    """How to code: the options of `compress` that don't describe the image."""

    target: Target
    model: ModelChoice = None
    embed_model: bool = False

    @classmethod
    def of(cls, options: Compression) -> Self:
        return cls(options.only(Target), options.model, options.embed_model)

    @property
    def notes(self) -> list[str]:
        if self.target.uses_model or (self.model is None and not self.embed_model):
            return []
        return ["The model was not used: it serves only `quality`, `psnr` and `bpp`."]


@dataclass(frozen=True)
class WrittenFile:
    """A file that was written, and how far a reader's samples will be from the originals."""

    size: int  # in bytes
    pixels: int
    errors: SampleErrors
    peak: int  # the highest level, as PSNR takes it
    notes: list[str]

    @property
    def bpp(self) -> float:
        return 8 * self.size / self.pixels


@dataclass(frozen=True)
class _Arguments(Compression):
    image: Annotated[
        ArrayLike,
        About("Of bool, uint8, int8, uint16 or int16, with two or more axes.", takes="array_like"),
    ]
    _: KW_ONLY
    icc_profile: Annotated[bytes | None, About("Kept, and given back by `pica_info`.")] = None
    exif: Annotated[bytes | None, About("Kept, and given back by `pica_info`.")] = None


@takes(_Arguments)
def compress(arguments: _Arguments) -> bytes:
    """Compress an array: exactly, unless one of the four options for loss is given.

    Returns
    -------
    bytes
        A ``.pica`` file.

    Raises
    ------
    InputError
        If the format can't hold the array, or the target is out of reach.

    See Also
    --------
    decompress : Gives the array back.
    train : Learns a model for lossy coding of one's own kind of images.

    Notes
    -----
    `axes` changes the size, and never the shape that comes back. By default the image ends in
    "hw", or in "hwc" if the last axis is the shortest. With `quality`, `psnr` or `bpp`, the last
    of two or four channels there is alpha, and stays exact.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> image = patchica.read_image(patchica.sample_photographs()[0])[:64, :64]
    >>> exact = patchica.compress(image)
    >>> np.array_equal(patchica.decompress(exact), image)
    True

    A bound on each sample's error makes the file smaller:

    >>> bounded = patchica.compress(image, max_error=2)
    >>> int(np.abs(patchica.decompress(bounded) - image.astype(int)).max())
    2
    >>> len(bounded) < len(exact)
    True
    """
    request = CodingRequest.of(arguments)
    metadata = Metadata(icc_profile=arguments.icc_profile, exif=arguments.exif)
    return to_bytes(array_image(arguments.image, arguments.axes, "The image", metadata), request)


def to_bytes(image: StoredImage, request: CodingRequest) -> bytes:
    file = io.BytesIO()
    coded = write_images(file, [image], request, "The image")
    warn_about([*request.notes, *coded.notes])
    return file.getvalue()


def write_images(
    file: IO[bytes],
    images: Sequence[StoredImage],
    request: CodingRequest,
    name: str,
    *,
    origin: bytes = b"",
    progress: Progress = silent,
) -> WrittenFile:
    """Write a `.pica` file. `origin` is kept in it, for a later run to recognise it by."""
    target = request.target
    for image in images:
        check_dtype(image.dtype, name)
        check_size(image.shape, image.axes, name)
    if target.uses_model:
        images = [without_color_codes(image) for image in images]
    headers = [_header(image, target, name) for image in images]
    model = chosen_model(request.model) if target.uses_model else None

    file_start = pack_chunk(container.ORIGIN, origin) if origin else b""
    if model and request.embed_model:
        file_start += pack_chunk(container.MODEL, model.to_bytes())
    image_starts = [
        pack_chunk(container.IMAGE, header.pack()) + pack_metadata(image.metadata, name)
        for image, header in zip(images, headers, strict=True)
    ]
    pixels = sum(header.pixel_count for header in headers)
    overhead_bytes = container.FRAME_BYTES + len(file_start) + sum(map(len, image_starts))
    coder = _ImageCoder(target, model, 8 * overhead_bytes / pixels, name)
    errors = SampleErrors()

    def chunks() -> Iterator[bytes]:
        nonlocal errors
        yield file_start
        for index, image in enumerate(images):
            yield image_starts[index]
            image_progress = share_of(progress, index, len(images))
            for slab, slab_errors in coder.slabs(image, headers[index], image_progress):
                errors += slab_errors
                yield slab

    size = container.write_file(file, chunks())
    peak = max(header.peak for header in headers)
    coded = WrittenFile(size, pixels, errors, peak, _notes_on_exactness(headers, target, name))
    if target.bpp is not None and coded.bpp > target.bpp * (1 + _BPP_TOLERANCE):
        raise InputError(f"`bpp={target.bpp:g}` is out of reach: {name} takes {coded.bpp:.4g}.")
    return coded


@dataclass(frozen=True)
class _ImageCoder:
    """What all images of one file share."""

    target: Target
    model: Model | None
    overhead_bpp: float  # what the file takes besides its slabs
    name: str

    def slabs(
        self, image: StoredImage, header: ImageHeader, progress: Progress
    ) -> Iterator[tuple[bytes, SampleErrors]]:
        no_data = image.metadata.no_data
        if no_data is not None:
            no_data -= lowest(image.dtype)
        if self.model is None or header.max_error is not None:
            return encode_slabs(header, _levels(image, header, self.name), no_data, progress)
        coder = LossyCoder(header, picture_groups(image), no_data, self.model, self.overhead_bpp)
        if self.target.psnr is not None:
            coder.check_psnr(_levels(image, header, self.name), self.target.psnr, self.name)
        return coder.encode_pages(_levels(image, header, self.name), self.target, progress)


def _notes_on_exactness(headers: list[ImageHeader], target: Target, name: str) -> list[str]:
    """Masks and palette indices are coded exactly, even where loss was asked for."""
    exact = sum(header.max_error == 0 for header in headers)
    if target.is_exact or not exact:
        return []
    which = name if exact == len(headers) else f"{exact} of the images in {name}"
    return [f"Coded exactly, as bits or codes and not amounts: {which}."]


def _header(image: StoredImage, target: Target, name: str) -> ImageHeader:
    dtype, metadata = image.dtype, image.metadata
    exact = ImageHeader(image.shape, image.axes, dtype, full_range(dtype), max_error=0)
    if target.is_exact or dtype.kind == "b" or has_color_codes(image):
        return with_cuts(exact)
    peak = exact.peak if metadata.maximum is None else metadata.maximum - lowest(dtype)
    peak = min(peak, exact.peak)
    if not target.uses_model:
        return with_cuts(replace(exact, peak=peak, max_error=int(target.max_error or 0)))
    if max(image.page_shape[:2]) > MAX_SIDE:
        raise InputError(
            f"{name} has a side of over {MAX_SIDE:,} pixels, the limit of `quality`, `psnr` and "
            "`bpp`. Use `max_error`, or cut it into tiles."
        )
    return replace(exact, peak=peak, max_error=None)


def _levels(image: StoredImage, header: ImageHeader, name: str) -> Iterator[Array]:
    for page in image.pages():
        levels = to_levels(page)
        if header.peak < full_range(header.dtype) and levels.max() > header.peak:
            raise InputError(
                f"{name} has values above its stated maximum of {image.metadata.maximum}. "
                "Compress it exactly."
            )
        yield levels
