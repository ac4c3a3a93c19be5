"""Decoding a part of a TIFF directory for the analyses, with all that marks pixels as missing."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tifffile import TiffPage

from patchica.common.arrays import Array
from patchica.images.formats.pages import DecodedPage, bands, decoder_threads
from patchica.images.formats.stored import MAX_UINT8, Metadata
from patchica.images.formats.tiff.fields import no_data_number, whole_no_data
from patchica.images.formats.tiff.layout import Address, SampleLayout
from patchica.images.formats.tiff.meaning import RENDERED_SPACES
from patchica.images.formats.tiff.samples import (
    checked_page,
    opened,
    plane_count,
    read_block,
    rendered_as_rgb,
    segment_indices,
)
from patchica.images.formats.tiff.sidecars import sidecar_mask, sidecar_no_data

# Text gives a marker like -3.40282e+38 too roughly to be equal, and no data comes near one.
_HUGE_MARKER = 1e30
_MARKER_TOLERANCE = 1e-5  # relative, for a marker that was written with six digits


class PageSelection(NamedTuple):
    """Which samples of a directory to decode."""

    address: Address
    repeat: int  # which page, where one directory stands for several
    slices: range
    channels: list[int]


class SampleMeaning(NamedTuple):
    """What a directory's samples are, and what marks some of them as missing."""

    layout: SampleLayout
    metadata: Metadata
    no_data: bytes  # the text of GDAL's tag
    mask: Address | None


def decode_selection(
    selection: PageSelection, meaning: SampleMeaning, path: Path
) -> Iterator[DecodedPage]:
    layout, metadata, no_data, mask = meaning
    with opened(path) as file:
        page = checked_page(path, file, selection.address)
        if layout.photometric in RENDERED_SPACES and metadata.color == "rgb":
            block = rendered_as_rgb(page)[None]
        else:
            block = _samples(page, selection)
        hidden = hidden_pixels(path, page, selection, mask, sidecar_mask(path, layout.sides))
    if metadata.alpha and metadata.maximum is None:
        _widen_alpha(block[..., -1])
    markers = sidecar_no_data(path)
    for index, samples in enumerate(block):
        whole = DecodedPage(samples, metadata, layout.orientation)
        for channel, band in zip(selection.channels, bands(whole), strict=False):
            colors = band.samples[..., :-1] if metadata.alpha else band.samples
            absent = marked_no_data(colors, markers.get(channel, no_data))
            if hidden is not None:
                absent = absent | hidden[index].any(axis=2, keepdims=True)
            if np.any(absent):
                shown = np.ma.array(band.samples, mask=np.broadcast_to(absent, band.samples.shape))
                band = DecodedPage(shown, metadata, layout.orientation)
            yield band


def hidden_pixels(
    path: Path,
    page: TiffPage,
    selection: PageSelection,
    mask: Address | None,
    in_sidecar: Array | None,
) -> Array | None:
    """(slices, H, W, 1 or channels): what is missing whatever its value."""
    found = [each for each in (_unwritten(page, selection), in_sidecar) if each is not None]
    if mask is not None:
        first_slice = PageSelection(mask, repeat=0, slices=range(1), channels=[0])
        found.append(_samples(checked_page(path, page.parent, mask), first_slice) == 0)
    if not found:
        return None
    hidden = reduce(or_, found)  # One mask serves all slices.
    return np.broadcast_to(hidden, (len(selection.slices), *hidden.shape[1:]))


def _samples(page: TiffPage, selection: PageSelection) -> Array:
    """(slices, H, W, channels)."""
    if plane_count(page) > 1:
        return read_block(
            page, selection.repeat, selection.slices, selection.channels, decoder_threads()
        )
    block = read_block(page, selection.repeat, selection.slices, [0], decoder_threads())
    return (
        block
        if selection.channels == list(range(block.shape[3]))
        else block[..., selection.channels]
    )


def _widen_alpha(alpha: Array) -> None:
    """GIS programs write 255 for opaque in wider integers too."""
    if alpha.dtype.kind in "iu" and alpha.max() == MAX_UINT8:
        alpha[alpha == MAX_UINT8] = np.iinfo(alpha.dtype).max


def _unwritten(page: TiffPage, selection: PageSelection) -> Array | None:
    """(slices, H, W, planes): the tiles that a sparse file leaves out."""
    if page.is_contiguous or all(page.databytecounts):
        return None
    planes = selection.channels if plane_count(page) > 1 else [0]
    shape = (len(selection.slices), page.imagelength, page.imagewidth, len(planes))
    missing = np.zeros(shape, bool)
    for place, plane in enumerate(planes):
        for index in segment_indices(page, plane, selection.slices):
            if not page.databytecounts[index]:
                _, (*_, top, left, _), (_, height, width, _) = page.decode(None, index)
                missing[:, top : top + height, left : left + width, place] = True
    return missing


def marked_no_data(samples: Array, text: bytes) -> Array:
    """Where the samples equal GDAL's marker, as (H, W, 1); or else just False."""
    if samples.dtype.kind != "f":
        whole = whole_no_data(text, samples.dtype)
        marked = np.array(False) if whole is None else samples == whole
    else:
        marked = _equal_floats(samples, float(no_data_number(text)))
    if not marked.any():
        return np.array(False)
    # In 8-bit colour, the marker is an ordinary value of one channel, as 0 is in pure red.
    if samples.itemsize == 1:
        return np.all(marked, axis=2)[..., None]
    return np.any(marked, axis=2)[..., None]


def _equal_floats(samples: Array, marker: float) -> Array:
    """Where the samples equal the marker, also as float32 rounds it. NaN needs no marking."""
    if np.isnan(marker):
        return np.array(False)
    if abs(marker) > _HUGE_MARKER:
        bound = np.float64(min(abs(marker), np.finfo(float).max) * (1 - _MARKER_TOLERANCE))
        return samples >= bound if marker > 0 else samples <= -bound
    with np.errstate(over="ignore"):
        return (samples == marker) | (samples == np.float32(marker))
