"""The standard exact and bounded-error codecs, through imagecodecs."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import imagecodecs
import numpy as np
from PIL import Image

from patchica.codec.format.headers import to_levels
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order
from patchica.images.formats.stored import StoredImage

ExactRival = Callable[[Array, int], bytes]  # from a picture and the largest error allowed


def png(picture: Array, bound: int) -> bytes:
    if picture.dtype != bool:
        return bytes(imagecodecs.png_encode(picture, level=9))
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG", optimize=True)
    return file.getvalue()


def jpeg_xl(picture: Array, bound: int, threads: int = 1) -> bytes:
    pixels = _unsigned(picture)
    return bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=7, numthreads=threads))


def jpeg_ls(picture: Array, bound: int) -> bytes:
    # Noise takes more room than imagecodecs allows by itself.
    room = bytearray(4 * picture.nbytes + 4096)
    level = 0 if picture.dtype == bool else bound  # patchica keeps single bits exact too.
    return bytes(imagecodecs.jpegls_encode(_unsigned(picture), level=level, out=room))


EXACT_RIVALS: dict[str, ExactRival] = {"PNG": png, "JPEG XL": jpeg_xl, "JPEG-LS": jpeg_ls}
BOUNDED_RIVALS: dict[str, ExactRival] = {"JPEG-LS": jpeg_ls}


def rival_sizes(
    images: Sequence[StoredImage], rivals: Mapping[str, ExactRival], bound: int
) -> dict[str, int]:
    def size(picture: Array, rival: ExactRival) -> int:
        return len(rival(picture, bound))

    sizes = np.zeros(len(rivals), int)
    for picture in (picture for image in images for picture in pictures(image)):
        sizes += list(map_in_order(partial(size, picture), list(rivals.values())))
    return dict(zip(rivals, sizes.tolist(), strict=True))


def pictures(image: StoredImage) -> Iterator[Array]:
    """Each page as RGB, or else channel by channel. Signed ones start from their least value."""
    for page in image.pages():
        if page.dtype.kind == "i":
            page = to_levels(page)
            page -= page.min()
        together = page.shape[2] in (3, 4) and page.dtype != bool
        yield from map(np.ascontiguousarray, [page] if together else np.moveaxis(page, 2, 0))


def _unsigned(picture: Array) -> Array:
    return picture.astype(np.uint8) if picture.dtype == bool else picture
