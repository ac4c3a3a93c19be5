"""How an image's samples are laid out in TIFF: the tags that say so, and the strips or tiles."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import imagecodecs
import numpy as np
from tifffile import (
    COMPRESSION,
    DATATYPE,
    EXTRASAMPLE,
    PHOTOMETRIC,
    PLANARCONFIG,
    PREDICTOR,
    SAMPLEFORMAT,
)

from patchica.common.arrays import Array
from patchica.images.formats.stored import (
    CHANNELS_WITH_ALPHA,
    MAX_UINT16,
    WIDEN_TO_16_BITS,
    Alpha,
    Color,
    StoredImage,
)
from patchica.images.formats.tag_codes import TagCode
from patchica.images.formats.tiff.directories import Tag, TiffVariant
from patchica.images.formats.tiff.native import NativeMetadata

COLORS: dict[int, Color] = {
    PHOTOMETRIC.MINISWHITE: "inverted",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.PALETTE: "palette",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
ALPHAS: dict[int, Alpha] = {
    EXTRASAMPLE.ASSOCALPHA: "premultiplied",
    EXTRASAMPLE.UNASSALPHA: "straight",
}
SAMPLE_FORMATS = {
    "b": SAMPLEFORMAT.UINT,
    "u": SAMPLEFORMAT.UINT,
    "i": SAMPLEFORMAT.INT,
    "f": SAMPLEFORMAT.IEEEFP,
}
MAX_PALETTE_BITS = 16  # A colour map has an entry for every index, so deeper ones are cut off.

_COLOR_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
    PHOTOMETRIC.ITULAB: 3,
}
# For files that are written compressed. No data is recorded behind these two.
_STRIP_BYTES = 2**18
_DEFLATE_LEVEL = 4


def photometric(image: StoredImage, native: NativeMetadata) -> int:
    """The PhotometricInterpretation tag: what the colour channels are."""
    channels = image.page_shape[2]
    color = image.metadata.color
    if color is None:
        color = "rgb" if channels in (3, 4) else "grey"
    if color == "other":
        return PHOTOMETRIC.MINISBLACK if native.photometric is None else native.photometric
    return next(code for code, name in COLORS.items() if name == color)


def extra_samples(image: StoredImage, native: NativeMetadata) -> list[int]:
    """The ExtraSamples tag: what each channel after the colours is."""
    channels = image.page_shape[2]
    metadata = image.metadata
    color_channels = _COLOR_CHANNELS.get(photometric(image, native), 1)
    extras: list[int] = [EXTRASAMPLE.UNSPECIFIED] * (channels - color_channels)
    if native.extra_samples is not None and len(native.extra_samples) < channels:
        extras = list(native.extra_samples)
    alpha = "straight" if metadata.color is None and channels in CHANNELS_WITH_ALPHA else None
    alpha = metadata.alpha or alpha
    if alpha and channels > 1:
        extras[-1:] = [code for code, name in ALPHAS.items() if name == alpha]
    return extras


def written_shape(image: StoredImage, volumetric: bool = False) -> tuple[int, ...]:
    """The image's own shape if TIFF has that order of axes, and otherwise page after page."""
    if re.fullmatch("k*(hwc?|ck?hw)" if volumetric else "k*(hwc?|chw)", image.axes):
        return image.shape
    return image.stack_shape + image.page_shape[: 3 if "c" in image.axes else 2]


def needs_shapes(images: Sequence[StoredImage]) -> bool:
    """Whether a description must give the shapes. Without one, readers stack all alike pages."""
    looks = {(image.page_shape, image.dtype, image.metadata.color) for image in images}
    return len(looks) < len(images) or any(
        len(image.stack_shape) > 1
        or image.stack_shape == (1,)
        or ("c" in image.axes and image.page_shape[2] == 1)
        for image in images
    )


class SegmentEncoding:
    """How one image is cut into segments, and how they are compressed."""

    def __init__(self, image: StoredImage, native: NativeMetadata, variant: TiffVariant) -> None:
        self.image = image
        self.native = native
        self._variant = variant
        self.height, self.width, self.channels = image.page_shape
        self.depth = image.stack_shape[-1] if native.volumetric else 1
        is_planar = re.fullmatch("k*ck?hw" if native.volumetric else "k*chw", image.axes)
        self.planes = self.channels if is_planar else 1
        self.bits = self._bits()
        self.is_packed = self.bits != 8 * image.dtype.itemsize
        self.has_predictor = native.predictor and native.compressed and not self.is_packed
        row_bytes = self.width * self.channels // self.planes * image.dtype.itemsize
        rows = max(1, _STRIP_BYTES // row_bytes) if native.compressed else self.height
        self.rows, self.columns = native.tile or (min(rows, self.height), self.width)

    @property
    def segment_count(self) -> int:
        """In one directory."""
        in_a_plane = math.ceil(self.height / self.rows) * math.ceil(self.width / self.columns)
        return self.planes * self.depth * in_a_plane

    @property
    def holds_maximum(self) -> bool:
        """Whether the depth in bits says which value is white."""
        value_bits = self.bits - 1 if self.image.dtype.kind == "i" else self.bits
        return self.image.metadata.maximum in (None, 2**value_bits - 1)

    @cached_property
    def tags(self) -> list[Tag]:
        native = self.native
        maximum = self.image.metadata.maximum
        compression = COMPRESSION.ADOBE_DEFLATE if native.compressed else COMPRESSION.NONE
        longs = {TagCode.IMAGE_WIDTH: self.width, TagCode.IMAGE_LENGTH: self.height}
        shorts: dict[TagCode, list[int]] = {
            TagCode.BITS_PER_SAMPLE: [self.bits] * self.channels,
            TagCode.COMPRESSION: [compression],
            TagCode.PHOTOMETRIC_INTERPRETATION: [photometric(self.image, native)],
            TagCode.SAMPLES_PER_PIXEL: [self.channels],
            TagCode.EXTRA_SAMPLES: extra_samples(self.image, native),
            TagCode.COLOR_MAP: self._color_map(),
        }
        if native.tile:
            longs |= {TagCode.TILE_LENGTH: self.rows, TagCode.TILE_WIDTH: self.columns}
        else:
            longs[TagCode.ROWS_PER_STRIP] = self.rows
        if native.volumetric:
            longs[TagCode.IMAGE_DEPTH] = self.depth
        if native.volumetric and native.tile:
            longs[TagCode.TILE_DEPTH] = 1
        if self.channels > 1:
            shorts[TagCode.PLANAR_CONFIGURATION] = [
                PLANARCONFIG.SEPARATE if self.planes > 1 else PLANARCONFIG.CONTIG
            ]
        if self.has_predictor:
            shorts[TagCode.PREDICTOR] = [PREDICTOR.HORIZONTAL]
        if self.image.dtype.kind in "if":
            shorts[TagCode.SAMPLE_FORMAT] = [SAMPLE_FORMATS[self.image.dtype.kind]] * self.channels
        if maximum and not self.holds_maximum and 0 < maximum <= MAX_UINT16:
            shorts[TagCode.MAX_SAMPLE_VALUE] = [maximum] * self.channels
        tag = self._variant.tag
        long_tags = [tag(code, DATATYPE.LONG, [number]) for code, number in longs.items()]
        short_tags = [tag(code, DATATYPE.SHORT, each) for code, each in shorts.items() if each]
        return long_tags + short_tags

    def segments(self, page: Array) -> Iterator[bytes | bytearray]:
        """The encoded strips or tiles of a page, plane after plane."""
        planes = np.moveaxis(page, 2, 0)[..., None] if self.planes > 1 else [page]
        for plane in planes:
            for top in range(0, self.height, self.rows):
                for left in range(0, self.width, self.columns):
                    yield self._encode(plane[top : top + self.rows, left : left + self.columns])

    def _bits(self) -> int:
        """Fewer than the dtype has, where that gives back the same dtype and maximum."""
        dtype = self.image.dtype
        maximum = self.image.metadata.maximum or 0
        bits = maximum.bit_length()
        whole = 8 * dtype.itemsize
        fewest = 2 if dtype.itemsize == 1 else whole // 2 + 1
        if dtype.kind == "u" and maximum == 2**bits - 1 and fewest <= bits < whole:
            return bits
        return 1 if dtype.kind == "b" else whole

    def _color_map(self) -> list[int]:
        metadata = self.image.metadata
        if metadata.color != "palette" or not metadata.palette:
            return []
        table = np.zeros((2 ** min(self.bits, MAX_PALETTE_BITS), 3), int)
        colors = [color[:3] for color in metadata.palette[: len(table)]]
        table[: len(colors)] = colors
        return (
            (table // WIDEN_TO_16_BITS if self.native.short_palette else table).T.ravel().tolist()
        )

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
            data = part.astype(self._variant.order + part.dtype.char, copy=False).tobytes()
        return imagecodecs.deflate_encode(data, _DEFLATE_LEVEL) if self.native.compressed else data
