"""From a FITS file to its images."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.fits.hdus import ImageHdu, list_hdus, no_image, opened
from patchica.images.formats.fits.headers import (
    NO_CHECKSUM,
    SCALING,
    SUFFIX,
    keyword,
    plain_cards,
    with_value,
)
from patchica.images.formats.refusals import check_pages
from patchica.images.formats.stored import Metadata, StoredImage

MAX_OTHER_BYTES = 50_000_000  # of tables and other extensions, which are held in memory


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    """Each HDU with two or more axes is an image. The other HDUs go with the nearest image."""
    contents = list_hdus(path)
    images: list[StoredImage] = []
    others: list[dict[str, Any]] = []
    other_bytes = page_count = 0
    with opened(path) as file:
        for hdu in contents.hdus:
            if hdu.image:
                image = _image(path, hdu.image, hdu.cards, strip, is_first=not images)
                page_count += image.page_count
                check_pages(path, page_count)
                images.append(_with_others(image, "before", others))
                others = []
            elif not strip:
                other_bytes += hdu.size
                _check_other_bytes(path, other_bytes)
                file.seek(hdu.start)
                data = file.read(hdu.size).decode("latin-1")
                others.append({"header": hdu.cards, "data": data})
    if not images:
        raise no_image(path)
    images[-1] = _with_others(images[-1], "after", others)
    not_kept = ["the gzip compression of the file"] if contents.is_gzipped else []
    if contents.bytes_after:
        not_kept.append(f"{contents.bytes_after:,} bytes after the last HDU")
    if not strip:
        images[0] = replace(images[0], not_kept=(*images[0].not_kept, *not_kept))
    return images


def _image(
    path: Path, image: ImageHdu, cards: list[str], strip: bool, is_first: bool
) -> StoredImage:
    samples = image.samples
    plain = plain_cards(samples.shape, samples.dtype, samples.no_data, is_first)
    if strip:
        kept = [card for card in cards if keyword(card) in SCALING]
        cards = [card for card in plain if keyword(card) not in SCALING] + kept
    # The checksum is made anew on writing, and would only set apart files that are otherwise equal.
    cards = with_value(cards, "CHECKSUM", NO_CHECKSUM)
    native = {} if cards == plain else {"header": cards}
    metadata = Metadata(suffix=SUFFIX, color="grey", no_data=samples.no_data, native=native)
    axes = "hw".rjust(len(samples.shape), "k")
    is_tiled = image.tile_depth is not None
    not_kept = ("the tile compression (it comes back as a plain image)",) if is_tiled else ()
    pages = partial(_pages, path, image)
    return StoredImage(samples.shape, axes, samples.dtype, pages, metadata, not_kept)


def _pages(path: Path, image: ImageHdu) -> Iterator[Array]:
    return image.pages(path, image.slabs())


def _with_others(image: StoredImage, side: str, others: list[dict[str, Any]]) -> StoredImage:
    if not others:
        return image
    native = image.metadata.native | {side: others}
    return replace(image, metadata=replace(image.metadata, native=native))


def _check_other_bytes(path: Path, size: int) -> None:
    if size > MAX_OTHER_BYTES:
        raise InputError(
            f"{path} has more than {MAX_OTHER_BYTES // 10**6} MB of tables, the limit. Move them "
            "to a file of their own, or leave them out with `strip=True`."
        )
