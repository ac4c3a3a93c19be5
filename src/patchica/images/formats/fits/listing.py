"""The slices of a FITS file's images, in physical values, for the analyses."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.fits.hdus import Hdu, ImageHdu, list_hdus, no_image
from patchica.images.formats.fits.headers import keyword, value_of
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.formats.refusals import check_pages, damaged

# The words by which observatories name the planes that describe a science plane's pixels.
_COMPANIONS = {
    *("ERR", "ERRS", "ERROR", "ERRORS", "SIGMA", "STD", "STDDEV", "RMS", "NOISE"),
    *("UNC", "UNCERT", "UNCERTAINTY", "VAR", "VARIANCE", "STAT", "IVAR", "INVVAR"),
    *("WHT", "WGT", "WEIGHT", "WEIGHTS", "WMAP", "COV", "COVERAGE", "EXPMAP"),
    *("DQ", "GROUPDQ", "PIXELDQ", "QUAL", "QUALITY", "FLAG", "FLAGS", "MASK", "MSK", "BPM"),
    *("CTX", "CON", "CONTEXT", "SAMP", "TIME", "AREA", "WAVELENGTH", "WCSDVARR", "D2IMARR"),
    *("SEG", "SEGMAP", "SEGMENTATION"),
}
_ROLE_CARDS = ("EXTNAME", "EXTTYPE", "HDUCLAS2")
_BAYER_PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")


@dataclass(frozen=True)
class Scaling:
    """BSCALE, BZERO and BLANK: a physical value is zero + scale × the stored one."""

    scale: float
    zero: float
    blank: float | None


def list_pages(path: Path) -> list[PageSequence]:
    sequences = []
    count = 0
    for hdu in picture_hdus(path, list_hdus(path).hdus):
        if (image := hdu.image) is None:
            continue
        count += math.prod(image.samples.shape[:-2])
        check_pages(path, count)
        scaling = scaling_of(path, image, hdu.cards)
        for slab in image.slabs():
            sequences.append(PageSequence(partial(_pages, image, scaling, slab), len(slab)))
    if not sequences:
        raise no_image(path)
    return sequences


def picture_hdus(path: Path, hdus: list[Hdu]) -> list[Hdu]:
    """The images that describe no other one; or all HDUs, if there is no such image."""
    pictures = [hdu for hdu in hdus if hdu.image and not _is_companion(hdu)] or hdus
    for hdu in pictures:
        is_plane = hdu.image is not None and len(hdu.image.samples.shape) == 2
        if is_plane and value_of(hdu.cards, "BAYERPAT") in _BAYER_PATTERNS:
            raise InputError(f"{path} is a colour sensor's mosaic (BAYERPAT). Debayer it first.")
    return pictures


def _is_companion(hdu: Hdu) -> bool:
    """Whether it holds errors, weights or flags. Names may be compounds, as CHIP1.ERR or DQ2."""
    roles = " ".join(str(value_of(hdu.cards, name) or "") for name in _ROLE_CARDS)
    words = re.findall(r"D2IMARR|[A-Z]+", roles.upper())
    return not _COMPANIONS.isdisjoint(words)


def scaling_of(path: Path, image: ImageHdu, cards: list[str]) -> Scaling:
    def number(name: str, default: float) -> float:
        value = value_of(cards, name) if name in map(keyword, cards) else default
        if not isinstance(value, int | float):
            raise damaged(path, f"its {name} is not a number")
        return value

    samples = image.samples
    if samples.dtype.kind != samples.stored.kind:  # BZERO has been spent on changing the sign.
        return Scaling(1, 0, samples.no_data)
    # The standard has no BLANK for floats, but programs that convert from integers keep it.
    blank = value_of(cards, "BLANK")
    is_number = isinstance(blank, int | float)
    return Scaling(number("BSCALE", 1), number("BZERO", 0), blank if is_number else None)


def _pages(image: ImageHdu, scaling: Scaling, slices: range, path: Path) -> Iterator[DecodedPage]:
    for stored in image.pages(path, [slices]):
        is_scaled = (scaling.scale, scaling.zero) != (1, 0)
        values = _physical(stored, scaling) if is_scaled else stored
        if scaling.blank is not None:
            values = np.ma.array(values, mask=stored == scaling.blank)
        yield DecodedPage(values)


def _physical(stored: Array, scaling: Scaling) -> Array:
    """In float32 where that holds each stored number."""
    values = stored * np.float64(scaling.scale)
    values += scaling.zero
    return values.astype(np.result_type(stored.dtype, np.float32), copy=False)
