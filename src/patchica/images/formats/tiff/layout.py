"""What a TIFF directory's samples are, and whether they can be read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, TIFF, TiffPage

from patchica.common.errors import InputError
from patchica.common.settings import MAX_PIXELS
from patchica.images.formats.exif import ORIENTATIONS, TRANSPOSED_ORIENTATIONS, UPRIGHT
from patchica.images.formats.refusals import camera_raw, check_pixels, unsupported
from patchica.images.formats.stored import MAX_PICTURE_CHANNELS, page_shape, stack_shape
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import Tag, bytes_of
from patchica.images.formats.tiff.native import is_tile_side

JPEG_COMPRESSIONS = {
    COMPRESSION.OJPEG,
    COMPRESSION.JPEG,
    COMPRESSION.ALT_JPEG,
    COMPRESSION.JPEG_LOSSY,
}
_MOST_SAMPLES = MAX_PICTURE_CHANNELS * MAX_PIXELS


@dataclass(frozen=True)
class SampleLayout:
    """Directories with equal layouts can be pages of one image."""

    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    bits: int | None  # None where the channels differ
    photometric: int
    from_ycbcr: bool  # whether the JPEG decoder turns YCbCr into RGB
    extra_samples: tuple[int, ...]
    color_map: bytes
    compressed: bool
    predictor: bool
    tile: tuple[int, int] | None
    tile_depth: int
    orientation: int  # the one to apply

    @classmethod
    def of(cls, path: Path, page: TiffPage, tags: Sequence[Tag], may_turn: bool) -> Self:
        check_page(path, page)
        assert page.dtype is not None
        is_interleaved = page.planarconfig == PLANARCONFIG.CONTIG
        in_jpeg = page.compression in JPEG_COMPRESSIONS and is_interleaved and not page.extrasamples
        is_compressed = page.compression != COMPRESSION.NONE
        from_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and in_jpeg
        is_palette = page.photometric == PHOTOMETRIC.PALETTE
        tile = (page.tilelength, page.tilewidth)
        orientation = page.tags.valueof(TagCode.ORIENTATION, UPRIGHT) if may_turn else UPRIGHT
        is_whole_bytes = page.dtype.kind in "iu" and page.bitspersample == 8 * page.dtype.itemsize
        return cls(
            shape=page.shape,
            axes=page.axes.translate(str.maketrans("ZYXS", "khwc")),
            dtype=page.dtype,
            bits=page.bitspersample if isinstance(page.bitspersample, int) else None,
            photometric=int(PHOTOMETRIC.RGB if from_ycbcr else page.photometric),
            from_ycbcr=from_ycbcr,
            extra_samples=tuple(map(int, page.extrasamples)),
            color_map=bytes_of(tags, TagCode.COLOR_MAP) if is_palette else b"",
            compressed=is_compressed,
            predictor=is_compressed and page.predictor != PREDICTOR.NONE and is_whole_bytes,
            tile=tile if all(map(is_tile_side, tile)) else None,
            tile_depth=page.tiledepth,
            orientation=int(orientation) if orientation in ORIENTATIONS else UPRIGHT,
        )

    @property
    def transposed(self) -> bool:
        return self.orientation in TRANSPOSED_ORIENTATIONS

    @property
    def sides(self) -> tuple[int, int]:
        return page_shape(self.shape, self.axes)[:2]

    @property
    def area(self) -> int:
        return math.prod(self.sides)

    @property
    def channels(self) -> int:
        return page_shape(self.shape, self.axes)[2]

    @property
    def depth(self) -> int:
        return math.prod(stack_shape(self.shape, self.axes))

    @property
    def slabs(self) -> list[range]:
        """The slices of a volume that are decoded together."""
        slices = range(self.depth)
        return [slices[start : start + self.tile_depth] for start in slices[:: self.tile_depth]]


class Address(NamedTuple):
    """What tifffile needs to find a directory again."""

    offset: int
    index_in_file: int


class Directory(NamedTuple):
    offset: int
    index_in_file: int  # in the main chain: its own, or its parent's
    place: int  # the same, counting only those with samples
    sub_ifd: int | None  # which of its parent's SubIFDs it is, if it has a parent
    tags: list[Tag]
    layout: SampleLayout

    @property
    def address(self) -> Address:
        return Address(self.offset, self.index_in_file)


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
        kind = getattr(page.sampleformat, "name", page.sampleformat)
        raise unsupported(path, f"samples of {page.bitspersample} bits in the format {kind}")
    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise unsupported(path, f"the compression {name}")
    if page.predictor not in TIFF.UNPREDICTORS:
        raise unsupported(path, f"the predictor {page.predictor}")
