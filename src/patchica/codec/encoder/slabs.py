"""Exact and bounded-error coding of an image: how it is cut up, and each slab's chunks."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from patchica.codec.encoder.errors import SampleErrors
from patchica.codec.encoder.parts import encode_part
from patchica.codec.format import container, packing
from patchica.codec.format.container import pack_chunk
from patchica.codec.format.headers import ImageHeader
from patchica.common.arrays import Array, ceil_div, even_sizes
from patchica.common.progress import Progress, share_of
from patchica.common.threads import map_in_order
from patchica.images.formats.stored import stack_shape

STAGE = "Compressing"

# Nobody recorded the data that the constants of this file were set on.
# A slab is held in memory, which limits its bytes. Its first page has none before it to learn
# from, so it takes at least so many pages and so many samples where they fit.
_SLAB_BYTES, _SLAB_PAGES, _SLAB_SAMPLES = 1 << 27, 16, 1 << 21

# A part is one thread's job, but starts to learn afresh: smaller ones are quicker and take more
# bytes. These are the most pixels of one page in a part, and its most samples in all.
_PART_PIXELS, _PART_SAMPLES = 1 << 19, 1 << 22
_PART_STRETCH = 4  # A part may be so many times as wide as a square one.
# From so many samples in a slab and rows in a part, one more part is worth a second thread's help.
_WORTH_TWO_PARTS, _LEAST_ROWS_TO_SPLIT = 1 << 17, 32

_MOST_PAGE_CHANNELS = 16  # A longer axis is taken for depth or time.

# LZMA is slow, so deflate first takes a glance at a slab, and then a longer look.
_TINY_BYTES = 1 << 10  # Up to here, LZMA is simply tried.
_GLANCE_BYTES, _GLANCE_LEVEL = 1 << 17, 1
_LOOK_BYTES, _LOOK_LEVEL = 1 << 22, 6
_GRAPHICS_SHARE = 0.2  # Deflate leaves more than this of a photograph or a micrograph.
_DEFLATE_HANDICAP = 1.3  # LZMA may win where deflate takes this many times the bytes to beat.


def with_cuts(header: ImageHeader) -> ImageHeader:
    """The header with the size of its slabs and parts.

    They depend on the shape alone, so a file is the same with any number of threads.
    """
    pages = _slab_pages(header)
    return replace(header, slab_pages=pages, part_shape=_part_shape(header, pages))


def _slab_pages(header: ImageHeader) -> int:
    page_samples = math.prod(header.page_shape)
    wanted = max(_SLAB_PAGES, _SLAB_SAMPLES // page_samples)
    pages = min(wanted, max(1, _SLAB_BYTES // (page_samples * header.dtype.itemsize)))
    together = _channel_pages(header)
    if pages < together:
        return pages
    return together * even_sizes(header.page_count // together, pages // together)[0]


def _part_shape(header: ImageHeader, pages: int) -> tuple[int, int]:
    height, width, channels = header.page_shape
    pixels = min(_PART_PIXELS, _PART_SAMPLES // (pages * channels))
    widths = even_sizes(width, _PART_STRETCH * math.isqrt(pixels))
    parts_down = len(even_sizes(height, max(1, pixels // widths[0])))
    is_odd = (parts_down * len(widths)) % 2 == 1
    is_large = pages * height * width * channels >= _WORTH_TWO_PARTS
    if is_odd and is_large and height >= _LEAST_ROWS_TO_SPLIT * parts_down:
        parts_down += 1  # An even number keeps two threads busy.
    return ceil_div(height, parts_down), widths[0]


def _channel_pages(header: ImageHeader) -> int:
    """How many consecutive pages are channels of one picture.

    A hyperstack's last axis, if it is short, tends to hold channels as pages of their part_errors.
    """
    lengths = [length for length in stack_shape(header.shape, header.axes) if length > 1]
    return lengths[-1] if len(lengths) > 1 and lengths[-1] <= _MOST_PAGE_CHANNELS else 1


def encode_slabs(
    header: ImageHeader, pages: Iterator[Array], no_data: int | None, progress: Progress
) -> Iterator[tuple[bytes, SampleErrors]]:
    """Each slab's chunks and errors. `pages` and `no_data` are in levels."""
    sizes = header.slab_sizes
    slab = np.empty((sizes[0], *header.page_shape), header.level_dtype)
    for index, size in enumerate(sizes):
        for page in range(size):
            slab[page] = next(pages)
        yield _encode_slab(slab[:size], header, no_data, share_of(progress, index, len(sizes)))
    next(pages, None)  # A reader may have checks left for its file's end.


def _encode_slab(
    levels: Array, header: ImageHeader, no_data: int | None, progress: Progress
) -> tuple[bytes, SampleErrors]:
    bound = header.max_error or 0
    areas = header.part_areas
    original = levels.copy() if bound else levels
    period = header.page_shape[2] * _channel_pages(header)
    chunks = []
    errors = SampleErrors()
    progress(STAGE, 0.0)
    parts = map_in_order(lambda area: encode_part(levels[:, *area], bound, period), areas)
    for part, part_errors in parts:
        chunks.append(pack_chunk(container.PART, part))
        errors += part_errors
        progress(STAGE, len(chunks) / len(areas))
    if bound and no_data is not None:
        lost_or_made = (original == no_data) != (levels == no_data)
        chunks.append(restore(original, levels, lost_or_made))
        errors = sum(map(SampleErrors.between, original, levels), SampleErrors())

    chunks.append(pack_chunk(container.CHECK, packing.check_of(levels)))
    if packed := packed_slab(original, header, sum(map(len, chunks))):
        return packed, SampleErrors(count=levels.size)
    return b"".join(chunks), errors


def restore(original: Array, decoded: Array, where: Array) -> bytes:
    """Put these samples back into `decoded`, and return the chunk that does so for a reader."""
    if not where.any():
        return b""
    decoded[where] = original[where]
    return pack_chunk(container.RESTORED, packing.pack_restored(original, where))


def packed_slab(levels: Array, header: ImageHeader, to_beat: int) -> bytes | None:
    """The slab's chunks through LZMA, if they take fewer bytes than `to_beat`."""
    raw = packing.raw_bytes(levels, header)
    if len(raw) > _TINY_BYTES:
        glance = _deflated_size(raw, _GLANCE_BYTES, _GLANCE_LEVEL)
        is_graphics = glance < _GRAPHICS_SHARE * len(raw)
        has_repeats = glance < min(_DEFLATE_HANDICAP * to_beat, len(raw) / 2)
        if not (is_graphics or has_repeats):
            return None
        if _deflated_size(raw, _LOOK_BYTES, _LOOK_LEVEL) > _DEFLATE_HANDICAP * to_beat:
            return None
    chunk = pack_chunk(container.PACKED, packing.pack_bytes(raw))
    chunk += pack_chunk(container.CHECK, packing.check_of(levels))
    return chunk if len(chunk) < to_beat else None


def _deflated_size(raw: memoryview, length: int, level: int) -> float:
    """Estimated from `length` bytes in the middle."""
    start = max(len(raw) - length, 0) // 2
    sample = raw[start : start + length]
    return len(zlib.compress(sample, level)) * len(raw) / len(sample)
