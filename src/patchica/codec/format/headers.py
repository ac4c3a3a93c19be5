"""An image's header: its shape and dtype, and how it is cut up for coding.

A page is one picture of a stack. Consecutive pages form a slab, which is decoded at once. A slab
is cut along its rows and columns into parts, each of which one thread decodes. The coders work on
levels: stored values less the lowest that the dtype has, so that none is negative.
"""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchica.codec.format.container import MalformedError, pack_numbers, read_number
from patchica.codec.settings import MAX_ERROR
from patchica.common.arrays import Area, Array, ceil_div, tile_areas
from patchica.common.errors import InputError
from patchica.common.settings import MAX_PAGES, MAX_PIXELS
from patchica.images.formats.axes import are_axes
from patchica.images.formats.stored import page_shape, stack_shape

DTYPES = tuple(map(np.dtype, ("bool", "uint8", "int8", "uint16", "int16")))

# The format's limits. They bound the memory that a forged header can ask for.
MAX_AXES, MAX_CHANNELS, MAX_SLAB_SAMPLES = 16, 65_535, 1 << 31
MAX_PART_SAMPLES, MAX_PART_WIDTH = 1 << 24, 4096


@dataclass(frozen=True)
class ImageHeader:
    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    peak: int  # the highest level
    max_error: int | None  # None for lossy pictures, which promise none
    slab_pages: int = 1
    part_shape: tuple[int, int] = (1, 1)  # rows and columns

    @property
    def page_shape(self) -> tuple[int, int, int]:
        return page_shape(self.shape, self.axes)

    @property
    def page_count(self) -> int:
        return math.prod(stack_shape(self.shape, self.axes))

    @property
    def pixel_count(self) -> int:
        height, width, _ = self.page_shape
        return self.page_count * height * width

    @property
    def slab_sizes(self) -> list[int]:
        """The pages in each slab."""
        starts = range(0, self.page_count, self.slab_pages)
        return [min(self.slab_pages, self.page_count - start) for start in starts]

    @property
    def part_count(self) -> int:
        height, width, _ = self.page_shape
        part_height, part_width = self.part_shape
        return ceil_div(height, part_height) * ceil_div(width, part_width)

    @property
    def part_areas(self) -> list[Area]:
        return tile_areas(*self.page_shape[:2], *self.part_shape)

    @property
    def level_dtype(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.dtype.itemsize}")

    def to_values(self, levels: Array) -> Array:
        return (levels + self.level_dtype.type(-lowest(self.dtype))).astype(self.dtype, copy=False)

    def pack(self) -> bytes:
        numbers = pack_numbers(
            DTYPES.index(self.dtype),
            full_range(self.dtype) - self.peak,
            0 if self.max_error is None else self.max_error + 1,
            self.slab_pages,
            *self.part_shape,
            len(self.shape),
            *self.shape,
        )
        return numbers + self.axes.encode()

    @classmethod
    def unpack(cls, data: bytes, name: str) -> "ImageHeader":
        file = io.BytesIO(data)
        dtype_number = read_number(file)
        unused_levels = read_number(file)
        error_plus_1 = read_number(file)
        pages = read_number(file)
        part_shape = read_number(file), read_number(file)
        ndim = read_number(file)
        shape = tuple(read_number(file) for _ in range(min(ndim, MAX_AXES)))
        axes = file.read().decode("latin-1")
        if not (dtype_number < len(DTYPES) and ndim == len(shape) == len(axes) and are_axes(axes)):
            raise MalformedError("an image's header")
        check_size(shape, axes, name)
        dtype = DTYPES[dtype_number]
        height, width, channels = page_shape(shape, axes)
        peak = full_range(dtype) - unused_levels
        if not (
            peak >= 0
            and error_plus_1 <= MAX_ERROR + 1
            and 0 < pages * height * width * channels <= MAX_SLAB_SAMPLES
            and 0 < pages * math.prod(part_shape) * channels <= MAX_PART_SAMPLES
            and part_shape[1] <= MAX_PART_WIDTH
        ):
            raise MalformedError("an image's header")
        max_error = error_plus_1 - 1 if error_plus_1 else None
        return cls(shape, axes, dtype, peak, max_error, pages, part_shape)


def to_levels(values: Array) -> Array:
    levels = values.astype(f"u{values.itemsize}")
    levels += levels.dtype.type(-lowest(values.dtype))  # Negative values have wrapped round.
    return levels


def lowest(dtype: np.dtype[Any]) -> int:
    return 0 if dtype.kind == "b" else int(np.iinfo(dtype).min)


def full_range(dtype: np.dtype[Any]) -> int:
    """The highest level that the dtype has."""
    return 1 if dtype.kind == "b" else (1 << (8 * dtype.itemsize)) - 1


def check_dtype(dtype: np.dtype[np.generic], name: str) -> None:
    if dtype.newbyteorder("=") not in DTYPES:
        kind = "floating-point" if dtype.kind == "f" else "such"
        raise InputError(
            f"{name} has {dtype.name} pixels, and a .pica file can't hold {kind} values. It holds "
            "integers of 1, 8 or 16 bits."
        )


def check_size(shape: tuple[int, ...], axes: str, name: str) -> None:
    height, width, channels = page_shape(shape, axes)
    if min(shape) < 1 or height * width > MAX_PIXELS:
        raise InputError(
            f"{name} has shape {shape}. The limits are 1 pixel and {MAX_PIXELS // 10**6} "
            "megapixels a page."
        )
    if (
        len(shape) > MAX_AXES
        or channels > MAX_CHANNELS
        or height * width * channels > MAX_SLAB_SAMPLES
        or math.prod(stack_shape(shape, axes)) > MAX_PAGES
    ):
        raise InputError(
            f"{name} has shape {shape}. The limits are {MAX_AXES} axes, {MAX_PAGES:,} pages, "
            f"{MAX_CHANNELS:,} channels and {MAX_SLAB_SAMPLES:,} samples a page. Split it."
        )
