"""What the readers of PNG, JPEG and the other picture formats share."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.formats.exif import upright
from patchica.images.formats.library_logs import unprinted_logs
from patchica.images.formats.refusals import check_pages, damaged, forbidden
from patchica.images.formats.stored import (
    MAX_UINT8,
    WIDEN_TO_16_BITS,
    Metadata,
    Resolution,
    StoredImage,
    row_blocks,
)

if TYPE_CHECKING:
    from PIL.Image import Image

FileData = bytes | mmap.mmap
RawChunk = tuple[bytes, bytes]  # its type and its contents. JPEG 2000 and JPEG XL call it a box.

METERS_PER_INCH = 0.0254
SCALED_UP = "the samples of 5 or 6 bits as stored (they are scaled to 8 bits)"
OPAQUE = MAX_UINT8  # as a palette's alpha
MAX_PALETTE_COLORS = 256

# What stripping keeps: the PNG chunks that give the samples their meaning, and these in `native`.
_COLOR_CHUNKS = {"gAMA", "cHRM", "sRGB", "cICP", "mDCV", "cLLI", "sBIT", "tRNS", "sCAL", "pCAL"}
_NEEDED_KEYS = {"animation", "poster", "color_space", "color_encoding"}


class DamagedDataError(ValueError):
    """What is wrong with a damaged file. `decoding` adds the file's name."""


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Whatever goes wrong in this block becomes one message that names the file."""
    try:
        with unprinted_logs():
            yield
    except InputError:
        raise
    except PermissionError as error:
        raise forbidden(path, error) from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Crop it or split it.") from error
    except Exception as error:  # Damaged data can make a library raise nearly anything.
        reason = str(error) if isinstance(error, DamagedDataError) else "it is damaged or cut short"
        raise damaged(path, reason) from error


def file_bytes(path: Path) -> bytes:
    with _opened(path) as file:
        return file.read()


def mapped_file(path: Path) -> mmap.mmap:
    """A memory map, so that only the parts that are looked at get read."""
    with _opened(path) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from error


def pillow_pixels(image: "Image") -> Array:
    """A few rows at a time, as Pillow makes two copies of what it hands over."""
    row = np.asarray(image.crop((0, 0, image.width, 1)))
    pixels = np.empty((image.height, *row.shape[1:]), row.dtype)
    for rows in row_blocks(pixels):
        box = 0, rows.start, image.width, min(rows.stop, image.height)
        pixels[rows] = np.asarray(image.crop(box))
    return pixels


def read_exactly(data: FileData, start: int, length: int) -> bytes:
    if length < 0 or start + length > len(data):
        raise DamagedDataError("it is cut short")
    return data[start : start + length]


def still_image(pixels: Array, metadata: Metadata) -> StoredImage:
    page = np.atleast_3d(pixels)
    if page.shape[2] == 1:
        return StoredImage.of(page[..., 0], "hw", metadata)
    return StoredImage.of(page, "hwc", metadata)


def frame_stack(
    path: Path, count: int, decode: Callable[[], Iterable[Array]], metadata: Metadata
) -> StoredImage:
    """A stack that is decoded anew for each pass, or a still if there is only one frame."""

    def pages() -> Iterator[Array]:
        with decoding(path):
            for _, frame in zip(range(count), decode(), strict=True):
                yield np.atleast_3d(frame)

    check_pages(path, count)
    first = still_image(next(pages()), metadata)
    if count == 1:
        return first
    return StoredImage((count, *first.shape), "k" + first.axes, first.dtype, pages, metadata)


def finish_reading(
    image: StoredImage, strip: bool, lost: Sequence[str] = (), lost_tags: Sequence[str] = ()
) -> StoredImage:
    """The image upright, and stripped if asked, with the names of what it lacks.

    `lost` names what concerns the pixels. `lost_tags` names metadata, which goes unmentioned to a
    user who strips the file.
    """
    image = upright(image)
    metadata = image.metadata
    native = {key: value for key, value in metadata.native.items() if value}
    if strip:
        chunks = [chunk for chunk in native.get("chunks", []) if chunk[0] in _COLOR_CHUNKS]
        native = {key: value for key, value in native.items() if key in _NEEDED_KEYS}
        if chunks:
            native["chunks"] = chunks
        metadata = replace(metadata, exif=None, xmp=None)
        lost_tags = ()
    not_kept = tuple(dict.fromkeys([*lost, *lost_tags]))
    return replace(image, metadata=replace(metadata, native=native), not_kept=not_kept)


def trailing_names(rest: bytes) -> list[str]:
    """Names what follows the picture, unless it is padding."""
    return [f"{len(rest):,} bytes after the picture"] if rest.strip(b"\0\xff\r\n") else []


def chunks_as_text(chunks: Iterable[RawChunk]) -> list[list[str]]:
    """In the form that `native` holds."""
    return [[kind.decode("latin-1"), contents.decode("latin-1")] for kind, contents in chunks]


def animation(delays: Iterable[tuple[int, int]], plays: int) -> dict[str, Any]:
    """As `native` holds it. A delay is a fraction of a second, and 0 plays means for ever."""
    return {"delays": [list(delay) for delay in delays], "plays": plays}


def wide_palette(colors: Array) -> list[list[int]]:
    """From 8 bits to 16, and without an alpha that is opaque throughout."""
    if (colors[:, 3:] == OPAQUE).all():
        colors = colors[:, :3]
    return (colors.astype(int) * WIDEN_TO_16_BITS).tolist()


def padded_palette(colors: Array, indices: Array) -> Array:
    """Long enough for all these indices. Viewers show one past the end as opaque black."""
    missing = max(0, int(indices.max()) + 1 - len(colors))
    black = np.array([0, 0, 0, OPAQUE], np.uint8)[: colors.shape[1]]
    return np.vstack([colors, np.tile(black, (missing, 1))])


def metric_resolution(across: float, down: float) -> Resolution | None:
    """From pixels per metre. It is in inches, if whole dots per inch would round to just these."""
    if across <= 0 or down <= 0:
        return None
    dots = round(across * METERS_PER_INCH), round(down * METERS_PER_INCH)
    if [round(count / METERS_PER_INCH) for count in dots] == [across, down]:
        return Resolution(*dots, "inch")
    return Resolution(across, down, "meter")


def with_depth(pixels: Array, bits: int, metadata: Metadata) -> tuple[Array, Metadata]:
    """Record that the samples have this many bits: as bool, or in the metadata's `maximum`."""
    if metadata.palette:
        return pixels, metadata
    if bits == 1 and pixels.dtype == np.uint8 and np.atleast_3d(pixels).shape[-1] == 1:
        return pixels.astype(bool), metadata
    return pixels, replace(metadata, maximum=maximum_of(bits, pixels.dtype))


def maximum_of(bits: int, dtype: np.dtype[Any]) -> int | None:
    """The largest value of so many bits, or None if they fill the dtype."""
    if dtype.kind not in "iu" or bits == 8 * dtype.itemsize:
        return None
    return 2 ** (bits - 1 if dtype.kind == "i" else bits) - 1
