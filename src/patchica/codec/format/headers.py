"""What an image is, and how it is cut into slabs of pages and those into parts."""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchica.codec.format.container import MalformedError, pack_numbers, read_number
from patchica.codec.settings import MAX_ERROR
from patchica.common.arrays import Area, Array, tile_areas
from patchica.common.errors import InputError
from patchica.common.settings import MAX_PAGES, MAX_PIXELS
from patchica.images.formats.axes import are_axes
from patchica.images.formats.stored import page_shape, stack_shape

DTYPES = tuple(map(np.dtype, ("bool", "uint8", "int8", "uint16", "int16")))
MAX_AXES, MAX_CHANNELS, MAX_SLAB_SAMPLES = 16, 65_535, 1 << 31
MAX_PART_SAMPLES, MAX_PART_WIDTH = 1 << 24, 4096


@dataclass(frozen=True)
class ImageHeader:
    """A level is a stored value less the lowest that the dtype has."""

    shape: tuple[int, ...]
    axes: str
    dtype: np.dtype[Any]
    peak: int  # the highest level
    max_error: int | None  # None for lossy pictures, which promise none
    slab_pages: int = 1
    part_shape: tuple[int, int] = (1, 1)

    @property
    def page_shape(self) -> tuple[int, int, int]:
        return page_shape(self.shape, self.axes)

    @property
    def page_count(self) -> int:
        return math.prod(stack_shape(self.shape, self.axes))

    @property
    def slab_sizes(self) -> list[int]:
        starts = range(0, self.page_count, self.slab_pages)
        return [min(self.slab_pages, self.page_count - start) for start in starts]

    @property
    def part_count(self) -> int:
        (height, width, _), (tall, wide) = self.page_shape, self.part_shape
        return -(-height // tall) * -(-width // wide)

    @property
    def part_areas(self) -> list[Area]:
        return tile_areas(*self.page_shape[:2], *self.part_shape)

    @property
    def level_dtype(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.dtype.itemsize}")

    def to_values(self, levels: Array) -> Array:
        return (levels + self.level_dtype.type(-lowest(self.dtype))).astype(self.dtype, copy=False)

    def pack(self) -> bytes:
        error = 0 if self.max_error is None else self.max_error + 1
        facts = DTYPES.index(self.dtype), full_range(self.dtype) - self.peak, error
        cuts = self.slab_pages, *self.part_shape
        return pack_numbers(*facts, *cuts, len(self.shape), *self.shape) + self.axes.encode()

    @classmethod
    def unpack(cls, data: bytes, name: str) -> "ImageHeader":
        file = io.BytesIO(data)
        kind, unused, error, pages, tall, wide, count = (read_number(file) for _ in range(7))
        shape = tuple(read_number(file) for _ in range(min(count, MAX_AXES)))
        axes = file.read().decode("latin-1")
        if not (kind < len(DTYPES) and count == len(shape) == len(axes) and are_axes(axes)):
            raise MalformedError("an image's header")
        check_size(shape, axes, name)
        dtype, (height, width, channels) = DTYPES[kind], page_shape(shape, axes)
        peak = full_range(dtype) - unused
        if not (
            peak >= 0
            and error <= MAX_ERROR + 1
            and 0 < pages * height * width * channels <= MAX_SLAB_SAMPLES
            and 0 < pages * tall * wide * channels <= MAX_PART_SAMPLES
            and wide <= MAX_PART_WIDTH
        ):
            raise MalformedError("an image's header")
        return cls(shape, axes, dtype, peak, error - 1 if error else None, pages, (tall, wide))


def to_levels(values: Array) -> Array:
    levels = values.astype(f"u{values.itemsize}")
    levels += levels.dtype.type(-lowest(values.dtype))  # Negative values have wrapped round.
    return levels


def lowest(dtype: np.dtype[Any]) -> int:
    return 0 if dtype.kind == "b" else int(np.iinfo(dtype).min)


def full_range(dtype: np.dtype[Any]) -> int:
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
