"""PBM, PGM, PPM, PAM and PFM files. The libraries at hand all rescale their samples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pages import (
    Page,
    Run,
    band_count,
    bands,
)
from patchica.images.formats.pictures.reading import (
    Data,
    Flaw,
    decoding,
    file_bytes,
    finished,
    frames,
    mapped,
    trailing,
)
from patchica.images.formats.pictures.writing import Format, left_out, untrusted
from patchica.images.formats.refusals import check_pages, check_pixels, unsupported
from patchica.images.formats.stored import Metadata, StoredImage

_NETPBM = Format(
    "PBM, PGM or PPM",
    suffixes={".pbm", ".pgm", ".ppm", ".pam"},
    dtypes={"bool", "uint8", "uint16"},
    channels={1, 2, 3, 4},
    longest_side=2**31 - 1,
    features={"stack"},
)
_MAGIC = re.compile(rb"\s*P([1-7Ff])")
_COMMENT = re.compile(rb"#([^\r\n]*)")
_FIELD = re.compile(rb"(?:\s|#[^\r\n]*+)*+([^\s#]+)(?:#[^\r\n]*)?")
_PLAIN_SAMPLES = re.compile(rb"(?:[\d\s]++|#[^\r\n]*+)*+")
_SUFFIXES = dict(zip(b"1234567", [".pbm", ".pgm", ".ppm"] * 2 + [".pam"], strict=True))
_TUPLE_TYPES = {1: "GRAYSCALE", 2: "GRAYSCALE_ALPHA", 3: "RGB", 4: "RGB_ALPHA"}


@dataclass(frozen=True)
class _Picture:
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
        rest = trailing(data[pictures[-1].end :])
        runs = groupby(pictures, lambda one: (one.shape, one.dtype, one.metadata))
        return [_stack(path, data, list(run), strip, rest) for _, run in runs]


def list_pages(path: Path) -> list[Run]:
    with decoding(path):
        pictures = _pictures(path, mapped(path))
    return [Run(partial(_pages, one), band_count(one.shape[2], one.metadata)) for one in pictures]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Each image as the kind of file that its channels call for."""
    lost = []
    with path.open("wb") as file:
        for source in images:
            image, unfit = _NETPBM.fitted(source)
            full = 1 if image.dtype == bool else int(np.iinfo(image.dtype).max)
            maximum = image.metadata.maximum or full
            if not full >> 8 < maximum <= full:  # It also says how many bytes a sample has.
                maximum = full
            held = ["maximum"] if maximum == image.metadata.maximum else []
            lost += unfit + left_out(image.metadata, held)
            comments = _comments(image.metadata)
            for index, page in enumerate(_NETPBM.pages(image)):
                file.write(_header(page, maximum, comments.get(index, b"")))
                if page.dtype == bool:
                    file.write(np.packbits(~page, axis=1).tobytes())
                else:
                    file.write(page.astype(page.dtype.newbyteorder(">")).tobytes())
    return list(dict.fromkeys(lost))


def _pages(picture: _Picture, path: Path) -> Iterator[Page]:
    with decoding(path):
        samples = _samples(mapped(path), picture)
    yield from bands(Page(samples, picture.metadata))


def _stack(
    path: Path, data: bytes, pictures: list[_Picture], strip: bool, rest: list[str]
) -> StoredImage:
    comments = [
        [index, text.decode("latin-1")]
        for index, picture in enumerate(pictures)
        for text in picture.comments
    ]
    metadata = replace(pictures[0].metadata, native={"comments": comments})
    pages = [_samples(data, one) for one in pictures]
    image = frames(path, len(pages), lambda: pages, metadata)
    return finished(image, strip, pictures[0].lost, rest)


def _pictures(path: Path, data: Data) -> list[_Picture]:
    pictures: list[_Picture] = []
    while magic := _MAGIC.match(data, pictures[-1].end if pictures else 0):
        check_pages(path, len(pictures) + 1)
        pictures.append(_picture(path, data, magic[1], magic.end()))
    if not pictures:
        raise Flaw("it does not start as a PBM, PGM or PPM file does")
    return pictures


def _picture(path: Path, data: Data, kind: bytes, start: int) -> _Picture:
    fields, meaning, position = _fields(data, kind, start)
    width, height, channels = map(int, fields[:3])
    if min(width, height, channels) < 1:
        raise Flaw("it holds no pixels")
    check_pixels(path, width, height)
    comments = _COMMENT.findall(data, start, position)
    lost: list[str] = []
    dtype: np.dtype[Any]
    if kind in b"Ff":
        maximum, dtype = 0, np.dtype("<f4" if float(fields[3]) < 0 else ">f4")
        metadata = Metadata(".tif")
    else:
        maximum = int(fields[3])
        if maximum == 2**32 - 1:  # as ImageMagick writes them
            raise unsupported(path, "samples of 32 bits")
        if not 0 < maximum < 2**16:
            raise Flaw(f"its largest value is given as {maximum}")
        dtype = np.dtype(bool if kind in b"14" else "u1" if maximum < 256 else ">u2")
        metadata = Metadata(_SUFFIXES[kind[0]])
        if kind == b"7":
            metadata, lost = _pam_meaning(meaning, channels)
        if kind not in b"14" and maximum not in (255, 65535):
            metadata = replace(metadata, maximum=maximum)
    if kind in b"123":
        text = _PLAIN_SAMPLES.match(data, position)
        assert text
        first, end = text.span()
        comments += _COMMENT.findall(data, first, end)
    else:
        row = (width + 7) // 8 if kind == b"4" else width * channels * dtype.itemsize
        first, end = _binary_span(data, position, height * row)
    shape = height, width, channels
    return _Picture(kind, shape, dtype, maximum, first, end, metadata, comments, lost)


def _fields(data: Data, kind: bytes, start: int) -> tuple[list[bytes], str, int]:
    """Width, height, channels and the largest value; PAM's tuple type; and where they end."""
    if kind == b"7":
        position = data.find(b"\nENDHDR", start) + len(b"\nENDHDR")
        named = dict(re.findall(rb"(?m)^[ \t]*([A-Z]+)[ \t]+(\S+)", data[start:position]))
        fields = [named[name] for name in (b"WIDTH", b"HEIGHT", b"DEPTH", b"MAXVAL")]
        return fields, named.get(b"TUPLTYPE", b"").decode("latin-1"), position
    fields, position = [], start
    for _ in range(2 if kind in b"14" else 3):
        if not (field := _FIELD.match(data, position)):
            raise Flaw("it is cut short")
        fields.append(field[1])
        position = field.end()
    width, height, maximum, *_ = *fields, b"1"
    return [width, height, b"3" if kind in b"36F" else b"1", maximum], "", position


def _binary_span(data: Data, header_end: int, length: int) -> tuple[int, int]:
    """One byte ends the header. Windows programs write two, which the file's length gives away."""
    has_two = data[header_end : header_end + 2] == b"\r\n" and len(data) > header_end + 1 + length
    start = header_end + (2 if has_two else 1)
    if start + length > len(data):
        raise Flaw("it is cut short")
    return start, start + length


def _samples(data: Data, picture: _Picture) -> Array:
    kind, (height, width, _) = picture.kind, picture.shape
    stored = np.frombuffer(data, np.uint8, picture.end - picture.start, picture.start)
    if kind in b"123":
        samples = _plain(stored.tobytes(), one_bit=kind == b"1")
    elif kind == b"4":
        samples = np.unpackbits(stored.reshape(height, -1), axis=1, count=width)
    else:
        samples = stored.view(picture.dtype)
    samples = samples.reshape(picture.shape)
    if kind in b"Ff":
        samples = samples[::-1]
    elif samples.max() > picture.maximum:
        raise Flaw(f"it has values above {picture.maximum}, which it gives as the largest")
    return samples == 0 if kind in b"14" else samples.astype(picture.dtype.newbyteorder("="))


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
    with untrusted():
        for page, text in metadata.native.get("comments", []):
            if "\n" in text or "\r" in text or not isinstance(page, int):
                raise ValueError(text)
            lines[page] = lines.get(page, b"") + b"#" + text.encode("latin-1") + b"\n"
    return lines


def _header(page: Array, maximum: int, comments: bytes) -> bytes:
    height, width, channels = page.shape
    if page.dtype == bool:
        kind, fields = 4, f"{width} {height}\n"
    elif channels in (1, 3):
        kind, fields = 5 if channels == 1 else 6, f"{width} {height}\n{maximum}\n"
    else:
        kind, fields = 7, f"WIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {maximum}\n"
        fields += f"TUPLTYPE {_TUPLE_TYPES[channels]}\nENDHDR\n"
    return f"P{kind}\n".encode() + comments + fields.encode()
