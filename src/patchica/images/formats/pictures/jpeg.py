"""JPEG files of any depth, and MPO files. They are only read: to write one would lose data."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.exif import EXIF_PREFIX, orientation_of, whole_number
from patchica.images.formats.pages import Page, Run
from patchica.images.formats.pictures.jpeg_pixels import (
    ADOBE,
    APPLICATIONS,
    END,
    JFIF,
    LOSSLESS,
    PROGRESSIVE,
    SEQUENTIAL,
    Picture,
    Segment,
    pixels_of,
)
from patchica.images.formats.pictures.reading import (
    METERS_PER_INCH,
    Flaw,
    as_text,
    decoding,
    exactly,
    file_bytes,
    finished,
    frames,
    mapped,
    maximum_of,
    per_meter,
    trailing,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, Resolution, StoredImage

_START = b"\xff\xd8\xff"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # but for the restarts within a scan
_HEAD_BYTES = 1 << 18  # The index of an MPO file follows its EXIF data, which has at most 64 kB.
_COMMENT = 0xFE
_PROCESSES = {*SEQUENTIAL, *PROGRESSIVE, LOSSLESS}
_OTHER_PROCESSES = {0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7}

_PROFILE, _XMP = b"ICC_PROFILE\0", b"http://ns.adobe.com/xap/1.0/\0"
_INDEX, _PICTURE_COUNT = b"MPF\0", 0xB001
_READ = (JFIF, _PROFILE, _XMP, EXIF_PREFIX, _INDEX, ADOBE + b"\0")
_GAIN_MAP = re.compile(rb"hdr-gain-map|HDRGainMap|iso:ts:21496")
_SEGMENT_NAMES = {
    b"Photoshop": "the IPTC and Photoshop data",
    b"http://ns.adobe.com/xmp/extension": "the extended XMP data",
    b"JFXX": "the JFIF thumbnail",
}


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        pictures, lost, rest = _pictures(path, file_bytes(path))
        first = pictures[0]

        def decode() -> Iterator[Array]:
            return map(pixels_of, pictures)

        metadata, lost_tags = _metadata(first), _unread_segments(first)
        comments = [text for marker, text, _ in first.segments if marker == _COMMENT]
        if first.shape[2] == 4 or len(pictures) > 1:
            metadata = replace(metadata, suffix=".tif")
            if comments:
                lost_tags.append("the JPEG comments")
        else:
            # PNG's text may hold no zero, with which many programs end a comment.
            texts = [text.rstrip(b"\0").replace(b"\0", b"\n") for text in comments]
            chunks = as_text((b"tEXt", b"Comment\0" + text) for text in texts)
            metadata = replace(metadata, native={"chunks": chunks})
        if any(picture.tagged(EXIF_PREFIX) for picture in pictures[1:]):
            lost_tags.append("the later frames' own EXIF data")
        image = frames(path, len(pictures), decode, metadata)
        return [finished(image, strip, lost, lost_tags + trailing(rest))]


def list_pages(path: Path) -> list[Run]:
    """The frames of an MPO file count, but not its previews, depth maps or gain maps."""
    with decoding(path):
        if mapped(path).find(_INDEX, 0, _HEAD_BYTES) < 0:
            return [Run(partial(_pages, 0))]
        pictures, _, _ = _pictures(path, file_bytes(path))
        return [Run(partial(_pages, picture.start)) for picture in pictures]


def _pages(start: int, path: Path) -> Iterator[Page]:
    with decoding(path):
        picture = _picture(path, file_bytes(path), start)
        metadata = _metadata(picture)
        yield Page(np.atleast_3d(pixels_of(picture)), metadata, orientation_of(metadata.exif))


def _pictures(path: Path, data: bytes) -> tuple[list[Picture], list[str], bytes]:
    """The frames, the names of the other pictures, and the bytes after them all."""
    first = _picture(path, data, 0)
    pictures, position = [first], len(first.stream)
    lost: list[str] = []
    listed = sum(whole_number(index, _PICTURE_COUNT) or 0 for index in first.tagged(_INDEX))
    while data.startswith(_START, position) or len(pictures) + len(lost) < listed:
        start = data.find(_START, position)
        if start < 0:  # Editors drop a phone's extra pictures, and leave the list of them.
            lost.append("further pictures, which the file lists but lacks")
            break
        picture = _picture(path, data, start)
        position = start + len(picture.stream)
        if any(_GAIN_MAP.search(segment.contents) for segment in picture.segments):
            lost.append("the HDR gain map")
        elif (picture.shape, picture.bits) == (first.shape, first.bits):
            pictures.append(picture)
        else:
            lost.append(f"a further picture of {picture.shape[1]}×{picture.shape[0]} pixels")
    return pictures, lost, data[position:]


def _picture(path: Path, data: bytes, start: int) -> Picture:
    if not data.startswith(_START, start):
        raise Flaw("it does not start as a JPEG file does")
    segments: list[Segment] = []
    found = _next_marker(data, start + 2)
    while (marker := found[0][1]) != END:
        length = int.from_bytes(exactly(data, found.end(), 2))
        contents, position = exactly(data, found.end() + 2, length - 2), found.end() + length
        found = _next_marker(data, position)
        segments.append(Segment(marker, contents, slice(position - start, found.start() - start)))
    if any(segment.marker in _OTHER_PROCESSES for segment in segments):
        raise unsupported(path, "a rare kind of JPEG coding, such as hierarchical or JPEG-LS")
    process, frame, _ = next(segment for segment in segments if segment.marker in _PROCESSES)
    bits, height, width, channels = struct.unpack_from(">BHHB", frame)
    check_pixels(path, width, height)
    if not height:
        raise unsupported(path, "its height after its pixels")
    if channels not in (1, 3, 4):
        raise unsupported(path, f"{channels} channels")
    shape = height, width, channels
    return Picture(start, data[start : found.end()], segments, process, bits, shape)


def _next_marker(data: bytes, position: int) -> re.Match[bytes]:
    if found := _MARKER.search(data, position):
        return found
    raise Flaw("it is cut short")


def _metadata(picture: Picture) -> Metadata:
    return Metadata(
        ".png",
        color="cmyk" if picture.shape[2] == 4 else None,
        maximum=maximum_of(picture.bits, np.dtype(np.uint8 if picture.bits <= 8 else np.uint16)),
        resolution=next(map(_resolution, picture.tagged(JFIF)), None),
        icc_profile=b"".join(part[2:] for part in sorted(picture.tagged(_PROFILE))) or None,
        exif=b"".join(picture.tagged(EXIF_PREFIX)) or None,
        xmp=next(iter(picture.tagged(_XMP)), None),
    )


def _resolution(jfif: bytes) -> Resolution | None:
    unit, across, down = struct.unpack_from(">2xBHH", jfif.ljust(7, b"\0"))
    if unit == 1:
        return per_meter(round(across / METERS_PER_INCH), round(down / METERS_PER_INCH))
    if unit == 2:
        return per_meter(100 * across, 100 * down)
    return Resolution(across, down, None) if across and down and across != down else None


def _unread_segments(picture: Picture) -> list[str]:
    names = ["a second block of XMP data"] if len(picture.tagged(_XMP)) > 1 else []
    if any(jfif[9:] for jfif in picture.tagged(JFIF) if any(jfif[7:9])):
        names.append(_SEGMENT_NAMES[b"JFXX"])
    for marker, contents, _ in picture.segments:
        if marker in APPLICATIONS and not contents.startswith(_READ):
            known = (name for start, name in _SEGMENT_NAMES.items() if contents.startswith(start))
            names.append(next(known, f"a program's own data (APP{marker - APPLICATIONS[0]})"))
    return names
