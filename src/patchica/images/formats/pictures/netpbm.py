"""PBM, PGM, PPM, PAM and PFM files. The libraries at hand all rescale their samples."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pages import DecodedPage, PageSequence, band_count, bands
from patchica.images.formats.pictures.reading import (
    DamagedDataError,
    FileData,
    decoding,
    file_bytes,
    finish_reading,
    frame_stack,
    mapped_file,
    trailing_names,
)
from patchica.images.formats.pictures.writing import FormatLimits, checking_native, fields_left_out
from patchica.images.formats.refusals import check_pages, check_pixels, unsupported
from patchica.images.formats.stored import (
    MAX_INT32,
    MAX_UINT8,
    MAX_UINT16,
    MAX_UINT32,
    Metadata,
    StoredImage,
)

_NETPBM = FormatLimits(
    "PBM, PGM or PPM",
    suffixes={".pbm", ".pgm", ".ppm", ".pam"},
    dtypes={"bool", "uint8", "uint16"},
    channels={1, 2, 3, 4},
    longest_side=MAX_INT32,
    features={"stack"},
)
# A picture's kind is the character after its "P". The plain kinds hold their samples as text.
_PLAIN_PBM, _PLAIN_PGM, _PLAIN_PPM = b"1", b"2", b"3"
_PBM, _PGM, _PPM, _PAM = b"4", b"5", b"6", b"7"
_GREY_PFM, _RGB_PFM = b"f", b"F"
_PLAIN_KINDS = (_PLAIN_PBM, _PLAIN_PGM, _PLAIN_PPM)
_BITMAP_KINDS = (_PLAIN_PBM, _PBM)
_FLOAT_KINDS = (_GREY_PFM, _RGB_PFM)
_RGB_KINDS = (_PLAIN_PPM, _PPM, _RGB_PFM)

_MAGIC = re.compile(rb"\s*P([1-7Ff])")
_COMMENT = re.compile(rb"#([^\r\n]*)")
_FIELD = re.compile(rb"(?:\s|#[^\r\n]*+)*+([^\s#]+)(?:#[^\r\n]*)?")
_PLAIN_SAMPLES = re.compile(rb"(?:[\d\s]++|#[^\r\n]*+)*+")
_SUFFIXES = {
    _PLAIN_PBM: ".pbm",
    _PLAIN_PGM: ".pgm",
    _PLAIN_PPM: ".ppm",
    _PBM: ".pbm",
    _PGM: ".pgm",
    _PPM: ".ppm",
}
_TUPLE_TYPES = {1: "GRAYSCALE", 2: "GRAYSCALE_ALPHA", 3: "RGB", 4: "RGB_ALPHA"}


@dataclass(frozen=True)
class _NetpbmPicture:
    """All but the samples, which lie from `start` to `end`."""

    kind: bytes
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]  # in the file
    maximum: int
    start: int
    end: int
    metadata: Metadata
    comments: list[bytes]
    lost: list[str]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = file_bytes(path)
        pictures = _pictures(path, data)
        rest = trailing_names(data[pictures[-1].end :])
        runs = groupby(pictures, lambda each: (each.shape, each.dtype, each.metadata))
        return [_stack(path, data, list(run), strip, rest) for _, run in runs]


def list_pages(path: Path) -> list[PageSequence]:
    with decoding(path):
        pictures = _pictures(path, mapped_file(path))
    counts = [band_count(each.shape[2], each.metadata) for each in pictures]
    return [
        PageSequence(partial(_pages, each), count, bands=count)
        for each, count in zip(pictures, counts, strict=True)
    ]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Each image as the kind of file that its channels call for."""
    lost = []
    with path.open("wb") as file:
        for source in images:
            image, unfit = _NETPBM.fitted(source)
            full = 1 if image.dtype == bool else int(np.iinfo(image.dtype).max)
            maximum = image.metadata.maximum or full
            if not (full >> 8) < maximum <= full:  # It also says how many bytes a sample has.
                maximum = full
            held = ["maximum"] if maximum == image.metadata.maximum else []
            lost += unfit + fields_left_out(image.metadata, held)
            comments = _comments(image.metadata)
            for index, page in enumerate(_NETPBM.pages(image)):
                file.write(_header(page, maximum, comments.get(index, b"")))
                if page.dtype == bool:
                    file.write(np.packbits(~page, axis=1).tobytes())
                else:
                    file.write(page.astype(page.dtype.newbyteorder(">")).tobytes())
    return list(dict.fromkeys(lost))


def _pages(picture: _NetpbmPicture, path: Path) -> Iterator[DecodedPage]:
    with decoding(path):
        samples = _samples(mapped_file(path), picture)
    yield from bands(DecodedPage(samples, picture.metadata))


def _stack(
    path: Path, data: bytes, pictures: list[_NetpbmPicture], strip: bool, rest: list[str]
) -> StoredImage:
    comments = [
        [index, text.decode("latin-1")]
        for index, picture in enumerate(pictures)
        for text in picture.comments
    ]
    metadata = replace(pictures[0].metadata, native={"comments": comments})
    pages = [_samples(data, each) for each in pictures]
    image = frame_stack(path, len(pages), lambda: pages, metadata)
    return finish_reading(image, strip, pictures[0].lost, rest)


def _pictures(path: Path, data: FileData) -> list[_NetpbmPicture]:
    pictures: list[_NetpbmPicture] = []
    while magic := _MAGIC.match(data, pictures[-1].end if pictures else 0):
        check_pages(path, len(pictures) + 1)
        pictures.append(_picture(path, data, magic[1], magic.end()))
    if not pictures:
        raise DamagedDataError("it does not start as a PBM, PGM or PPM file does")
    return pictures


def _picture(path: Path, data: FileData, kind: bytes, start: int) -> _NetpbmPicture:
    fields, meaning, position = _fields(data, kind, start)
    width, height, channels = map(int, fields[:3])
    if min(width, height, channels) < 1:
        raise DamagedDataError("it holds no pixels")
    check_pixels(path, width, height)
    comments = _COMMENT.findall(data, start, position)
    lost: list[str] = []
    dtype: np.dtype[Any]
    if kind in _FLOAT_KINDS:
        maximum = 0
        dtype = np.dtype("<f4" if float(fields[3]) < 0 else ">f4")  # by the sign of the scale
        metadata = Metadata(".tif")
    else:
        maximum = int(fields[3])
        dtype = _integer_dtype(path, kind, maximum)
        if kind == _PAM:
            metadata, lost = _pam_meaning(meaning, channels)
        else:
            metadata = Metadata(_SUFFIXES[kind])
        if kind not in _BITMAP_KINDS and maximum not in (MAX_UINT8, MAX_UINT16):
            metadata = replace(metadata, maximum=maximum)
    if kind in _PLAIN_KINDS:
        text = _PLAIN_SAMPLES.match(data, position)
        assert text
        first, end = text.span()
        comments += _COMMENT.findall(data, first, end)
    else:
        row_bytes = math.ceil(width / 8) if kind == _PBM else width * channels * dtype.itemsize
        first, end = _binary_span(data, position, height * row_bytes)
    shape = height, width, channels
    return _NetpbmPicture(kind, shape, dtype, maximum, first, end, metadata, comments, lost)


def _integer_dtype(path: Path, kind: bytes, maximum: int) -> np.dtype[Any]:
    if maximum == MAX_UINT32:  # as ImageMagick writes them
        raise unsupported(path, "samples of 32 bits")
    if not 0 < maximum <= MAX_UINT16:
        raise DamagedDataError(f"its largest value is given as {maximum}")
    if kind in _BITMAP_KINDS:
        return np.dtype(bool)
    return np.dtype("u1" if maximum <= MAX_UINT8 else ">u2")


def _fields(data: FileData, kind: bytes, start: int) -> tuple[list[bytes], str, int]:
    """Width, height, channels and the largest value; PAM's tuple type; and where they end."""
    if kind == _PAM:
        position = data.find(b"\nENDHDR", start) + len(b"\nENDHDR")
        named = dict(re.findall(rb"(?m)^[ \t]*([A-Z]+)[ \t]+(\S+)", data[start:position]))
        fields = [named[name] for name in (b"WIDTH", b"HEIGHT", b"DEPTH", b"MAXVAL")]
        return fields, named.get(b"TUPLTYPE", b"").decode("latin-1"), position
    fields = []
    position = start
    for _ in range(2 if kind in _BITMAP_KINDS else 3):
        if not (field := _FIELD.match(data, position)):
            raise DamagedDataError("it is cut short")
        fields.append(field[1])
        position = field.end()
    if kind in _BITMAP_KINDS:
        fields.append(b"1")  # A bitmap doesn't state its largest value.
    width, height, maximum = fields
    return [width, height, b"3" if kind in _RGB_KINDS else b"1", maximum], "", position


def _binary_span(data: FileData, header_end: int, length: int) -> tuple[int, int]:
    """One byte ends the header. Windows programs write two, which the file's length gives away."""
    has_two = data[header_end : header_end + 2] == b"\r\n" and len(data) > header_end + 1 + length
    start = header_end + (2 if has_two else 1)
    if start + length > len(data):
        raise DamagedDataError("it is cut short")
    return start, start + length


def _samples(data: FileData, picture: _NetpbmPicture) -> Array:
    kind = picture.kind
    height, width, _ = picture.shape
    stored = np.frombuffer(data, np.uint8, picture.end - picture.start, picture.start)
    if kind in _PLAIN_KINDS:
        samples = _plain(stored.tobytes(), one_bit=kind == _PLAIN_PBM)
    elif kind == _PBM:
        samples = np.unpackbits(stored.reshape(height, -1), axis=1, count=width)
    else:
        samples = stored.view(picture.dtype)
    samples = samples.reshape(picture.shape)
    if kind in _FLOAT_KINDS:  # Their rows run from the bottom.
        samples = samples[::-1]
    elif samples.max() > picture.maximum:
        raise DamagedDataError(
            f"it has values above {picture.maximum}, which it gives as the largest"
        )
    if kind in _BITMAP_KINDS:  # 1 is black.
        return samples == 0
    return samples.astype(picture.dtype.newbyteorder("="))


def _pam_meaning(meaning: str, channels: int) -> tuple[Metadata, list[str]]:
    if meaning.replace("BLACKANDWHITE", "GRAYSCALE") == _TUPLE_TYPES.get(channels):
        return Metadata(".pam"), []
    if (meaning, channels) == ("CMYK", 4):
        return Metadata(".tif", color="cmyk"), []
    if (meaning, channels) == ("CMYK_ALPHA", 5):
        return Metadata(".tif", color="cmyk", alpha="straight"), []
    return Metadata(".tif", color="grey"), [f"the tuple type {meaning}"] if meaning else []


def _plain(text: bytes, one_bit: bool) -> Array:
    text = _COMMENT.sub(b"", text)
    if one_bit:  # These need no space between them.
        return np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
    return np.fromstring(text, np.uint64, sep=" ")


def _comments(metadata: Metadata) -> dict[int, bytes]:
    """The lines for each page."""
    lines: dict[int, bytes] = {}
    with checking_native():
        for page, text in metadata.native.get("comments", []):
            if "\n" in text or "\r" in text or not isinstance(page, int):
                raise ValueError(text)
            lines[page] = lines.get(page, b"") + b"#" + text.encode("latin-1") + b"\n"
    return lines


def _header(page: Array, maximum: int, comments: bytes) -> bytes:
    height, width, channels = page.shape
    if page.dtype == bool:
        kind = _PBM
        fields = f"{width} {height}\n"
    elif channels in (1, 3):
        kind = _PGM if channels == 1 else _PPM
        fields = f"{width} {height}\n{maximum}\n"
    else:
        kind = _PAM
        fields = f"WIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {maximum}\n"
        fields += f"TUPLTYPE {_TUPLE_TYPES[channels]}\nENDHDR\n"
    return b"P" + kind + b"\n" + comments + fields.encode()
