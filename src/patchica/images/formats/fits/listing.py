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
from patchica.images.formats.fits.headers import keyword, value_of
from patchica.images.formats.fits.units import Image, Unit, list_units, no_image
from patchica.images.formats.pages import Page, Run
from patchica.images.formats.refusals import check_pages, damaged

# The words by which observatories name the planes that describe a science plane's pixels.
_COMPANIONS = {
    *("ERR", "ERRS", "ERROR", "ERRORS", "SIGMA", "STD", "STDDEV", "RMS", "NOISE"),
    *("UNC", "UNCERT", "UNCERTAINTY", "VAR", "VARIANCE", "STAT", "IVAR", "INVVAR"),
    *("WHT", "WGT", "WEIGHT", "WEIGHTS", "WMAP", "COV", "COVERAGE", "EXPMAP"),
    *("DQ", "GROUPDQ", "PIXELDQ", "QUAL", "QUALITY", "FLAG", "FLAGS", "MASK", "MSK", "BPM"),
    *("CTX", "CON", "CONTEXT", "SAMP", "TIME", "AREA", "WAVELENGTH", "WCSDVARR", "D2IMARR"),
}
_ROLE_CARDS = ("EXTNAME", "EXTTYPE", "HDUCLAS2")
_BAYER_PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")


@dataclass(frozen=True)
class _Meaning:
    scale: float
    zero: float
    blank: float | None


def list_pages(path: Path) -> list[Run]:
    runs, count = [], 0
    units = list_units(path).units
    science = [unit for unit in units if unit.image and not _is_companion(unit)]
    for unit in science or units:
        if (image := unit.image) is None:
            continue
        if len(image.samples.shape) == 2 and value_of(unit.cards, "BAYERPAT") in _BAYER_PATTERNS:
            raise InputError(f"{path} is a colour sensor's mosaic (BAYERPAT). Debayer it first.")
        count += math.prod(image.samples.shape[:-2])
        check_pages(path, count)
        meaning = _meaning(path, image, unit.cards)
        runs += [Run(partial(_pages, image, meaning, each), len(each)) for each in image.slabs()]
    if not runs:
        raise no_image(path)
    return runs


def _is_companion(unit: Unit) -> bool:
    """Names are often compounds, as VAR_POISSON, CHIP1.ERR or DQ2."""
    roles = " ".join(str(value_of(unit.cards, name) or "") for name in _ROLE_CARDS)
    words = re.findall(r"D2IMARR|[A-Z]+", roles.upper())
    return not _COMPANIONS.isdisjoint(words)


def _meaning(path: Path, image: Image, cards: list[str]) -> _Meaning:
    def number(name: str, default: float) -> float:
        value = value_of(cards, name) if name in map(keyword, cards) else default
        if not isinstance(value, int | float):
            raise damaged(path, f"its {name} is not a number")
        return value

    samples, blank = image.samples, value_of(cards, "BLANK")
    if samples.dtype.kind != samples.stored.kind:  # BZERO has been spent on changing the sign.
        return _Meaning(1, 0, samples.no_data)
    # The standard has no BLANK for floats, but programs that convert from integers keep it.
    is_number = isinstance(blank, int | float)
    return _Meaning(number("BSCALE", 1), number("BZERO", 0), blank if is_number else None)


def _pages(image: Image, meaning: _Meaning, slices: range, path: Path) -> Iterator[Page]:
    for stored in image.pages(path, [slices]):
        is_scaled = (meaning.scale, meaning.zero) != (1, 0)
        values = _physical(stored, meaning) if is_scaled else stored
        if meaning.blank is not None:
            values = np.ma.array(values, mask=stored == meaning.blank)
        yield Page(values)


def _physical(stored: Array, meaning: _Meaning) -> Array:
    """In float32 where that holds each stored number."""
    values = stored * np.float64(meaning.scale)
    values += meaning.zero
    return values.astype(np.result_type(stored.dtype, np.float32), copy=False)
