"""FITS images and cubes, with their samples as stored and their headers card for card."""

from patchica.images.formats.fits_reading import read
from patchica.images.formats.fits_writing import write

__all__ = ["read", "write"]
