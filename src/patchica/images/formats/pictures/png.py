"""PNG files, still or animated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.colors import with_key_as_alpha
from patchica.images.formats.exif import orientation_of
from patchica.images.formats.pages import (
    Page,
    Run,
)
from patchica.images.formats.pictures import png_pixels
from patchica.images.formats.pictures.png_frames import composed, frame_chunks, list_frames
from patchica.images.formats.pictures.png_pixels import (
    GREY,
    GREY_ALPHA,
    PALETTE,
    RGB,
    RGBA,
    Header,
    joined,
)
from patchica.images.formats.pictures.png_tags import read_tags, tag_chunks
from patchica.images.formats.pictures.reading import (
    Part,
    animation,
    covering,
    decoding,
    file_bytes,
    finished,
    frames,
    mapped,
    trailing,
    wide_palette,
)
from patchica.images.formats.pictures.writing import Format, narrow_palette, ticks, timing
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, StoredImage

_PNG = Format(
    "PNG",
    suffixes={".png"},
    dtypes={"bool", "uint8", "uint16"},
    channels={1, 2, 3, 4},
    longest_side=png_pixels.LONGEST_SIDE,
    features={"palette", "animation"},
)
_LARGEST_DELAY = 65535
_SHOWN_CHUNKS = {b"tRNS", b"eXIf", b"acTL", b"fcTL", b"fdAT"}  # of the ancillary ones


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
        image = frames(path, len(listed), decode, metadata)
        if metadata.palette and len(metadata.palette) < 2**header.bits:
            colors, _ = narrow_palette(metadata.palette)
            for page in image.pages():
                colors = covering(colors, page)
            image = replace(image, metadata=replace(metadata, palette=wide_palette(colors)))
        return [finished(image, strip, lost_tags=lost_tags + trailing(rest))]


def list_pages(path: Path) -> list[Run]:
    with decoding(path):
        kinds = (kind for kind, _, _ in png_pixels.walk(mapped(path)))
        if next(kind for kind in kinds if kind in (b"acTL", b"IDAT")) == b"IDAT":
            return [Run(_pages)]
        chunks, _ = png_pixels.split(file_bytes(path), _SHOWN_CHUNKS)
        listed, _, _ = list_frames(_checked_header(path, chunks), chunks)
        return [Run(_pages, len(listed))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _PNG.only_image(images)
    header, native = _header(image), image.metadata.native
    first, last, lost_tags = tag_chunks(header, image.metadata)
    poster = bool(native.get("poster")) and image.page_count > 1
    delays: list[tuple[int, int]] = []
    if "animation" in native:
        delays, plays = timing(image)
        if max(map(max, delays)) > _LARGEST_DELAY:
            hundredths, rounded = ticks(delays, 100, _LARGEST_DELAY)
            delays, lost = [(count, 100) for count in hundredths], lost + rounded
        first.append((b"acTL", (len(delays) - poster).to_bytes(4) + plays.to_bytes(4)))
    with path.open("wb") as file:
        file.write(png_pixels.SIGNATURE + joined([header.chunk(), *first]))
        for chunk in frame_chunks(header, _PNG.pages(image), delays, poster):
            file.write(joined([chunk]))
        file.write(joined([*last, (b"IEND", b"")]))
    return lost + lost_tags


def _pages(path: Path) -> Iterator[Page]:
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


def _page(samples: Array, header: Header, metadata: Metadata, transparency: bytes) -> Page:
    """A transparent colour becomes alpha, as a palette's does."""
    if metadata.palette:
        colors = covering(narrow_palette(metadata.palette)[0], samples)
        metadata = replace(metadata, palette=wide_palette(colors))
    elif header.color_type in (GREY, RGB) and len(transparency) == 2 * samples.shape[2]:
        opaque = 2**header.bits - 1
        samples = with_key_as_alpha(samples, np.frombuffer(transparency, ">u2") & opaque, opaque)
    return Page(samples, metadata, orientation_of(metadata.exif))


def _checked_header(path: Path, chunks: list[Part]) -> Header:
    if b"CgBI" in dict(chunks):
        raise unsupported(path, "Apple's CgBI coding")
    header = Header.of(dict(chunks)[b"IHDR"])
    check_pixels(path, header.width, header.height)
    if max(header.width, header.height) > _PNG.longest_side:
        raise unsupported(path, f"more than {_PNG.longest_side:,} pixels a side")
    return header


def _header(image: StoredImage) -> Header:
    height, width, channels = image.page_shape
    palette, maximum = image.metadata.palette, image.metadata.maximum
    if palette:
        bits = min(bits for bits in (1, 2, 4, 8) if len(palette) <= 2**bits)
        return Header(width, height, bits, PALETTE)
    bits = 1 if image.dtype == bool else 8 * image.dtype.itemsize
    if bits == 8 and channels == 1 and maximum in (1, 3, 15):
        bits = maximum.bit_length()
    return Header(width, height, bits, (GREY, GREY_ALPHA, RGB, RGBA)[channels - 1])
