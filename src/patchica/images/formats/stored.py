"""An image as its file stores it, and the metadata that gives its numbers a meaning."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from patchica.common.arrays import Array
from patchica.common.layouts import in_standard_order

Color = Literal["grey", "inverted", "rgb", "palette", "cmyk", "other"]
Alpha = Literal["straight", "premultiplied"]
Unit = Literal["inch", "centimeter", "millimeter", "micrometer", "meter"]

MAX_PICTURE_CHANNELS = 4  # RGBA. More channels are bands, such as stains or wavelengths.
CHANNELS_WITH_ALPHA = (2, 4)  # grey or RGB with alpha, unless the metadata says otherwise
MAX_UINT8, MAX_UINT16 = 2**8 - 1, 2**16 - 1
MAX_INT32, MAX_UINT32 = 2**31 - 1, 2**32 - 1
WIDEN_TO_16_BITS = MAX_UINT16 // MAX_UINT8  # the factor that takes white in 8 bits to white in 16

_ROW_BLOCK_SAMPLES = 2**17  # a megabyte in float64


@dataclass(frozen=True)
class Resolution:
    """Pixels for each unit. Without a unit, only the ratio means something."""

    across: float
    down: float
    unit: Unit | None


@dataclass(frozen=True)
class Metadata:
    """What a file says about its samples.

    What several formats can hold has a field. The rest is in `native`, which only a writer of the
    file's own format reads.

    A writer takes shape, dtype, depth, colour and alpha from the image and these fields, and never
    from `native`: lossy coding turns a palette into RGB, and leaves `native` as it is.
    """

    suffix: str | None = None  # of the format to write it back in, such as ".tif"
    color: Color | None = None  # None: grey for 1 or 2 channels, RGB for 3 or 4
    alpha: Alpha | None = None  # of the last channel. With `color` None, 2 and 4 have straight
    palette: list[list[int]] | None = None  # RGB or RGBA for each index, from 0 to 65535
    maximum: int | None = None  # the value of white, where the file has fewer bits than the dtype
    no_data: int | None = None  # the stored value that marks a sample as missing or transparent
    resolution: Resolution | None = None
    icc_profile: bytes | None = None
    exif: bytes | None = None  # from its TIFF header on
    xmp: bytes | None = None
    native: dict[str, Any] = field(default_factory=dict)  # JSON's types; bytes as Latin-1 text

    @property
    def alpha_channels(self) -> int:
        """How many channels are declared to be alpha."""
        return 1 if self.alpha else 0


@dataclass(frozen=True)
class StoredImage:
    """One array of a file: a picture, or a stack of them along one or more axes.

    `axes` has a letter for each entry of `shape`: h rows, w columns, at most one c for the
    channels of a pixel, and k for each other axis. Each call of `pages` reads the samples anew,
    one (H, W, C) array at a time in native byte order, with the last k running fastest.
    """

    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    pages: Callable[[], Iterator[Array]]
    metadata: Metadata = field(default_factory=Metadata)
    not_kept: tuple[str, ...] = ()  # what the file has, and this record lacks

    @classmethod
    def of(cls, array: Array, axes: str, metadata: Metadata | None = None) -> "StoredImage":
        dtype = array.dtype.newbyteorder("=")
        paged = page_view(array, axes)

        def pages() -> Iterator[Array]:
            for index in np.ndindex(paged.shape[:-3]):
                yield paged[index].astype(dtype, copy=False)

        return cls(array.shape, axes, dtype, pages, metadata or Metadata())

    @property
    def page_shape(self) -> tuple[int, int, int]:
        return page_shape(self.shape, self.axes)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return stack_shape(self.shape, self.axes)

    @property
    def page_count(self) -> int:
        return math.prod(self.stack_shape)

    def array(self) -> Array:
        """All of it in memory."""
        whole = np.empty(self.shape, self.dtype)
        paged = page_view(whole, self.axes)
        for index, page in zip(np.ndindex(self.stack_shape), self.pages(), strict=True):
            paged[index] = page
        return whole


def page_shape(shape: tuple[int, ...], axes: str) -> tuple[int, int, int]:
    lengths = dict(zip(axes, shape, strict=True))
    return lengths["h"], lengths["w"], lengths.get("c", 1)


def stack_shape(shape: tuple[int, ...], axes: str) -> tuple[int, ...]:
    return tuple(length for axis, length in zip(axes, shape, strict=True) if axis == "k")


def page_view(array: Array, axes: str) -> Array:
    """The same memory, with the shape (..., H, W, C)."""
    if "c" not in axes:
        array, axes = array[..., None], axes + "c"
    return in_standard_order(array, axes)


def row_blocks(image: Array) -> list[slice]:
    """Slices of so few rows that arithmetic on them in 64 bits stays in the processor's cache."""
    step = max(1, _ROW_BLOCK_SAMPLES // max(1, math.prod(image.shape[1:])))
    return [slice(top, top + step) for top in range(0, len(image), step)]
