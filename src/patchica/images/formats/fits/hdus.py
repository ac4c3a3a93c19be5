"""The header-data units (HDUs) of a FITS file, and decoding their images a slice at a time."""

import gzip
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits

from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_file
from patchica.images.formats.fits.headers import (
    CARD_BYTES,
    KEYWORD_BYTES,
    SampleFormat,
    as_extension,
    split_cards,
    value_of,
    without_astropy_warnings,
)
from patchica.images.formats.refusals import check_pixels, damaged, forbidden, unsupported

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"BZh", b"PK", b"\x1f\x9d", b"\xfd7zXZ")  # bzip2, zip, compress and xz
# The values of ZCMPTYPE that astropy decodes. RICE_ONE is another spelling of RICE_1.
_TILE_COMPRESSIONS = (
    "NOCOMPRESS",
    "RICE_1",
    "RICE_ONE",
    "GZIP_1",
    "GZIP_2",
    "PLIO_1",
    "HCOMPRESS_1",
)


@dataclass(frozen=True)
class ImageHdu:
    """An HDU with two or more axes. Its slices are counted with the last axis running fastest."""

    index: int  # among the file's HDUs
    start: int  # of its data
    samples: SampleFormat
    tile_depth: int | None  # None unless it is tile-compressed
    is_gzipped: bool

    def slabs(self) -> list[range]:
        """The slices that are decoded together."""
        *stack, _, _ = self.samples.shape
        count = math.prod(stack)
        if self.tile_depth is None and self.is_gzipped:  # gzip can only be unpacked from its start.
            return [range(count)]
        if self.tile_depth is None:
            return [range(index, index + 1) for index in range(count)]
        length = stack[-1] if stack else 1
        return [
            range(first + start, first + min(start + self.tile_depth, length))
            for first in range(0, count, length)
            for start in range(0, length, self.tile_depth)
        ]

    def pages(self, path: Path, slabs: Sequence[range]) -> Iterator[Array]:
        """(H, W, 1), with the first row on top. FITS has it at the bottom."""
        with opened(path) as file:
            slices = self._plain if self.tile_depth is None else self._tiled
            for stored in slices(file, slabs):
                yield self.samples.from_stored(stored[::-1, :, None])

    def _plain(self, file: Any, slabs: Sequence[range]) -> Iterator[Array]:
        sides = self.samples.shape[-2:]
        dtype = self.samples.stored
        size = math.prod(sides) * dtype.itemsize
        for slab in slabs:
            file.seek(self.start + slab.start * size)
            for _ in slab:
                yield np.frombuffer(file.read(size), dtype).reshape(sides)

    def _tiled(self, file: Any, slabs: Sequence[range]) -> Iterator[Array]:
        stack = self.samples.shape[:-2]
        with without_astropy_warnings():
            section = fits.open(file, do_not_scale_image_data=True)[self.index].section
        for slab in slabs:
            if not stack:
                yield section[:, :]
                continue
            *outer, start = map(int, np.unravel_index(slab.start, stack))
            yield from section[(*outer, slice(start, start + len(slab)))]


class Hdu(NamedTuple):
    cards: list[str]  # of the image, if it is tile-compressed
    start: int  # of its data
    size: int
    image: ImageHdu | None


class FitsFile(NamedTuple):
    hdus: list[Hdu]
    is_gzipped: bool
    bytes_after: int


def list_hdus(path: Path) -> FitsFile:
    require_file(path)
    hdus = []
    end = 0
    with opened(path) as file, opened(path) as parsed, without_astropy_warnings():
        _check_start(path, file.read(CARD_BYTES))
        size = file.seek(0, os.SEEK_END)
        is_gzipped = isinstance(file, gzip.GzipFile)
        for index, hdu in enumerate(fits.open(parsed, disable_image_compression=True)):
            place = hdu.fileinfo()
            start = place["datLoc"]
            end = place["datLoc"] + place["datSpan"]
            if start + hdu.size > size:
                raise damaged(path, "its end is missing")
            file.seek(place["hdrLoc"])
            cards = split_cards(file.read(start - place["hdrLoc"]).decode("latin-1"))
            bare = Hdu(cards, start, hdu.size, None)
            hdus.append(_with_image(path, index, bare, is_gzipped))
            # The standard allows other records after the last unit, on which astropy fails.
            file.seek(end)
            if not _may_be_header(file.read(KEYWORD_BYTES)):
                break
        file.seek(end)
        # astropy takes an extension whose header it cannot read for the end of the file.
        if size > end and b"XTENSION".startswith(file.read(KEYWORD_BYTES)):
            raise damaged(path, "one of its headers is cut off or unreadable")
    return FitsFile(hdus, is_gzipped, max(0, size - end))


def _may_be_header(start: bytes) -> bool:
    return b"XTENSION".startswith(start) or start.startswith(b"SIMPLE")


def no_image(path: Path) -> InputError:
    return InputError(f"{path} holds no image, only tables or spectra. Leave it out.")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            if file.peek(len(_GZIP)).startswith(_GZIP):
                with gzip.open(path) as unpacked:
                    yield unpacked
            else:
                yield file
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise forbidden(path, error) from error
    except Exception as error:  # A damaged file can raise nearly anything.
        raise damaged(path, "it is damaged, or not FITS") from error


def _with_image(path: Path, index: int, hdu: Hdu, is_gzipped: bool) -> Hdu:
    """The HDU with its `image` filled in, if it holds one."""
    cards = hdu.cards
    depth = None
    kind = value_of(cards, "XTENSION") if index else "IMAGE"
    if kind == "BINTABLE" and value_of(cards, "ZIMAGE") is True:
        method = value_of(cards, "ZCMPTYPE")
        if method not in _TILE_COMPRESSIONS:
            raise unsupported(path, f"tiles with the compression {method}")
        depth = max(1, value_of(cards, "ZTILE3") or 1)
        with opened(path) as file:
            cards = as_extension(fits.open(file, do_not_scale_image_data=True)[index].header)
    elif kind != "IMAGE":
        return hdu
    samples = SampleFormat.of(cards)
    if len(samples.shape) < 2 or 0 in samples.shape:
        return hdu
    check_pixels(path, samples.shape[-1], samples.shape[-2])
    return hdu._replace(cards=cards, image=ImageHdu(index, hdu.start, samples, depth, is_gzipped))


def _check_start(path: Path, card: bytes) -> None:
    if card.startswith(_OTHER_ARCHIVES):
        raise InputError(f"{path} is packed in another way than with gzip. Unpack it first.")
    if value_of([card.decode("latin-1")], "SIMPLE") is False:
        raise InputError(f"{path} says that it is not standard FITS. Save it as standard FITS.")
