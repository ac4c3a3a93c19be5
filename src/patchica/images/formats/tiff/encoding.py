"""How an image's samples are laid out in TIFF: the tags that say so, and the strips or tiles."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC

from patchica.common.arrays import Array
from patchica.images.formats.stored import Alpha, Color, StoredImage
from patchica.images.formats.tiff.directories import Code, Dialect, Tag
from patchica.images.formats.tiff.native import Native

COLORS: dict[int, Color] = {0: "inverted", 1: "grey", 2: "rgb", 3: "palette", 5: "cmyk"}
ALPHAS: dict[int, Alpha] = {1: "premultiplied", 2: "straight"}
SAMPLE_FORMATS = {"b": 1, "u": 1, "i": 2, "f": 3}

_COLOR_CHANNELS = {2: 3, 5: 4, 6: 3, 8: 3, 9: 3, 10: 3}  # RGB, CMYK, YCbCr and kinds of Lab
_STRIP_BYTES = 2**18
_DEFLATE_LEVEL = 4


def photometric(image: StoredImage, native: Native) -> int:
    channels, color = image.page_shape[2], image.metadata.color
    if color is None:
        color = "rgb" if channels in (3, 4) else "grey"
    if color == "other":
        return PHOTOMETRIC.MINISBLACK if native.photometric is None else native.photometric
    return next(code for code, name in COLORS.items() if name == color)


def extra_samples(image: StoredImage, native: Native) -> list[int]:
    channels, metadata = image.page_shape[2], image.metadata
    extras = [0] * (channels - _COLOR_CHANNELS.get(photometric(image, native), 1))
    if native.extra_samples is not None and len(native.extra_samples) < channels:
        extras = list(native.extra_samples)
    alpha = "straight" if metadata.color is None and channels in (2, 4) else None
    alpha = metadata.alpha or alpha
    if alpha and channels > 1:
        extras[-1:] = [code for code, name in ALPHAS.items() if name == alpha]
    return extras


def written_shape(image: StoredImage, volumetric: bool = False) -> tuple[int, ...]:
    if re.fullmatch("k*(hwc?|ck?hw)" if volumetric else "k*(hwc?|chw)", image.axes):
        return image.shape
    return image.stack_shape + image.page_shape[: 3 if "c" in image.axes else 2]


def needs_shapes(images: Sequence[StoredImage]) -> bool:
    """Whether stacking the pages that look alike would give other shapes than these."""
    looks = {(image.page_shape, image.dtype, image.metadata.color) for image in images}
    return len(looks) < len(images) or any(
        len(image.stack_shape) > 1
        or image.stack_shape == (1,)
        or ("c" in image.axes and image.page_shape[2] == 1)
        for image in images
    )


class Encoding:
    def __init__(self, image: StoredImage, native: Native, dialect: Dialect) -> None:
        self.image, self.native, self._dialect = image, native, dialect
        self.height, self.width, self.channels = image.page_shape
        self.depth = image.stack_shape[-1] if native.volumetric else 1
        is_planar = re.fullmatch("k*ck?hw" if native.volumetric else "k*chw", image.axes)
        self.planes = self.channels if is_planar else 1
        self.bits = self._bits()
        self.is_packed = self.bits != 8 * image.dtype.itemsize
        self.has_predictor = native.predictor and native.compressed and not self.is_packed
        row = self.width * self.channels // self.planes * image.dtype.itemsize
        rows = max(1, _STRIP_BYTES // row) if native.compressed else self.height
        self.rows, self.columns = native.tile or (min(rows, self.height), self.width)

    @property
    def segment_count(self) -> int:
        """In one directory."""
        in_a_plane = math.ceil(self.height / self.rows) * math.ceil(self.width / self.columns)
        return self.planes * self.depth * in_a_plane

    @property
    def holds_maximum(self) -> bool:
        return self.image.metadata.maximum in (None, 2 ** (self.bits - self._is_signed) - 1)

    @cached_property
    def tags(self) -> list[Tag]:
        native, maximum = self.native, self.image.metadata.maximum
        compression = COMPRESSION.ADOBE_DEFLATE if native.compressed else COMPRESSION.NONE
        longs = {Code.WIDTH: self.width, Code.HEIGHT: self.height}
        shorts: dict[Code, list[int]] = {
            Code.BITS: [self.bits] * self.channels,
            Code.COMPRESSION: [compression],
            Code.PHOTOMETRIC: [photometric(self.image, native)],
            Code.SAMPLES: [self.channels],
            Code.EXTRA_SAMPLES: extra_samples(self.image, native),
            Code.COLOR_MAP: self._color_map(),
        }
        if native.tile:
            longs |= {Code.TILE_HEIGHT: self.rows, Code.TILE_WIDTH: self.columns}
        else:
            longs[Code.ROWS_PER_STRIP] = self.rows
        if native.volumetric:
            longs[Code.DEPTH] = self.depth
        if native.volumetric and native.tile:
            longs[Code.TILE_DEPTH] = 1
        if self.channels > 1:
            shorts[Code.PLANAR] = [2 if self.planes > 1 else 1]
        if self.has_predictor:
            shorts[Code.PREDICTOR] = [2]
        if self.image.dtype.kind in "if":
            shorts[Code.SAMPLE_FORMAT] = [SAMPLE_FORMATS[self.image.dtype.kind]] * self.channels
        if maximum and not self.holds_maximum and 0 < maximum < 2**16:
            shorts[Code.MAXIMUM] = [maximum] * self.channels
        tag = self._dialect.tag
        return [tag(code, DATATYPE.LONG, [number]) for code, number in longs.items()] + [
            tag(code, DATATYPE.SHORT, numbers) for code, numbers in shorts.items() if numbers
        ]

    def segments(self, page: Array) -> Iterator[bytes | bytearray]:
        """Plane after plane."""
        planes = np.moveaxis(page, 2, 0)[..., None] if self.planes > 1 else [page]
        for plane in planes:
            for top in range(0, self.height, self.rows):
                for left in range(0, self.width, self.columns):
                    yield self._encode(plane[top : top + self.rows, left : left + self.columns])

    @property
    def _is_signed(self) -> bool:
        return self.image.dtype.kind == "i"

    def _bits(self) -> int:
        """Fewer than the dtype has, where that gives back the same dtype and maximum."""
        dtype, maximum = self.image.dtype, self.image.metadata.maximum or 0
        bits, whole = maximum.bit_length(), 8 * dtype.itemsize
        fewest = 2 if dtype.itemsize == 1 else whole // 2 + 1
        if dtype.kind == "u" and maximum == 2**bits - 1 and fewest <= bits < whole:
            return bits
        return 1 if dtype.kind == "b" else whole

    def _color_map(self) -> list[int]:
        metadata = self.image.metadata
        if metadata.color != "palette" or not metadata.palette:
            return []
        table = np.zeros((2 ** min(self.bits, 16), 3), int)
        colors = [color[:3] for color in metadata.palette[: len(table)]]
        table[: len(colors)] = colors
        return (table // 257 if self.native.short_palette else table).T.ravel().tolist()

    def _encode(self, part: Array) -> bytes | bytearray:
        if self.native.tile and part.shape[:2] != (self.rows, self.columns):
            lacking = (0, self.rows - part.shape[0]), (0, self.columns - part.shape[1]), (0, 0)
            part = np.pad(part, lacking)
        if self.has_predictor:
            part = np.diff(part, axis=1, prepend=np.zeros_like(part[:, :1]))
        if self.bits == 1:
            data = np.packbits(part.reshape(len(part), -1), axis=1).tobytes()
        elif self.is_packed:
            # Each row starts on a byte of its own.
            rows = np.ascontiguousarray(part).reshape(len(part), -1)
            data = b"".join(imagecodecs.packints_encode(row, self.bits) for row in rows)
        else:
            data = part.astype(self._dialect.order + part.dtype.char, copy=False).tobytes()
        return imagecodecs.deflate_encode(data, _DEFLATE_LEVEL) if self.native.compressed else data
