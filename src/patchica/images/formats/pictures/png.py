"""PNG files, still or animated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.colors import with_key_as_alpha
from patchica.images.formats.exif import orientation_of
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.formats.pictures import png_pixels
from patchica.images.formats.pictures.png_frames import (
    ANIMATION_CONTROL,
    DEFAULT_TICKS_PER_SECOND,
    composed,
    frame_chunks,
    list_frames,
)
from patchica.images.formats.pictures.png_pixels import (
    GREY,
    GREY_ALPHA,
    PALETTE,
    RGB,
    RGBA,
    PngHeader,
    joined,
)
from patchica.images.formats.pictures.png_tags import read_tags, tag_chunks
from patchica.images.formats.pictures.reading import (
    RawChunk,
    animation,
    decoding,
    file_bytes,
    finish_reading,
    frame_stack,
    mapped_file,
    padded_palette,
    trailing_names,
    wide_palette,
)
from patchica.images.formats.pictures.writing import (
    FormatLimits,
    animation_timing,
    delays_in_ticks,
    narrow_palette,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import MAX_UINT16, Metadata, StoredImage

_PNG = FormatLimits(
    "PNG",
    suffixes={".png"},
    dtypes={"bool", "uint8", "uint16"},
    channels={1, 2, 3, 4},
    longest_side=png_pixels.LONGEST_SIDE,
    features={"palette", "animation"},
)
_LARGEST_DELAY = MAX_UINT16  # as a numerator or a denominator
_INDEX_DEPTHS = (1, 2, 4, 8)
_LOW_GREY_DEPTHS = (1, 2, 4)
_SHOWN_CHUNKS = {
    b"tRNS",
    b"eXIf",
    b"acTL",
    b"fcTL",
    b"fdAT",
}  # the ancillary ones that analyses need


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        chunks, rest = png_pixels.split(file_bytes(path))
        header = _checked_header(path, chunks)
        metadata, lost_tags = read_tags(path, header, chunks)
        listed, plays, poster = list_frames(header, chunks)
        if plays is not None:
            times = animation((frame.delay for frame in listed), plays)
            native = metadata.native | {"animation": times, "poster": poster}
            metadata = replace(metadata, native=native)
        decode = partial(composed, path, header, listed, poster, dict(chunks).get(b"tRNS", b""))
        image = frame_stack(path, len(listed), decode, metadata)
        if metadata.palette and len(metadata.palette) < 2**header.bits:
            colors, _ = narrow_palette(metadata.palette)
            for page in image.pages():
                colors = padded_palette(colors, page)
            image = replace(image, metadata=replace(metadata, palette=wide_palette(colors)))
        return [finish_reading(image, strip, lost_tags=lost_tags + trailing_names(rest))]


def list_pages(path: Path) -> list[PageSequence]:
    with decoding(path):
        kinds = (kind for kind, _, _ in png_pixels.walk(mapped_file(path)))
        if next(kind for kind in kinds if kind in (b"acTL", b"IDAT")) == b"IDAT":
            return [PageSequence(_pages)]
        chunks, _ = png_pixels.split(file_bytes(path), _SHOWN_CHUNKS)
        listed, _, _ = list_frames(_checked_header(path, chunks), chunks)
        return [PageSequence(_pages, len(listed))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _PNG.only_image(images)
    header = _header(image)
    native = image.metadata.native
    first, last, lost_tags = tag_chunks(header, image.metadata)
    poster = bool(native.get("poster")) and image.page_count > 1
    delays: list[tuple[int, int]] = []
    if "animation" in native:
        delays, plays = animation_timing(image)
        if max(map(max, delays)) > _LARGEST_DELAY:
            counts, rounded = delays_in_ticks(delays, DEFAULT_TICKS_PER_SECOND, _LARGEST_DELAY)
            delays = [(count, DEFAULT_TICKS_PER_SECOND) for count in counts]
            lost += rounded
        frame_count = len(delays) - 1 if poster else len(delays)
        first.append((b"acTL", ANIMATION_CONTROL.pack(frame_count, plays)))
    with path.open("wb") as file:
        file.write(png_pixels.SIGNATURE + joined([header.chunk(), *first]))
        for chunk in frame_chunks(header, _PNG.pages(image), delays, poster):
            file.write(joined([chunk]))
        file.write(joined([*last, (b"IEND", b"")]))
    return lost + lost_tags


def _pages(path: Path) -> Iterator[DecodedPage]:
    with decoding(path):
        chunks, _ = png_pixels.split(file_bytes(path), _SHOWN_CHUNKS)
        header = _checked_header(path, chunks)
        metadata, _ = read_tags(path, header, chunks)
        listed, _, poster = list_frames(header, chunks)
        transparency = dict(chunks).get(b"tRNS", b"")
        if len(listed) == 1:
            data = png_pixels.bare_file(header, listed[0].streams)
            del chunks, listed  # They are as large as the file.
            decoded: Iterable[Array] = [png_pixels.decode_bare(header, data)]
        else:
            decoded = composed(path, header, listed, poster, transparency)
        for samples in decoded:
            yield _page(samples, header, metadata, transparency)


def _page(
    samples: Array, header: PngHeader, metadata: Metadata, transparency: bytes
) -> DecodedPage:
    """A transparent colour becomes alpha, as a palette's does."""
    if metadata.palette:
        colors = padded_palette(narrow_palette(metadata.palette)[0], samples)
        metadata = replace(metadata, palette=wide_palette(colors))
    elif header.color_type in (GREY, RGB) and len(transparency) == 2 * samples.shape[2]:
        opaque = 2**header.bits - 1
        samples = with_key_as_alpha(samples, np.frombuffer(transparency, ">u2") & opaque, opaque)
    return DecodedPage(samples, metadata, orientation_of(metadata.exif))


def _checked_header(path: Path, chunks: list[RawChunk]) -> PngHeader:
    if b"CgBI" in dict(chunks):
        raise unsupported(path, "Apple's CgBI coding")
    header = PngHeader.of(dict(chunks)[b"IHDR"])
    check_pixels(path, header.width, header.height)
    if max(header.width, header.height) > _PNG.longest_side:
        raise unsupported(path, f"more than {_PNG.longest_side:,} pixels a side")
    return header


def _header(image: StoredImage) -> PngHeader:
    height, width, channels = image.page_shape
    palette = image.metadata.palette
    maximum = image.metadata.maximum
    if palette:
        bits = min(bits for bits in _INDEX_DEPTHS if len(palette) <= 2**bits)
        return PngHeader(width, height, bits, PALETTE)
    bits = 1 if image.dtype == bool else 8 * image.dtype.itemsize
    if bits == 8 and channels == 1:
        bits = next((depth for depth in _LOW_GREY_DEPTHS if maximum == 2**depth - 1), bits)
    return PngHeader(width, height, bits, (GREY, GREY_ALPHA, RGB, RGBA)[channels - 1])
