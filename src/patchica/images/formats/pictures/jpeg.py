"""JPEG files of any depth, and MPO files, which hold several JPEG pictures one after another.

They are only read: to write one would lose data.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.exif import EXIF_PREFIX, orientation_of, whole_number
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.formats.pictures.jpeg_pixels import (
    ADOBE,
    APPLICATIONS,
    CMYK_CHANNELS,
    END_OF_IMAGE,
    JFIF,
    LENGTH_BYTES,
    LOSSLESS,
    MARKER_BYTES,
    PROGRESSIVE,
    SEQUENTIAL,
    JpegPicture,
    Segment,
    pixels_of,
)
from patchica.images.formats.pictures.reading import (
    METERS_PER_INCH,
    DamagedDataError,
    chunks_as_text,
    decoding,
    file_bytes,
    finish_reading,
    frame_stack,
    mapped_file,
    maximum_of,
    metric_resolution,
    read_exactly,
    trailing_names,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, Resolution, StoredImage

_START = b"\xff\xd8\xff"  # SOI, and the first byte of the next marker
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # but for the restarts within a scan
_HEAD_BYTES = 2**18  # The index of an MPO file follows its EXIF data, which has at most 64 kB.
_COMMENT = 0xFE  # COM
_PROCESSES = {*SEQUENTIAL, *PROGRESSIVE, LOSSLESS}
# The hierarchical processes, lossless arithmetic coding, and JPEG-LS.
_OTHER_PROCESSES = {0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7}

_PROFILE, _XMP = b"ICC_PROFILE\0", b"http://ns.adobe.com/xap/1.0/\0"
_PROFILE_NUMBERING_BYTES = 2  # which piece of the profile a segment holds, and of how many
_INDEX = b"MPF\0"  # an MPO file's list of its pictures, in the form of a TIFF directory
_NUMBER_OF_IMAGES_TAG = 0xB001
_JFIF_DENSITY = struct.Struct(">2xBHH")  # after the version: the unit, across and down
_DOTS_PER_INCH, _DOTS_PER_CENTIMETER = 1, 2
_JFIF_THUMBNAIL_SIDES = slice(_JFIF_DENSITY.size, _JFIF_DENSITY.size + 2)
_CENTIMETERS_PER_METER = 100
_KNOWN_SEGMENTS = (JFIF, _PROFILE, _XMP, EXIF_PREFIX, _INDEX, ADOBE + b"\0")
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

        metadata = _metadata(first)
        lost_tags = _unread_segments(first)
        comments = [text for marker, text, _ in first.segments if marker == _COMMENT]
        if first.shape[2] == CMYK_CHANNELS or len(pictures) > 1:
            metadata = replace(metadata, suffix=".tif")
            if comments:
                lost_tags.append("the JPEG comments")
        else:
            # PNG's text may hold no zero, with which many programs end a comment.
            texts = [text.rstrip(b"\0").replace(b"\0", b"\n") for text in comments]
            chunks = chunks_as_text((b"tEXt", b"Comment\0" + text) for text in texts)
            metadata = replace(metadata, native={"chunks": chunks})
        if any(picture.application_data(EXIF_PREFIX) for picture in pictures[1:]):
            lost_tags.append("the later frames' own EXIF data")
        image = frame_stack(path, len(pictures), decode, metadata)
        return [finish_reading(image, strip, lost, lost_tags + trailing_names(rest))]


def list_pages(path: Path) -> list[PageSequence]:
    """The frames of an MPO file count, but not its previews, depth maps or gain maps."""
    with decoding(path):
        if mapped_file(path).find(_INDEX, 0, _HEAD_BYTES) < 0:
            return [PageSequence(partial(_pages, 0))]
        pictures, _, _ = _pictures(path, file_bytes(path))
        return [PageSequence(partial(_pages, picture.start)) for picture in pictures]


def _pages(start: int, path: Path) -> Iterator[DecodedPage]:
    with decoding(path):
        picture = _picture(path, file_bytes(path), start)
        metadata = _metadata(picture)
        yield DecodedPage(
            np.atleast_3d(pixels_of(picture)), metadata, orientation_of(metadata.exif)
        )


def _pictures(path: Path, data: bytes) -> tuple[list[JpegPicture], list[str], bytes]:
    """The frames, the names of the other pictures, and the bytes after them all."""
    first = _picture(path, data, 0)
    pictures = [first]
    position = len(first.stream)
    lost: list[str] = []
    listed = sum(
        whole_number(index, _NUMBER_OF_IMAGES_TAG) or 0 for index in first.application_data(_INDEX)
    )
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


def _picture(path: Path, data: bytes, start: int) -> JpegPicture:
    if not data.startswith(_START, start):
        raise DamagedDataError("it does not start as a JPEG file does")
    segments: list[Segment] = []
    found = _next_marker(data, start + MARKER_BYTES)
    while (marker := found[0][1]) != END_OF_IMAGE:
        length = int.from_bytes(read_exactly(data, found.end(), LENGTH_BYTES))
        contents = read_exactly(data, found.end() + LENGTH_BYTES, length - LENGTH_BYTES)
        position = found.end() + length
        found = _next_marker(data, position)
        segments.append(Segment(marker, contents, slice(position - start, found.start() - start)))
    if any(segment.marker in _OTHER_PROCESSES for segment in segments):
        raise unsupported(path, "a rare kind of JPEG coding, such as hierarchical or JPEG-LS")
    process, frame, _ = next(segment for segment in segments if segment.marker in _PROCESSES)
    bits, height, width, channels = struct.unpack_from(">BHHB", frame)
    check_pixels(path, width, height)
    if not height:
        raise unsupported(path, "its height after its pixels")
    if channels not in (1, 3, CMYK_CHANNELS):
        raise unsupported(path, f"{channels} channels")
    shape = height, width, channels
    return JpegPicture(start, data[start : found.end()], segments, process, bits, shape)


def _next_marker(data: bytes, position: int) -> re.Match[bytes]:
    if found := _MARKER.search(data, position):
        return found
    raise DamagedDataError("it is cut short")


def _metadata(picture: JpegPicture) -> Metadata:
    profile_pieces = [
        piece[_PROFILE_NUMBERING_BYTES:] for piece in sorted(picture.application_data(_PROFILE))
    ]
    return Metadata(
        ".png",
        color="cmyk" if picture.shape[2] == CMYK_CHANNELS else None,
        maximum=maximum_of(picture.bits, np.dtype(np.uint8 if picture.bits <= 8 else np.uint16)),
        resolution=next(map(_resolution, picture.application_data(JFIF)), None),
        icc_profile=b"".join(profile_pieces) or None,
        exif=b"".join(picture.application_data(EXIF_PREFIX)) or None,
        xmp=next(iter(picture.application_data(_XMP)), None),
    )


def _resolution(jfif: bytes) -> Resolution | None:
    unit, across, down = _JFIF_DENSITY.unpack_from(jfif.ljust(_JFIF_DENSITY.size, b"\0"))
    if unit == _DOTS_PER_INCH:
        return metric_resolution(round(across / METERS_PER_INCH), round(down / METERS_PER_INCH))
    if unit == _DOTS_PER_CENTIMETER:
        return metric_resolution(_CENTIMETERS_PER_METER * across, _CENTIMETERS_PER_METER * down)
    return Resolution(across, down, None) if across and down and across != down else None


def _has_thumbnail(jfif: bytes) -> bool:
    return any(jfif[_JFIF_THUMBNAIL_SIDES]) and len(jfif) > _JFIF_THUMBNAIL_SIDES.stop


def _unread_segments(picture: JpegPicture) -> list[str]:
    names = ["a second block of XMP data"] if len(picture.application_data(_XMP)) > 1 else []
    if any(map(_has_thumbnail, picture.application_data(JFIF))):
        names.append(_SEGMENT_NAMES[b"JFXX"])
    for marker, contents, _ in picture.segments:
        if marker in APPLICATIONS and not contents.startswith(_KNOWN_SEGMENTS):
            known = (name for start, name in _SEGMENT_NAMES.items() if contents.startswith(start))
            names.append(next(known, f"a program's own data (APP{marker - APPLICATIONS[0]})"))
    return names
