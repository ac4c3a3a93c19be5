"""WebP files, still or animated. Only Pillow puts the frames of an animation together.

It takes a still for an animation too, at thrice the time and memory that imagecodecs needs.
"""

import io
import struct
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, WebPImagePlugin

from patchica.common.arrays import Array
from patchica.images.formats.exif import orientation_of
from patchica.images.formats.pages import (
    Page,
    Run,
)
from patchica.images.formats.pictures.reading import (
    Flaw,
    Part,
    animation,
    as_text,
    decoding,
    exactly,
    file_bytes,
    finished,
    frames,
    mapped,
    trailing,
)
from patchica.images.formats.pictures.writing import (
    Format,
    left_out,
    parts_of,
    ticks,
    timing,
    untrusted,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, StoredImage

_WEBP = Format(
    "WebP",
    suffixes={".webp"},
    dtypes={"uint8"},
    channels={3, 4},
    longest_side=16383,
    features={"animation"},
)
_KNOWN = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP "}
_HAS_PROFILE, _HAS_ALPHA, _HAS_EXIF, _HAS_XMP, _IS_ANIMATED = 32, 16, 8, 4, 2
_SIDE_CODES = 1 << 14
_FRAME_HEADER, _NO_BLENDING = 16, b"\2"


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = file_bytes(path)
        chunks, end = _contents(path, data)
        named = dict(chunks)
        animated = [contents for kind, contents in chunks if kind == b"ANMF"]
        inner = [chunk for frame in animated for chunk in _split(frame[_FRAME_HEADER:])]
        native: dict[str, Any] = {}
        if animated:
            background, plays = struct.unpack_from("<IH", named[b"ANIM"])
            delays = ((_number(frame, 12), 1000) for frame in animated)
            native = {"animation": animation(delays, plays), "background": background}
        unknown = [chunk for chunk in chunks + inner if chunk[0] not in _KNOWN]
        lossy, lost_tags = b"VP8 " in dict(chunks + inner), trailing(data[end:])
        if lossy:
            lost_tags += [f"the {kind.decode('latin-1')!r} chunk" for kind, _ in unknown]
            if native.pop("background", 0):
                lost_tags.append("the background colour")
        else:
            native["riff_chunks"] = as_text(unknown)
        metadata = Metadata(
            ".png" if lossy else ".webp",
            icc_profile=named.get(b"ICCP") or None,
            exif=named.get(b"EXIF") or None,
            xmp=named.get(b"XMP ") or None,
            native=native,
        )
        image = frames(path, len(animated) or 1, partial(_decoded, path, data, named), metadata)
        return [finished(image, strip, lost_tags=lost_tags)]


def list_pages(path: Path) -> list[Run]:
    with decoding(path):
        data = mapped(path)
        if data[12:16] != b"VP8X" or not data[20] & _IS_ANIMATED:
            return [Run(_pages)]
        chunks, _ = _contents(path, data[:])
        return [Run(_pages, sum(kind == b"ANMF" for kind, _ in chunks) or 1)]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _WEBP.only_image(images)
    metadata, (height, width, channels) = image.metadata, image.page_shape
    others = parts_of(metadata.native, "riff_chunks", _KNOWN)
    size = _three_bytes(width - 1) + _three_bytes(height - 1)
    flags = _HAS_ALPHA if channels == 4 else 0
    chunks = [_encoded(page) for page in _WEBP.pages(image)]
    if "animation" in metadata.native:
        delays, plays = timing(image)
        durations, rounded = ticks(delays, 1000, 2**24 - 1)
        lost += rounded
        with untrusted():
            settings = struct.pack("<IH", metadata.native.get("background", 0), min(plays, 65535))
        chunks = [
            (b"ANMF", bytes(6) + size + _three_bytes(duration) + _NO_BLENDING + _joined([chunk]))
            for chunk, duration in zip(chunks, durations, strict=True)
        ]
        chunks.insert(0, (b"ANIM", settings))
        flags |= _IS_ANIMATED
    if metadata.icc_profile:
        chunks.insert(0, (b"ICCP", metadata.icc_profile))
        flags |= _HAS_PROFILE
    if metadata.exif:
        chunks.append((b"EXIF", metadata.exif))
        flags |= _HAS_EXIF
    if metadata.xmp:
        chunks.append((b"XMP ", metadata.xmp))
        flags |= _HAS_XMP
    chunks += others
    if len(chunks) > 1:
        chunks.insert(0, (b"VP8X", flags.to_bytes(4, "little") + size))
    path.write_bytes(_joined([(b"RIFF", b"WEBP" + _joined(chunks))]))
    return lost + left_out(metadata, {"icc_profile", "exif", "xmp"})


def _pages(path: Path) -> Iterator[Page]:
    with decoding(path):
        data = file_bytes(path)
        named = dict(_contents(path, data)[0])
        for samples in _decoded(path, data, named):
            yield Page(samples, orientation=orientation_of(named.get(b"EXIF")))


def _contents(path: Path, data: bytes) -> tuple[list[Part], int]:
    """The chunks, and where they end."""
    if data[:4] + data[8:12] != b"RIFFWEBP":
        raise Flaw("it does not start as a WebP file does")
    end = 8 + int.from_bytes(data[4:8], "little")
    chunks = _split(exactly(data, 12, end - 12))
    named = dict(chunks)
    if canvas := named.get(b"VP8X"):
        check_pixels(path, _number(canvas, 4) + 1, _number(canvas, 7) + 1)
    elif lossless := named.get(b"VP8L"):
        height, width = divmod(int.from_bytes(lossless[1:5], "little"), _SIDE_CODES)
        check_pixels(path, width + 1, height % _SIDE_CODES + 1)
    else:
        width, height = struct.unpack_from("<HH", named[b"VP8 "], 6)
        check_pixels(path, width % _SIDE_CODES, height % _SIDE_CODES)
    return chunks, end


def _decoded(path: Path, data: bytes, chunks: Container[bytes]) -> Iterator[Array]:
    if b"ANMF" not in chunks:
        yield imagecodecs.webp_decode(data)
        return
    try:
        file = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    except Image.DecompressionBombError as error:
        raise unsupported(path, "more pixels than Pillow allows a WebP file") from error
    with file:
        for index in range(file.n_frames):
            file.seek(index)
            yield np.array(file)


def _encoded(page: Array) -> Part:
    file = io.BytesIO()
    Image.fromarray(page).save(file, "WEBP", lossless=True, exact=True)
    stream = bytearray(dict(_split(file.getvalue()[12:]))[b"VP8L"])
    if page.shape[2] == 4:
        stream[4] |= 0x10  # libwebp says that there is no alpha if all of it is opaque.
    return b"VP8L", bytes(stream)


def _split(data: bytes) -> list[Part]:
    chunks, position = [], 0
    while position < len(data):
        kind, length = struct.unpack("<4sI", exactly(data, position, 8))
        chunks.append((kind, exactly(data, position + 8, length)))
        position += 8 + length + length % 2
    return chunks


def _joined(chunks: Iterable[Part]) -> bytes:
    return b"".join(
        kind + len(contents).to_bytes(4, "little") + contents + bytes(len(contents) % 2)
        for kind, contents in chunks
    )


def _number(data: bytes, start: int) -> int:
    return int.from_bytes(exactly(data, start, 3), "little")


def _three_bytes(number: int) -> bytes:
    return number.to_bytes(3, "little")
