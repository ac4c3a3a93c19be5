"""WebP files, still or animated. Only Pillow puts the frames of an animation together.

Stills go to imagecodecs: Pillow would decode them as animations, in thrice the time and memory.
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
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.formats.pictures.reading import (
    DamagedDataError,
    RawChunk,
    animation,
    chunks_as_text,
    decoding,
    file_bytes,
    finish_reading,
    frame_stack,
    mapped_file,
    read_exactly,
    trailing_names,
)
from patchica.images.formats.pictures.writing import (
    FormatLimits,
    animation_timing,
    checking_native,
    delays_in_ticks,
    fields_left_out,
    stored_chunks,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import MAX_UINT16, Metadata, StoredImage

_SIDE_CODES = 2**14  # A bitstream gives each side 14 bits.
_WEBP = FormatLimits(
    "WebP",
    suffixes={".webp"},
    dtypes={"uint8"},
    channels={3, 4},
    longest_side=_SIDE_CODES - 1,
    features={"animation"},
)
_KNOWN = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP "}
_CHUNK_HEADER = struct.Struct("<4sI")  # the type, and the length of the contents
_FILE_HEADER_BYTES = _CHUNK_HEADER.size + len(b"WEBP")  # The whole file is one RIFF chunk.
_UINT24_BYTES, _MAX_UINT24 = 3, 2**24 - 1

# VP8X has flags, and the canvas's width and height, each less one.
_HAS_PROFILE, _HAS_ALPHA, _HAS_EXIF, _HAS_XMP, _IS_ANIMATED = 0x20, 0x10, 0x08, 0x04, 0x02
_FLAGS_BYTES = 4
_CANVAS_WIDTH_AT, _CANVAS_HEIGHT_AT = _FLAGS_BYTES, _FLAGS_BYTES + _UINT24_BYTES
_ANIM = struct.Struct("<IH")  # the background colour and the number of plays
# ANMF starts with a frame's left, top, width, height and duration, and a byte of flags.
_DURATION_AT = 4 * _UINT24_BYTES
_FRAME_HEADER_BYTES = _DURATION_AT + _UINT24_BYTES + 1
_NO_BLENDING = b"\2"
_TICKS_PER_SECOND = 1000
_VP8_SIDES_AT = 6  # after the frame tag and the start code
_VP8L_SIDES = slice(1, 5)  # after the signature
_VP8L_ALPHA_AT, _VP8L_ALPHA_IS_USED = 4, 0x10


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = file_bytes(path)
        chunks, end = _contents(path, data)
        named = dict(chunks)
        animated = [contents for kind, contents in chunks if kind == b"ANMF"]
        inner = [chunk for frame in animated for chunk in _split(frame[_FRAME_HEADER_BYTES:])]
        native: dict[str, Any] = {}
        if animated:
            background, plays = _ANIM.unpack_from(named[b"ANIM"])
            delays = ((_read_uint24(frame, _DURATION_AT), _TICKS_PER_SECOND) for frame in animated)
            native = {"animation": animation(delays, plays), "background": background}
        unknown = [chunk for chunk in chunks + inner if chunk[0] not in _KNOWN]
        lossy = b"VP8 " in dict(chunks + inner)
        lost_tags = trailing_names(data[end:])
        if lossy:
            lost_tags += [f"the {kind.decode('latin-1')!r} chunk" for kind, _ in unknown]
            if native.pop("background", 0):
                lost_tags.append("the background colour")
        else:
            native["riff_chunks"] = chunks_as_text(unknown)
        metadata = Metadata(
            ".png" if lossy else ".webp",
            icc_profile=named.get(b"ICCP") or None,
            exif=named.get(b"EXIF") or None,
            xmp=named.get(b"XMP ") or None,
            native=native,
        )
        image = frame_stack(
            path, len(animated) or 1, partial(_decoded, path, data, named), metadata
        )
        return [finish_reading(image, strip, lost_tags=lost_tags)]


def list_pages(path: Path) -> list[PageSequence]:
    with decoding(path):
        data = mapped_file(path)
        is_extended = data[_FILE_HEADER_BYTES : _FILE_HEADER_BYTES + len(b"VP8X")] == b"VP8X"
        if not (is_extended and data[_FILE_HEADER_BYTES + _CHUNK_HEADER.size] & _IS_ANIMATED):
            return [PageSequence(_pages)]
        chunks, _ = _contents(path, data[:])
        return [PageSequence(_pages, sum(kind == b"ANMF" for kind, _ in chunks) or 1)]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _WEBP.only_image(images)
    metadata = image.metadata
    height, width, channels = image.page_shape
    others = stored_chunks(metadata.native, "riff_chunks", _KNOWN)
    size = _uint24(width - 1) + _uint24(height - 1)
    flags = _HAS_ALPHA if channels == 4 else 0
    chunks = [_encoded(page) for page in _WEBP.pages(image)]
    if "animation" in metadata.native:
        delays, plays = animation_timing(image)
        durations, rounded = delays_in_ticks(delays, _TICKS_PER_SECOND, _MAX_UINT24)
        lost += rounded
        with checking_native():
            settings = _ANIM.pack(metadata.native.get("background", 0), min(plays, MAX_UINT16))
        region = _uint24(0) + _uint24(0) + size
        chunks = [
            (b"ANMF", region + _uint24(duration) + _NO_BLENDING + _joined([chunk]))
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
        chunks.insert(0, (b"VP8X", flags.to_bytes(_FLAGS_BYTES, "little") + size))
    path.write_bytes(_joined([(b"RIFF", b"WEBP" + _joined(chunks))]))
    return lost + fields_left_out(metadata, {"icc_profile", "exif", "xmp"})


def _pages(path: Path) -> Iterator[DecodedPage]:
    with decoding(path):
        data = file_bytes(path)
        named = dict(_contents(path, data)[0])
        for samples in _decoded(path, data, named):
            yield DecodedPage(samples, orientation=orientation_of(named.get(b"EXIF")))


def _contents(path: Path, data: bytes) -> tuple[list[RawChunk], int]:
    """The chunks, and where they end."""
    if not (data.startswith(b"RIFF") and data.startswith(b"WEBP", _CHUNK_HEADER.size)):
        raise DamagedDataError("it does not start as a WebP file does")
    _, length = _CHUNK_HEADER.unpack_from(data)
    end = _CHUNK_HEADER.size + length
    chunks = _split(read_exactly(data, _FILE_HEADER_BYTES, end - _FILE_HEADER_BYTES))
    named = dict(chunks)
    if canvas := named.get(b"VP8X"):
        width = _read_uint24(canvas, _CANVAS_WIDTH_AT) + 1
        height = _read_uint24(canvas, _CANVAS_HEIGHT_AT) + 1
        check_pixels(path, width, height)
    elif lossless := named.get(b"VP8L"):
        height, width = divmod(int.from_bytes(lossless[_VP8L_SIDES], "little"), _SIDE_CODES)
        check_pixels(path, width + 1, height % _SIDE_CODES + 1)
    else:
        width, height = struct.unpack_from("<HH", named[b"VP8 "], _VP8_SIDES_AT)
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


def _encoded(page: Array) -> RawChunk:
    file = io.BytesIO()
    Image.fromarray(page).save(file, "WEBP", lossless=True, exact=True)
    stream = bytearray(dict(_split(file.getvalue()[_FILE_HEADER_BYTES:]))[b"VP8L"])
    if page.shape[2] == 4:
        # libwebp says that there is no alpha if all of it is opaque.
        stream[_VP8L_ALPHA_AT] |= _VP8L_ALPHA_IS_USED
    return b"VP8L", bytes(stream)


def _split(data: bytes) -> list[RawChunk]:
    chunks = []
    position = 0
    while position < len(data):
        kind, length = _CHUNK_HEADER.unpack(read_exactly(data, position, _CHUNK_HEADER.size))
        position += _CHUNK_HEADER.size
        chunks.append((kind, read_exactly(data, position, length)))
        position += length + length % 2  # Each is padded to an even length.
    return chunks


def _joined(chunks: Iterable[RawChunk]) -> bytes:
    return b"".join(
        _CHUNK_HEADER.pack(kind, len(contents)) + contents + bytes(len(contents) % 2)
        for kind, contents in chunks
    )


def _read_uint24(data: bytes, start: int) -> int:
    return int.from_bytes(read_exactly(data, start, _UINT24_BYTES), "little")


def _uint24(number: int) -> bytes:
    return number.to_bytes(_UINT24_BYTES, "little")
