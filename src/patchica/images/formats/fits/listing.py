"""The slices of a FITS file's images, in physical values, for the analyses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.fits.headers import keyword, value_of
from patchica.images.formats.fits.units import Image, list_units, no_image
from patchica.images.formats.pages import Page, Run
from patchica.images.formats.refusals import check_pages, damaged


@dataclass(frozen=True)
class _Meaning:
    scale: float
    zero: float
    blank: float | None


def list_pages(path: Path) -> list[Run]:
    runs, count = [], 0
    for unit in list_units(path).units:
        if (image := unit.image) is None:
            continue
        count += math.prod(image.samples.shape[:-2])
        check_pages(path, count)
        meaning = _meaning(path, image, unit.cards)
        runs += [Run(partial(_pages, image, meaning, each), len(each)) for each in image.slabs()]
    if not runs:
        raise no_image(path)
    return runs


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
