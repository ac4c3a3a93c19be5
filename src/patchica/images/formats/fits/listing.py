"""The slices of a FITS file's images, in physical values, for the analyses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.fits.headers import value_of
from patchica.images.formats.fits.units import Image, list_units, no_image
from patchica.images.formats.pages import Page, Run
from patchica.images.formats.refusals import check_pages


@dataclass(frozen=True)
class _Scaling:
    scale: float
    zero: float


def list_pages(path: Path) -> list[Run]:
    runs, count = [], 0
    for unit in list_units(path).units:
        if (image := unit.image) is None:
            continue
        count += math.prod(image.samples.shape[:-2])
        check_pages(path, count)
        scaling = _scaling(image, unit.cards)
        runs += [Run(partial(_pages, image, scaling, each), len(each)) for each in image.slabs()]
    if not runs:
        raise no_image(path)
    return runs


def _scaling(image: Image, cards: list[str]) -> _Scaling | None:
    """None if the samples are their own values, or have only changed their sign."""
    scale, zero = value_of(cards, "BSCALE"), value_of(cards, "BZERO")
    scaling = _Scaling(1.0 if scale is None else float(scale), float(zero or 0))
    changes_sign = image.samples.dtype.kind != image.samples.stored.kind
    return None if changes_sign or scaling == _Scaling(1, 0) else scaling


def _pages(image: Image, scaling: _Scaling | None, slices: range, path: Path) -> Iterator[Page]:
    blank = image.samples.no_data
    for stored in image.pages(path, [slices]):
        values = stored if scaling is None else _physical(stored, scaling)
        yield Page(values if blank is None else np.ma.array(values, mask=stored == blank))


def _physical(stored: Array, scaling: _Scaling) -> Array:
    """In float32 where that holds each stored number."""
    values = stored * np.float64(scaling.scale)
    values += scaling.zero
    return values.astype(np.result_type(stored.dtype, np.float32), copy=False)
