"""PBM, PGM, PPM, PAM and PFM files. The libraries at hand all rescale their samples."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pictures.reading import (
    Flaw,
    decoding,
    exactly,
    file_bytes,
    finished,
    frames,
    trailing,
)
from patchica.images.formats.pictures.writing import Format, left_out, untrusted
from patchica.images.formats.stored import Metadata, StoredImage
from patchica.images.reading import check_pages, check_pixels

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
    pixels: Array
    metadata: Metadata
    comments: list[bytes]
    lost: list[str]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data, position = file_bytes(path), 0
        pictures: list[_Picture] = []
        while magic := _MAGIC.match(data, position):
            check_pages(path, len(pictures) + 1)
            picture, position = _picture(path, data, magic[1], magic.end())
            pictures.append(picture)
        if not pictures:
            raise Flaw("it does not start as a PBM, PGM or PPM file does")
        runs = groupby(pictures, lambda one: (one.pixels.shape, one.pixels.dtype, one.metadata))
        return [_stack(path, list(run), strip, trailing(data[position:])) for _, run in runs]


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


def _stack(path: Path, pictures: list[_Picture], strip: bool, rest: list[str]) -> StoredImage:
    comments = [
        [index, text.decode("latin-1")]
        for index, picture in enumerate(pictures)
        for text in picture.comments
    ]
    metadata = replace(pictures[0].metadata, native={"comments": comments})
    image = frames(path, len(pictures), lambda: (one.pixels for one in pictures), metadata)
    return finished(image, strip, pictures[0].lost, rest)


def _picture(path: Path, data: bytes, kind: bytes, start: int) -> tuple[_Picture, int]:
    """And where it ends."""
    meaning = b""
    lost: list[str] = []
    if kind == b"7":
        position = data.index(b"\nENDHDR\n", start) + len(b"\nENDHDR")
        named = dict(re.findall(rb"(?m)^[ \t]*([A-Z]+)[ \t]+(\S+)", data[start:position]))
        fields = [named[name] for name in (b"WIDTH", b"HEIGHT", b"MAXVAL")]
        channels, meaning = int(named[b"DEPTH"]), named.get(b"TUPLTYPE", b"")
    else:
        fields, position = [], start
        for _ in range(2 if kind in b"14" else 3):
            if not (field := _FIELD.match(data, position)):
                raise Flaw("it is cut short")
            fields.append(field[1])
            position = field.end()
        channels = 3 if kind in b"36F" else 1
    width, height = int(fields[0]), int(fields[1])
    if min(width, height, channels) < 1:
        raise Flaw("it holds no pixels")
    check_pixels(path, width, height)
    shape, comments = (height, width, channels), _COMMENT.findall(data, start, position)

    if kind in b"Ff":
        order = "<f4" if float(fields[2]) < 0 else ">f4"
        pixels, end = _binary(data, position + 1, shape, order)
        return _Picture(pixels[::-1], Metadata(".tif"), [], []), end
    maximum = 1 if kind in b"14" else int(fields[2])
    if not 0 < maximum < 2**16:
        raise Flaw(f"its largest value is given as {maximum}")
    dtype = "u1" if maximum < 256 else "u2"
    if kind in b"123":
        pixels, end = _plain(data, position, shape, one_bit=kind == b"1")
        comments += _COMMENT.findall(data, position, end)
    elif kind == b"4":
        packed, end = _binary(data, position + 1, (height, (width + 7) // 8, 1), dtype)
        pixels = np.unpackbits(packed, axis=1, count=width)
    else:
        pixels, end = _binary(data, position + 1, shape, ">" + dtype)
    if pixels.max() > maximum:
        raise Flaw(f"it has values above {maximum}, which it gives as the largest")
    metadata = Metadata(_SUFFIXES[kind[0]])
    if kind in b"14":
        return _Picture(pixels == 0, metadata, comments, lost), end
    if kind == b"7":
        metadata, lost = _pam_meaning(meaning.decode("latin-1"), channels)
    metadata = replace(metadata, maximum=None if maximum in (255, 65535) else maximum)
    return _Picture(pixels.astype(dtype, copy=False), metadata, comments, lost), end


def _pam_meaning(meaning: str, channels: int) -> tuple[Metadata, list[str]]:
    if meaning.replace("BLACKANDWHITE", "GRAYSCALE") == _TUPLE_TYPES.get(channels):
        return Metadata(".pam"), []
    if (meaning, channels) == ("CMYK", 4):
        return Metadata(".tif", color="cmyk"), []
    return Metadata(".tif", color="grey"), [f"the tuple type {meaning}"] if meaning else []


def _binary(data: bytes, start: int, shape: tuple[int, ...], dtype: str) -> tuple[Array, int]:
    length = math.prod(shape) * np.dtype(dtype).itemsize
    samples = np.frombuffer(exactly(data, start, length), dtype).reshape(shape)
    return samples.astype(samples.dtype.newbyteorder("=")), start + length


def _plain(data: bytes, start: int, shape: tuple[int, ...], one_bit: bool) -> tuple[Array, int]:
    found = _PLAIN_SAMPLES.match(data, start)
    assert found
    text = _COMMENT.sub(b"", found[0])
    if one_bit:  # These need no space between them.
        samples = np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
    else:
        samples = np.array(text.split()).astype(np.uint32)
    return samples.reshape(shape), found.end()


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
