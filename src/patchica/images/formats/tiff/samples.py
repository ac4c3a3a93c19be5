"""What a TIFF directory's samples are, and decoding them a page at a time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from tifffile import PHOTOMETRIC, TIFF, TiffFile, TiffFrame, TiffPage

from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError
from patchica.common.settings import MAX_PIXELS
from patchica.images.formats.tiff.directories import Code, Tag, bytes_of
from patchica.images.formats.tiff.native import is_tile_side
from patchica.images.reading import camera_raw, check_pixels

_JPEG = {6, 7, 33007, 34892}
_MOST_SAMPLES = 4 * MAX_PIXELS


@dataclass(frozen=True)
class Layout:
    """Directories with equal layouts can be pages of one image."""

    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    bits: int | None  # None where the channels differ
    photometric: int
    from_ycbcr: bool
    extra_samples: tuple[int, ...]
    color_map: bytes
    compressed: bool
    predictor: bool
    tile: tuple[int, int] | None
    orientation: int  # the one to apply

    @classmethod
    def of(cls, path: Path, page: TiffPage, tags: Sequence[Tag], may_turn: bool) -> Self:
        check_page(path, page)
        assert page.dtype is not None
        in_jpeg = page.compression in _JPEG and page.planarconfig == 1 and not page.extrasamples
        from_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and in_jpeg
        is_palette = page.photometric == PHOTOMETRIC.PALETTE
        tile = (page.tilelength, page.tilewidth)
        orientation = page.tags.valueof(Code.ORIENTATION, 1) if may_turn else 1
        is_whole_bytes = page.dtype.kind in "iu" and page.bitspersample == 8 * page.dtype.itemsize
        return cls(
            shape=page.shape,
            axes=page.axes.translate(str.maketrans("ZYXS", "khwc")),
            dtype=page.dtype,
            bits=page.bitspersample if isinstance(page.bitspersample, int) else None,
            photometric=int(PHOTOMETRIC.RGB if from_ycbcr else page.photometric),
            from_ycbcr=from_ycbcr,
            extra_samples=tuple(map(int, page.extrasamples)),
            color_map=bytes_of(tags, Code.COLOR_MAP) if is_palette else b"",
            compressed=page.compression != 1,
            predictor=page.compression != 1 and page.predictor != 1 and is_whole_bytes,
            tile=tile if all(map(is_tile_side, tile)) else None,
            orientation=int(orientation) if orientation in range(1, 9) else 1,
        )

    @property
    def transposed(self) -> bool:
        return self.orientation > 4


class Directory(NamedTuple):
    offset: int
    index_in_file: int  # in the main chain: its own, or its parent's
    place: int  # the same, counting only those with samples
    sub_ifd: int | None
    tags: list[Tag]
    layout: Layout


def check_page(path: Path, page: TiffPage) -> None:
    if page.is_dng or page.photometric == PHOTOMETRIC.CFA:
        raise camera_raw(path)
    check_pixels(path, page.imagewidth, page.imagelength)
    tile = page.tiledepth * page.tilelength * page.tilewidth
    if max(page.imagewidth * page.imagelength, tile) * page.samplesperpixel > _MOST_SAMPLES:
        raise InputError(
            f"{path} has more than {_MOST_SAMPLES:,} samples in a page or tile, the limit. "
            "Crop it or split its channels."
        )
    if page.dtype is None:
        raise _unsupported(path, f"{page.bitspersample} bits in sample format {page.sampleformat}")
    if page.compression not in TIFF.DECOMPRESSORS:
        raise _unsupported(
            path, f"compression {getattr(page.compression, 'name', page.compression)}"
        )


def damaged(path: Path, reason: str) -> DamagedFileError:
    return DamagedFileError(f"Cannot read {path} as an image ({reason}). Get another copy of it.")


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    except NotImplementedError as error:
        raise _unsupported(path, str(error)) from error
    except Exception as error:  # A damaged file can raise nearly anything.
        raise damaged(path, str(error).partition("\n")[0] or "it is damaged") from error


def page_at(file: TiffFile, offset: int, index: int) -> TiffPage:
    file.filehandle.seek(offset)
    return TiffPage(file, index)


def read_pages(path: Path, directories: Sequence[Directory], repeats: int) -> Iterator[Array]:
    """`repeats` is above 1 where one directory stands for that many, which follow without gaps."""
    with named_errors(path), TiffFile(path, is_scanimage=False) as file:
        for directory in directories:
            # tifffile mends the offsets and sizes of an LSM file's strips as it opens it.
            if file.is_lsm:
                page = file.pages[directory.index_in_file]
            else:
                page = page_at(file, directory.offset, directory.index_in_file)
            _check_segments(path, page)
            for block in _blocks(page, repeats):
                for planes in block.swapaxes(0, 1):
                    pixels = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
                    yield np.ascontiguousarray(pixels)


def _check_segments(path: Path, page: TiffPage | TiffFrame) -> None:
    """tifffile fills in what is missing."""
    key, size = page.keyframe, page.parent.filehandle.size
    assert key is not None
    offsets, sizes = page.dataoffsets, page.databytecounts
    if key.is_contiguous:
        offsets, sizes = offsets[:1], (key.nbytes,)
    elif min(len(offsets), len(sizes)) < math.prod(key.chunked):
        raise damaged(path, "some of its strips or tiles are missing")
    may_be_sparse = key.is_tiled or key.is_geotiff or key.is_gdal or Code.NO_DATA in key.tags
    for offset, length in zip(offsets, sizes, strict=False):
        if offset + length > size or not (may_be_sparse or (offset and length)):
            raise damaged(path, "some of its strips or tiles are missing")


def _blocks(page: TiffPage | TiffFrame, repeats: int) -> Iterator[Array]:
    """Each has tifffile's five axes: planes, slices, rows, columns and samples."""
    key, handle = page.keyframe, page.parent.filehandle
    assert key is not None
    assert key.dtype is not None
    planes, depth, *plane = key.shaped
    if repeats == 1 and depth == 1:
        yield page.asarray(squeeze=False, maxworkers=1)
    elif key.is_final:
        dtype, count = key.dtype.newbyteorder(page.parent.byteorder), math.prod(plane)
        for repeat, index in np.ndindex(repeats, depth):
            block = np.empty((planes, 1, *plane), key.dtype)
            for channel in range(planes):
                before = (repeat * planes + channel) * depth + index
                handle.seek(page.dataoffsets[0] + before * count * dtype.itemsize)
                block[channel, 0] = handle.read_array(dtype, count).reshape(plane)
            yield block
    else:
        yield from _slabs(key)


def _slabs(page: TiffPage) -> Iterator[Array]:
    """A volume, as many slices at a time as a tile is deep."""
    planes, depth, *plane = page.shaped
    handle, starts = page.parent.filehandle, range(0, depth, page.tiledepth)
    indices = np.arange(math.prod(page.chunked)).reshape(planes, len(starts), -1)
    for slab, start in enumerate(starts):
        slices = min(page.tiledepth, depth - start)
        block = np.full((planes, slices, *plane), page.nodata, page.dtype)
        for index in indices[:, slab].ravel().tolist():
            handle.seek(page.dataoffsets[index])
            data = handle.read(page.databytecounts[index]) or None
            segment, (channel, _, top, left, _), _ = page.decode(
                data, index, jpegtables=page.jpegtables
            )
            if segment is not None:
                part = block[
                    channel, :, top : top + segment.shape[1], left : left + segment.shape[2]
                ]
                part[...] = segment[:slices, : part.shape[1], : part.shape[2]]
        yield block


def _unsupported(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} is a kind of TIFF that cannot be read ({what}). Save it as a plain TIFF with the "
        "program that made it."
    )
