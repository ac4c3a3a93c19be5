"""FITS images and cubes, with their samples as stored and their headers card for card."""

from patchica.images.formats.fits.listing import list_pages
from patchica.images.formats.fits.measured import read_measured
from patchica.images.formats.fits.reading import read
from patchica.images.formats.fits.writing import write

__all__ = ["list_pages", "read", "read_measured", "write"]
