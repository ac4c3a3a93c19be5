"""From one image file to its pictures, as arrays."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.options import About
from patchica.common.settings import ArrayReading, Stacking
from patchica.common.signatures import takes
from patchica.images.appearance import appearance
from patchica.images.formats.files import STACK_SUFFIXES, is_fits, list_pages
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.stacks import ArrayCache, Stack


@dataclass(frozen=True)
class _Arguments(ArrayReading):
    path: Annotated[
        str | os.PathLike[str],
        About("An image file, or a .npy or .mat file with an image or a stack.", takes="path"),
    ]


@takes(_Arguments)
def read_image(arguments: _Arguments) -> Array:
    """Read the first picture in an image file, upright and in the file's own dtype.

    That is the first page, frame, slice or band that is not a thumbnail. Samples with fewer bits
    than their dtype are scaled to its range, and FITS files give their physical values.

    Returns
    -------
    ndarray of shape (H, W) or (H, W, C)
        Grey without a channel axis, or grey and alpha (C = 2), RGB (3) or RGBA (4). Colours are
        not multiplied by alpha. Pixels that the file marks as missing are NaN; an integer TIFF
        that has some gives a masked array, and an integer FITS file gives floats.

    Raises
    ------
    InputError
        If the file is missing, damaged, not an image or larger than 250 megapixels.

    Examples
    --------
    >>> import patchica
    >>> image = patchica.read_image(patchica.sample_photographs()[0])
    >>> image.shape, image.dtype
    ((512, 512, 3), dtype('uint8'))
    """
    file = Path(arguments.path)
    if file.suffix.lower() in STACK_SUFFIXES:
        return Stack.open(file, arguments, ArrayCache(), Stacking()).image(file, 0)
    pixels = FilePage(list_pages(file)[0], 0, DecoderCache()).pixels(file)
    if np.ma.is_masked(pixels) and is_fits(file):  # As astropy gives it.
        return np.ma.filled(pixels.astype(np.result_type(pixels.dtype, np.float32)), np.nan)
    return pixels


class DecoderCache(threading.local):
    """Keeps each thread's decoder open between the pages of a `PageSequence`.

    Images are read in rising order, so the next frame of an animation seldom needs a new start.
    """

    sequence: PageSequence | None = None
    pages: Iterator[DecodedPage] = iter(())
    next_index = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return DecoderCache, ()  # A cluster's worker gets an empty one.

    def page(self, path: Path, sequence: PageSequence, index: int) -> DecodedPage:
        if sequence is self.sequence and index >= self.next_index:
            pages, to_skip = self.pages, index - self.next_index
        else:
            pages, to_skip = sequence.decode(path), index
        # A decoder that fails or has ended must not be kept.
        self.sequence = None
        self.pages = iter(())
        page = next(islice(pages, to_skip, None))
        if index + 1 < sequence.count:
            self.sequence = sequence
            self.pages = pages
            self.next_index = index + 1
        return page


@dataclass(frozen=True)
class FilePage:
    """One picture of an image file."""

    sequence: PageSequence
    index: int
    decoders: DecoderCache = field(repr=False, compare=False)

    def pixels(self, path: Path) -> Array:
        return appearance(self.decoders.page(path, self.sequence, self.index))
