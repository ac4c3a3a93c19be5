"""Exact and bounded-error coding of an image: how it is cut up, and each slab's chunks."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from patchica.codec.encoder.errors import Errors
from patchica.codec.encoder.parts import encode_part
from patchica.codec.format import container, packing
from patchica.codec.format.container import pack_chunk
from patchica.codec.format.headers import ImageHeader
from patchica.common.arrays import Array, even_sizes
from patchica.common.progress import Progress, share_of
from patchica.common.threads import map_in_order
from patchica.images.formats.stored import stack_shape

STAGE = "Compressing"

# A slab is held in memory, and its first page has none before it to learn from.
_SLAB_BYTES, _SLAB_PAGES, _SLAB_SAMPLES = 1 << 27, 16, 1 << 21
# A part is one thread's job, and starts to learn afresh.
_PART_PIXELS, _PART_SAMPLES, _WORTH_TWO_PARTS = 1 << 19, 1 << 22, 1 << 17
_MOST_PAGE_CHANNELS = 16
_TINY_BYTES, _GLANCE_BYTES, _LOOK_BYTES = 1 << 10, 1 << 17, 1 << 22
_GRAPHICS_SHARE = 0.2  # Deflate leaves more than this of a photograph or a micrograph.
_CLOSE = 1.3  # LZMA may win where deflate takes this many times the bytes.


def with_cuts(header: ImageHeader) -> ImageHeader:
    """The cuts depend on the shape alone, so a file is the same with any number of threads."""
    height, width, channels = header.page_shape
    samples, together = height * width * channels, _channel_pages(header)
    pages = max(_SLAB_PAGES, _SLAB_SAMPLES // samples)
    pages = min(pages, max(1, _SLAB_BYTES // (samples * header.dtype.itemsize)))
    if pages >= together:
        pages = together * even_sizes(header.page_count // together, pages // together)[0]

    pixels = min(_PART_PIXELS, _PART_SAMPLES // (pages * channels))
    widths = even_sizes(width, 4 * math.isqrt(pixels))
    rows = len(even_sizes(height, max(1, pixels // widths[0])))
    if rows * len(widths) % 2 and pages * samples >= _WORTH_TWO_PARTS and height >= 32 * rows:
        rows += 1  # An even number keeps two threads busy.
    return replace(header, slab_pages=pages, part_shape=(-(-height // rows), widths[0]))


def _channel_pages(header: ImageHeader) -> int:
    """A hyperstack's last axis, if it is short, tends to hold channels as pages of their own."""
    lengths = [length for length in stack_shape(header.shape, header.axes) if length > 1]
    return lengths[-1] if len(lengths) > 1 and lengths[-1] <= _MOST_PAGE_CHANNELS else 1


def encode_slabs(
    header: ImageHeader, pages: Iterator[Array], no_data: int | None, progress: Progress
) -> Iterator[tuple[bytes, Errors]]:
    sizes = header.slab_sizes
    room = np.empty((sizes[0], *header.page_shape), header.level_dtype)
    for index, size in enumerate(sizes):
        for page in range(size):
            room[page] = next(pages)
        yield _encode_slab(room[:size], header, no_data, share_of(progress, index, len(sizes)))
    next(pages, None)  # A reader may have checks left for its file's end.


def _encode_slab(
    levels: Array, header: ImageHeader, no_data: int | None, progress: Progress
) -> tuple[bytes, Errors]:
    bound, areas = header.max_error or 0, header.part_areas
    original = levels.copy() if bound else levels
    period = header.page_shape[2] * _channel_pages(header)
    chunks, errors = [], Errors()
    progress(STAGE, 0.0)
    for part, own in map_in_order(lambda area: encode_part(levels[:, *area], bound, period), areas):
        chunks.append(pack_chunk(container.PART, part))
        errors += own
        progress(STAGE, len(chunks) / len(areas))
    if bound and no_data is not None:
        chunks.append(restore(original, levels, (original == no_data) != (levels == no_data)))
        errors = sum(map(Errors.between, original, levels), Errors())

    chunks.append(pack_chunk(container.CHECK, packing.check_of(levels)))
    if packed := packed_slab(original, header, sum(map(len, chunks))):
        return packed, Errors(count=levels.size)
    return b"".join(chunks), errors


def restore(original: Array, decoded: Array, where: Array) -> bytes:
    """Put these samples back into `decoded`, and return the chunk that does so for a reader."""
    if not where.any():
        return b""
    decoded[where] = original[where]
    return pack_chunk(container.RESTORED, packing.pack_restored(original, where))


def packed_slab(levels: Array, header: ImageHeader, to_beat: int) -> bytes | None:
    """The slab through LZMA, if that is smaller. Deflate, which is quicker, says if it may be."""
    raw = packing.raw_bytes(levels, header)
    if len(raw) > _TINY_BYTES:
        glance = _deflated_size(raw, _GLANCE_BYTES, level=1)
        is_graphics = glance < _GRAPHICS_SHARE * len(raw)
        has_repeats = glance < min(_CLOSE * to_beat, len(raw) / 2)
        if not (is_graphics or has_repeats):
            return None
        if _deflated_size(raw, _LOOK_BYTES, level=6) > _CLOSE * to_beat:
            return None
    chunk = pack_chunk(container.PACKED, packing.pack_bytes(raw))
    chunk += pack_chunk(container.CHECK, packing.check_of(levels))
    return chunk if len(chunk) < to_beat else None


def _deflated_size(raw: memoryview, length: int, level: int) -> float:
    """Estimated from so many bytes in the middle."""
    sample = raw[max(len(raw) - length, 0) // 2 :][:length]
    return len(zlib.compress(sample, level)) * len(raw) / len(sample)
