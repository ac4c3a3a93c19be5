"""TIFF and its kin (BigTIFF, OME, ImageJ, GeoTIFF, slides), with samples and tags as stored."""

from patchica.images.formats.tiff.listing import list_pages
from patchica.images.formats.tiff.measured import read_measured
from patchica.images.formats.tiff.reading import read
from patchica.images.formats.tiff.writing import write

__all__ = ["list_pages", "read", "read_measured", "write"]
