"""From a FITS file to its images."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError
from patchica.images.formats.fits.headers import (
    CARD,
    NO_CHECKSUM,
    SCALING,
    SUFFIX,
    Samples,
    as_extension,
    keyword,
    plain_cards,
    quiet,
    split_cards,
    value_of,
    with_value,
)
from patchica.images.formats.stored import Metadata, StoredImage
from patchica.images.reading import check_pages, check_pixels

MAX_OTHER_BYTES = 50_000_000  # of tables and other extensions, which are held in memory

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"BZh", b"PK", b"\x1f\x9d", b"\xfd7zXZ")


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    """Each HDU with two or more axes is an image. The other HDUs go with the nearest image."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    images: list[StoredImage] = []
    others: list[dict[str, Any]] = []
    other_bytes = page_count = end = 0
    with _opened(path) as file, _opened(path) as parsed, quiet():
        _check_start(path, file.read(CARD))
        size = file.seek(0, 2)
        for index, hdu in enumerate(fits.open(parsed, disable_image_compression=True)):
            place = hdu.fileinfo()
            start, end = place["datLoc"], place["datLoc"] + place["datSpan"]
            if start + hdu.size > size:
                raise _damaged(path, "its end is missing")
            file.seek(place["hdrLoc"])
            cards = split_cards(file.read(start - place["hdrLoc"]).decode("latin-1"))
            if image := _image(path, index, cards, start, strip, is_first=not images):
                page_count += image.page_count
                check_pages(path, page_count)
                images.append(_with_others(image, "before", others))
                others = []
            elif not strip:
                other_bytes += hdu.size
                _check_other_bytes(path, other_bytes)
                others.append({"header": cards, "data": file.read(hdu.size).decode("latin-1")})
        not_kept = _beyond_hdus(path, file, end, size)
    if not images:
        raise InputError(f"{path} holds no image, only tables or spectra. Leave it out.")
    images[-1] = _with_others(images[-1], "after", others)
    if not strip:
        images[0] = replace(images[0], not_kept=(*images[0].not_kept, *not_kept))
    return images


def _image(
    path: Path, index: int, cards: list[str], start: int, strip: bool, is_first: bool
) -> StoredImage | None:
    kind = value_of(cards, "XTENSION") if index else "IMAGE"
    is_tiled = kind == "BINTABLE" and value_of(cards, "ZIMAGE") is True
    if kind != "IMAGE" and not is_tiled:
        return None
    if is_tiled:
        with _opened(path) as file:
            cards = as_extension(fits.open(file, do_not_scale_image_data=True)[index].header)
    samples = Samples.of(cards)
    if len(samples.shape) < 2 or 0 in samples.shape:
        return None
    check_pixels(path, samples.shape[-1], samples.shape[-2])
    plain = plain_cards(samples.shape, samples.dtype, samples.no_data, is_first)
    if strip:
        kept = [card for card in cards if keyword(card) in SCALING]
        cards = [card for card in plain if keyword(card) not in SCALING] + kept
    # It is made anew on writing, and would only differ between files that are otherwise equal.
    cards = with_value(cards, "CHECKSUM", NO_CHECKSUM)
    native = {} if cards == plain else {"header": cards}
    metadata = Metadata(suffix=SUFFIX, color="grey", no_data=samples.no_data, native=native)
    axes = "hw".rjust(len(samples.shape), "k")
    if is_tiled:
        pages = partial(_tiled_pages, path, index, samples)
    else:
        pages = partial(_plain_pages, path, start, samples)
    not_kept = ("the tile compression (it comes back as a plain image)",) if is_tiled else ()
    return StoredImage(samples.shape, axes, samples.dtype, pages, metadata, not_kept)


def _with_others(image: StoredImage, side: str, others: list[dict[str, Any]]) -> StoredImage:
    if not others:
        return image
    native = image.metadata.native | {side: others}
    return replace(image, metadata=replace(image.metadata, native=native))


def _beyond_hdus(path: Path, file: Any, end: int, size: int) -> list[str]:
    not_kept = ["the gzip compression of the file"] if isinstance(file, gzip.GzipFile) else []
    if size > end:
        file.seek(end)
        # astropy takes an extension whose header it cannot read for the end of the file.
        if b"XTENSION".startswith(file.read(8)):
            raise _damaged(path, "one of its headers is cut off or unreadable")
        not_kept.append(f"{size - end:,} bytes after the last HDU")
    return not_kept


def _plain_pages(path: Path, start: int, samples: Samples) -> Iterator[Array]:
    *stack, height, width = samples.shape
    with _opened(path) as file:
        file.seek(start)
        for _ in range(math.prod(stack)):
            data = file.read(height * width * samples.stored.itemsize)
            yield _upright(np.frombuffer(data, samples.stored).reshape(height, width), samples)


def _tiled_pages(path: Path, index: int, samples: Samples) -> Iterator[Array]:
    stack = samples.shape[:-2]
    with _opened(path) as file:
        with quiet():
            hdu = fits.open(file, do_not_scale_image_data=True, memmap=False)[index]
            section = hdu.section
        if not stack:
            with quiet():
                page = section[:, :]
            yield _upright(page, samples)
            return
        depth = int(hdu.tile_shape[-3])  # Each tile is decoded once for all of its slices.
        for outer in np.ndindex(stack[:-1]):
            for start in range(0, stack[-1], depth):
                with quiet():
                    slab = section[(*outer, slice(start, min(start + depth, stack[-1])))]
                yield from (_upright(page, samples) for page in slab)


def _upright(stored: Array, samples: Samples) -> Array:
    """FITS's first row is at the bottom."""
    return np.ascontiguousarray(samples.from_stored(stored[::-1]))[..., None]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(_GZIP):
                with gzip.open(path) as unpacked:
                    yield unpacked
            else:
                yield file
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    except Exception as error:  # A damaged file can raise nearly anything.
        raise _damaged(path, "it is damaged, or not FITS") from error


def _check_start(path: Path, card: bytes) -> None:
    if card.startswith(_OTHER_ARCHIVES):
        raise InputError(f"{path} is packed in another way than with gzip. Unpack it first.")
    if value_of([card.decode("latin-1")], "SIMPLE") is False:
        raise InputError(f"{path} says that it is not standard FITS. Save it as standard FITS.")


def _check_other_bytes(path: Path, size: int) -> None:
    if size > MAX_OTHER_BYTES:
        raise InputError(
            f"{path} has more than {MAX_OTHER_BYTES // 10**6} MB of tables, the limit. Move them "
            "to a file of their own, or leave them out with --strip."
        )


def _damaged(path: Path, reason: str) -> DamagedFileError:
    return DamagedFileError(f"Cannot read {path} as an image ({reason}). Get another copy of it.")
