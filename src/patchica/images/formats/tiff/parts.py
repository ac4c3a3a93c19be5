"""Decoding a part of a TIFF directory for the analyses, with all that marks pixels as missing."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, SAMPLEFORMAT, TiffPage

from patchica.common.arrays import Array
from patchica.images.formats.pages import Page, bands, decoder_threads
from patchica.images.formats.stored import Metadata
from patchica.images.formats.tiff.fields import no_data_number, whole_no_data
from patchica.images.formats.tiff.layout import Address, Layout
from patchica.images.formats.tiff.meaning import RENDERED
from patchica.images.formats.tiff.samples import (
    checked_page,
    opened,
    read_block,
    rendered,
    segments,
)
from patchica.images.formats.tiff.sidecars import masked_beside, no_data_beside

# Text gives a marker like -3.40282e+38 too roughly to be equal, and no data comes near one.
_HUGE, _SIX_DIGITS = 1e30, 1e-5
_OPAQUE_BYTE = 255


class Part(NamedTuple):
    address: Address
    repeat: int
    slices: range
    channels: list[int]


def decode_part(
    part: Part, layout: Layout, metadata: Metadata, no_data: bytes, mask: Address | None, path: Path
) -> Iterator[Page]:
    with opened(path) as file:
        page = checked_page(path, file, part.address)
        if layout.photometric in RENDERED and metadata.color == "rgb":
            block = rendered(page)[None]
        else:
            block = _samples(page, part)
        missing = _unwritten(page, part)
        if mask is not None:
            hidden = _samples(checked_page(path, file, mask), Part(mask, 0, range(1), [0])) == 0
            missing = hidden if missing is None else missing | hidden
    if (beside := masked_beside(path, layout.sides)) is not None:
        missing = beside if missing is None else missing | beside
    if metadata.alpha and metadata.maximum is None:
        _widen_alpha(block[..., -1])
    markers = no_data_beside(path)
    for index, samples in enumerate(block):
        whole = Page(samples, metadata, layout.orientation)
        for channel, band in zip(part.channels, bands(whole), strict=False):
            absent = _no_data(band, markers.get(channel, no_data))
            if missing is not None:
                absent = absent | missing[index % len(missing)]
            if np.any(absent):
                shown = np.ma.array(band.samples, mask=np.broadcast_to(absent, band.samples.shape))
                band = Page(shown, metadata, layout.orientation)
            yield band


def _samples(page: TiffPage, part: Part) -> Array:
    """(slices, H, W, channels)."""
    if page.shaped[0] > 1:
        return read_block(page, part.repeat, part.slices, part.channels, decoder_threads())
    block = read_block(page, part.repeat, part.slices, [0], decoder_threads())
    return block if part.channels == list(range(block.shape[3])) else block[..., part.channels]


def _widen_alpha(alpha: Array) -> None:
    """GIS programs write 255 for opaque in wider integers too."""
    if alpha.dtype.kind in "iu" and alpha.max() == _OPAQUE_BYTE:
        alpha[alpha == _OPAQUE_BYTE] = np.iinfo(alpha.dtype).max


def _unwritten(page: TiffPage, part: Part) -> Array | None:
    """(slices, H, W, 1): the tiles that a sparse file leaves out, and the NaNs that LERC does."""
    is_lerc = page.compression == COMPRESSION.LERC and page.sampleformat == SAMPLEFORMAT.IEEEFP
    if page.is_contiguous or (all(page.databytecounts) and not is_lerc):
        return None
    missing = np.zeros((len(part.slices), page.imagelength, page.imagewidth, 1), bool)
    for plane in part.channels if page.shaped[0] > 1 else [0]:
        for index, data in segments(page, plane, part.slices):
            _, (*_, top, left, _), (_, height, width, _) = page.decode(None, index)
            region = missing[:, top : top + height, left : left + width, 0]
            if data is None:
                region[...] = True
            elif is_lerc:
                _, valid = imagecodecs.lerc_decode(data, masks=True)
                if valid is not None:
                    region |= ~valid.reshape(-1, width)[: region.shape[1], : region.shape[2]]
    return missing


def _no_data(page: Page, text: bytes) -> Array:
    """Where the samples equal GDAL's marker, as (H, W, 1); or else just False."""
    samples = page.samples[..., :-1] if page.metadata.alpha else page.samples
    if samples.dtype.kind != "f":
        whole = whole_no_data(text, samples.dtype)
        marked = np.array(False) if whole is None else samples == whole
    else:
        marked = _equal_floats(samples, float(no_data_number(text)))
    if not marked.any():
        return np.array(False)
    # In 8-bit colour, the marker is an ordinary value of one channel, as 0 is in pure red.
    return (np.all if samples.itemsize == 1 else np.any)(marked, axis=2)[..., None]


def _equal_floats(samples: Array, marker: float) -> Array:
    """Also after a stay in float32. NaN and infinity are missing without being marked."""
    if np.isnan(marker):
        return np.array(False)
    if abs(marker) > _HUGE:
        bound = np.float64(min(abs(marker), np.finfo(float).max) * (1 - _SIX_DIGITS))
        return samples >= bound if marker > 0 else samples <= -bound
    with np.errstate(over="ignore"):
        return (samples == marker) | (samples == np.float32(marker))
