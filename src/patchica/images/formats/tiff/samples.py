"""Decoding the samples of a TIFF directory, or a part of them."""

import math
import mmap
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    FILLORDER,
    PHOTOMETRIC,
    SAMPLEFORMAT,
    TIFF,
    TiffFile,
    TiffPage,
)

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.exif import turned_upright
from patchica.images.formats.library_logs import unprinted_logs
from patchica.images.formats.refusals import damaged, forbidden, unsupported
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.layout import JPEG_COMPRESSIONS, Address, Directory

_MIRRORINGS = 4  # Orientations 5 to 8 are those from 1 to 4, transposed.
_BUFFER_BYTES = 2**22  # of compressed strips at a time; tifffile would read 256 MB


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    """Whatever goes wrong in this block becomes one message that names the file."""
    try:
        with unprinted_logs():
            yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise forbidden(path, error) from error
    except NotImplementedError as error:
        raise unsupported(path, f"a rare feature ({error})") from error
    except Exception as error:  # A damaged file can raise nearly anything.
        raise damaged(path, str(error).partition("\n")[0] or "it is damaged") from error


def plane_count(page: TiffPage) -> int:
    """How many channels are stored apart; 1 if they are interleaved.

    tifffile's `shaped` is (planes, slices, rows, columns, interleaved channels).
    """
    return page.shaped[0]


def page_at(file: TiffFile, offset: int, index: int) -> TiffPage:
    if offset == file.pages.first.offset:
        return file.pages.first
    file.filehandle.seek(offset)
    return TiffPage(file, index)


@contextmanager
def opened(path: Path) -> Iterator[TiffFile]:
    with named_errors(path), TiffFile(path, is_scanimage=False) as file:
        yield file


def checked_page(path: Path, file: TiffFile, address: Address) -> TiffPage:
    """The page, mended where tifffile would misread it, and refused if segments are missing."""
    page = page_at(file, *address)
    if file.is_lsm:  # tifffile mends the offsets and sizes of its strips as it opens it.
        mended = file.pages[address.index_in_file]
        page.dataoffsets, page.databytecounts = mended.dataoffsets, mended.databytecounts
    if page.compression in JPEG_COMPRESSIONS and plane_count(page) > 1:
        page.photometric = PHOTOMETRIC.MINISBLACK  # Or tifffile decodes each plane as RGB.
    elif page.compression == COMPRESSION.JPEG and page.shaped[-1] == 3 and page.extrasamples:
        # Or it takes three bands for YCbCr, though they have no JFIF marker to say so.
        page.photometric = PHOTOMETRIC.RGB
        page.extrasamples = ()
    _check_segments(path, page)
    return page


def read_pages(path: Path, directories: Sequence[Directory], repeats: int) -> Iterator[Array]:
    """`repeats` is above 1 where one directory stands for that many, which follow without gaps."""
    with opened(path) as file:
        for directory in directories:
            page = checked_page(path, file, directory.address)
            for repeat, slices in product(range(repeats), directory.layout.slabs):
                block = read_block(page, repeat, slices, range(plane_count(page)))
                yield from map(np.ascontiguousarray, block)


def read_block(
    page: TiffPage, repeat: int, slices: range, planes: Sequence[int], threads: int = 1
) -> Array:
    """(slices, H, W, C), without decoding other slabs or planes."""
    all_planes, depth, *_ = page.shaped
    is_whole = repeat == 0 and len(slices) == depth and list(planes) == list(range(all_planes))
    if _is_beyond_tifffile(page):
        block = _by_libtiff(page, as_rgb=False).reshape(page.shaped)[list(planes)]
    elif is_whole and not _masks_nans(page):
        workers = min(threads, max(1, page.maxworkers))
        block = page.asarray(squeeze=False, maxworkers=workers, buffersize=_BUFFER_BYTES)
    else:
        block = np.empty((len(planes), len(slices), *page.shaped[2:]), page.dtype)
        for plane, out in zip(planes, block, strict=True):
            if page.is_final:  # uncompressed, and in one piece
                _read_plain(page, repeat * all_planes + plane, slices, out)
            else:
                _read_segments(page, plane, slices, out)
    return block[0] if len(block) == 1 else np.moveaxis(block[..., 0], 0, -1)


def rendered_as_rgb(page: TiffPage) -> Array:
    """As 8-bit RGB. tifffile converts no colours, and reads no subsampled chroma outside JPEG."""
    if (
        page.compression in TIFF.IMAGE_COMPRESSIONS - JPEG_COMPRESSIONS
    ):  # libtiff would give a blank.
        raise NotImplementedError("YCbCr or Lab colours inside another image format")
    # libtiff mirrors the picture as its orientation says, but does not transpose it.
    mirroring = (page.tags.valueof(TagCode.ORIENTATION, 1) - 1) % _MIRRORINGS + 1
    return turned_upright(_by_libtiff(page, as_rgb=True)[..., :3], mirroring)


def segment_indices(page: TiffPage, plane: int, slices: range) -> list[int]:
    """Of the strips or tiles of a slab."""
    planes, depth, *_ = page.shaped
    slab_count = math.ceil(depth / page.tiledepth)
    indices = np.arange(math.prod(page.chunked)).reshape(planes, slab_count, -1)
    return indices[plane, slices.start // page.tiledepth].tolist()


def _check_segments(path: Path, page: TiffPage) -> None:
    """tifffile would fill in a missing strip or tile without a word."""
    offsets, sizes = page.dataoffsets, page.databytecounts
    if page.is_contiguous and not page.is_subsampled:
        offsets, sizes = offsets[:1], (page.nbytes,)
    elif min(len(offsets), len(sizes)) < math.prod(page.chunked):
        raise damaged(path, "some of its strips or tiles are missing")
    may_be_sparse = (
        page.is_tiled or page.is_geotiff or page.is_gdal or TagCode.GDAL_NODATA in page.tags
    )
    for offset, length in zip(offsets, sizes, strict=False):
        is_absent = not (may_be_sparse or (offset and length))
        if is_absent or offset + length > page.parent.filehandle.size:
            raise damaged(path, "some of its strips or tiles are missing")


def _is_beyond_tifffile(page: TiffPage) -> bool:
    """GDAL keeps alpha in LERC's mask, and libtiff can reverse the bits of a WebP strip."""
    if page.compression == COMPRESSION.LERC:
        return page.dtype == np.uint8 and page.extrasamples[-1:] == (EXTRASAMPLE.UNASSALPHA,)
    return page.compression == COMPRESSION.WEBP and page.fillorder == FILLORDER.LSB2MSB


def _masks_nans(page: TiffPage) -> bool:
    """LERC keeps NaNs in a mask, which tifffile ignores."""
    return page.compression == COMPRESSION.LERC and page.sampleformat == SAMPLEFORMAT.IEEEFP


def _by_libtiff(page: TiffPage, as_rgb: bool) -> Array:
    """libtiff gets a copy-on-write map of the file, whose header points to this directory."""
    form = page.parent.tiff.offsetformat
    with mmap.mmap(page.parent.filehandle.fileno(), 0, access=mmap.ACCESS_COPY) as data:
        struct.pack_into(form, data, struct.calcsize(form), page.offset)
        return imagecodecs.tiff_decode(data, 0, asrgb=as_rgb)


def _read_plain(page: TiffPage, planes_before: int, slices: range, out: Array) -> None:
    _, depth, *_ = page.shaped
    slices_before = planes_before * depth + slices.start
    handle = page.parent.filehandle
    handle.seek(page.dataoffsets[0] + slices_before * out[0].nbytes)
    handle.read_array(out.dtype.newbyteorder(page.parent.byteorder), out.size, out=out)


def _read_segments(page: TiffPage, plane: int, slices: range, out: Array) -> None:
    handle = page.parent.filehandle
    for index in segment_indices(page, plane, slices):
        handle.seek(page.dataoffsets[index])
        data = handle.read(page.databytecounts[index]) or None
        segment, (*_, top, left, _), (_, height, width, _) = page.decode(
            data, index, jpegtables=page.jpegtables
        )
        part = out[:, top : top + height, left : left + width]
        depth, rows, columns, _ = part.shape
        part[...] = page.nodata if segment is None else segment[:depth, :rows, :columns]
        if data and _masks_nans(page):
            _, valid = imagecodecs.lerc_decode(data, masks=True)
            if valid is not None:
                part[:, ~valid.reshape(-1, width)[:rows, :columns]] = np.nan
