"""Compressing images, from the user's request to the file."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import IO, Annotated, Self

from numpy.typing import ArrayLike

from patchica.codec.encoder.errors import Errors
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
from patchica.codec.format.model import chosen_model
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


@dataclass(frozen=True)
class Request:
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
        return ["The model was not used: it serves only --quality, --psnr and --bpp."]


@dataclass(frozen=True)
class Coded:
    """A file, and what a reader will get from it."""

    size: int
    pixels: int
    errors: Errors
    peak: int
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

    Notes
    -----
    `axes` changes the size, and never the shape that comes back. By default the image ends in
    "hw", or in "hwc" if the last axis is the shortest. With `quality`, `psnr` or `bpp`, the last
    of two or four channels there is alpha, and stays exact.
    """
    request = Request.of(arguments)
    metadata = Metadata(icc_profile=arguments.icc_profile, exif=arguments.exif)
    return to_bytes(array_image(arguments.image, arguments.axes, "The image", metadata), request)


def to_bytes(image: StoredImage, request: Request) -> bytes:
    file = io.BytesIO()
    warn_about([*request.notes, *write_images(file, [image], request, "The image").notes])
    return file.getvalue()


def write_images(
    file: IO[bytes],
    images: Sequence[StoredImage],
    request: Request,
    name: str,
    *,
    origin: bytes = b"",
    progress: Progress = silent,
) -> Coded:
    """`origin` is kept for a later run to recognise the file by."""
    target, notes = request.target, []
    for image in images:
        check_dtype(image.dtype, name)
        check_size(image.shape, image.axes, name)
    if target.uses_model:
        images = [without_color_codes(image) for image in images]
    headers = [_header(image, target, name) for image in images]
    spared = sum(header.max_error == 0 for header in headers)
    if spared and not target.is_exact:
        which = name if spared == len(headers) else f"{spared} of the images in {name}"
        notes.append(f"Coded exactly, as bits or codes and not amounts: {which}.")
    model = chosen_model(request.model) if target.uses_model else None
    first = pack_chunk(container.ORIGIN, origin) if origin else b""
    if model and request.embed_model:
        first += pack_chunk(container.MODEL, model.to_bytes())
    starts = [
        pack_chunk(container.IMAGE, header.pack()) + pack_metadata(image.metadata, name)
        for image, header in zip(images, headers, strict=True)
    ]
    pixels = sum(math.prod(image.shape) // image.page_shape[2] for image in images)
    overhead = 8 * (container.FRAME_BYTES + len(first) + sum(map(len, starts))) / pixels
    errors = Errors()

    def slabs(index: int) -> Iterator[tuple[bytes, Errors]]:
        image, header, own = images[index], headers[index], share_of(progress, index, len(images))
        no_data = image.metadata.no_data
        if no_data is not None:
            no_data -= lowest(image.dtype)
        if model is None or header.max_error is not None:
            return encode_slabs(header, _levels(image, header, name), no_data, own)
        coder = LossyCoder(header, picture_groups(image), no_data, model, overhead)
        if target.psnr is not None:
            coder.check_psnr(_levels(image, header, name), target.psnr, name)
        return coder.encode_pages(_levels(image, header, name), target, own)

    def chunks() -> Iterator[bytes]:
        nonlocal errors
        yield first
        for index, start in enumerate(starts):
            yield start
            for data, own in slabs(index):
                errors += own
                yield data

    size = container.write_file(file, chunks())
    coded = Coded(size, pixels, errors, max(header.peak for header in headers), notes)
    if target.bpp is not None and coded.bpp > target.bpp * (1 + 1e-9):
        raise InputError(f"--bpp {target.bpp:g} is out of reach: {name} takes {coded.bpp:.4g}.")
    return coded


def _header(image: StoredImage, target: Target, name: str) -> ImageHeader:
    dtype, metadata = image.dtype, image.metadata
    exact = ImageHeader(image.shape, image.axes, dtype, full_range(dtype), max_error=0)
    if target.is_exact or dtype.kind == "b" or has_color_codes(image):
        return with_cuts(exact)
    peak = exact.peak if metadata.maximum is None else metadata.maximum - lowest(dtype)
    lossy = replace(
        exact,
        peak=min(peak, exact.peak),
        max_error=None if target.uses_model else int(target.max_error or 0),
    )
    if not target.uses_model:
        return with_cuts(lossy)
    if max(image.page_shape[:2]) > MAX_SIDE:
        raise InputError(
            f"{name} has a side of over {MAX_SIDE:,} pixels, the limit of --quality, --psnr and "
            "--bpp. Use --max-error, or cut it into tiles."
        )
    return lossy


def _levels(image: StoredImage, header: ImageHeader, name: str) -> Iterator[Array]:
    for page in image.pages():
        levels = to_levels(page)
        if header.peak < full_range(header.dtype) and levels.max() > header.peak:
            raise InputError(
                f"{name} has values above its stated maximum of {image.metadata.maximum}. "
                "Compress it exactly."
            )
        yield levels
