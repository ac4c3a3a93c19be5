"""From one image file to its pictures, as arrays."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.settings import Reading
from patchica.images.appearance import appearance
from patchica.images.formats.files import STACK_SUFFIXES, is_fits, list_pages
from patchica.images.formats.pages import Page, Run
from patchica.images.stacks import ArrayCache, Stack


def read_image(path: str | os.PathLike[str]) -> Array:
    """Read the first picture in an image file, upright and in the file's own dtype.

    That is the first page, frame, slice or band that is not a thumbnail. Samples with fewer bits
    than their dtype are scaled to its range, and FITS files give their physical values.

    Returns
    -------
    ndarray of shape (H, W) for grey, or (H, W, C) for grey and alpha (C = 2), RGB (3) and
    RGBA (4). Colours are not multiplied by alpha. Pixels that the file marks as missing are NaN;
    an integer TIFF that has some gives a masked array, and an integer FITS file floats.

    Raises
    ------
    InputError
        If the file is missing, damaged, not an image or larger than `MAX_PIXELS`.

    Examples
    --------
    >>> import patchica
    >>> import patchica
    >>> patchica.read_image(patchica.sample_photographs()[0]).shape
    (512, 512, 3)
    """
    file = Path(path)
    if file.suffix.lower() in STACK_SUFFIXES:
        return Stack.open(file, Reading(), ArrayCache()).image(file, 0)
    pixels = Frame(list_pages(file)[0], 0, Bookmark()).pixels(file)
    if np.ma.is_masked(pixels) and is_fits(file):  # As astropy gives it.
        return np.ma.filled(pixels.astype(np.result_type(pixels.dtype, np.float32)), np.nan)
    return pixels


class Bookmark(threading.local):
    """Where each thread is in a run. Images are read in rising order, so it can mostly go on."""

    run: Run | None = None
    pages: Iterator[Page] = iter(())
    passed = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Bookmark, ()  # A worker reads for itself.

    def page(self, path: Path, run: Run, place: int) -> Page:
        if run is not self.run or place < self.passed:
            self.pages, self.passed = run.decode(path), 0
        pages, self.run, self.pages = self.pages, None, iter(())
        page = next(islice(pages, place - self.passed, None))
        if place + 1 < run.count:
            self.run, self.pages, self.passed = run, pages, place + 1
        return page


@dataclass(frozen=True)
class Frame:
    """One picture of an image file."""

    run: Run
    place: int
    bookmark: Bookmark = field(repr=False, compare=False)

    def pixels(self, path: Path) -> Array:
        return appearance(self.bookmark.page(path, self.run, self.place))
