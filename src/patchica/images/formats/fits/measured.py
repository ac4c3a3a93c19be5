"""Which images of a FITS file are pictures, and their physical units."""

from functools import partial
from pathlib import Path

from patchica.images.formats.fits.hdus import list_hdus
from patchica.images.formats.fits.listing import picture_hdus, scaling_of
from patchica.images.formats.fits.reading import read
from patchica.images.formats.quantities import Quantity, equal_to
from patchica.images.formats.stored import StoredImage


def read_measured(path: Path) -> tuple[list[StoredImage], list[Quantity]]:
    images = read(path)
    hdus = list_hdus(path).hdus
    starts = {hdu.start for hdu in picture_hdus(path, hdus)}
    found = []
    for hdu in hdus:
        if hdu.image:
            scaling = scaling_of(path, hdu.image, hdu.cards)
            no_data, is_picture = partial(equal_to, scaling.blank), hdu.start in starts
            found.append(Quantity(no_data, is_picture, scale=scaling.scale, zero=scaling.zero))
    return images, found
