"""JPEG 2000 files: JP2, and bare codestreams."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs

from patchica.images.formats.pages import (
    Run,
    band_count,
    decoder_threads,
    drops_channels,
    stored_pages,
)
from patchica.images.formats.pictures.boxes import box_names, joined_boxes, split_boxes
from patchica.images.formats.pictures.jpeg2000_boxes import SIGNATURE, SYCC, jp2_boxes, read_boxes
from patchica.images.formats.pictures.reading import (
    Flaw,
    as_text,
    decoding,
    exactly,
    file_bytes,
    finished,
    still,
    with_depth,
)
from patchica.images.formats.pictures.writing import Format, depth_of, left_out, parts_of, untrusted
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import Metadata, StoredImage

_CODESTREAM = Format(
    "bare JPEG 2000",
    suffixes={".jp2", ".j2k"},
    dtypes={"bool", "uint8", "uint16", "int8", "int16"},
    channels=range(1, 4096),
    longest_side=2**31 - 1,
)
_JP2 = replace(_CODESTREAM, name="JPEG 2000", features={"palette", "premultiplied", "other colors"})
_START, _SIZE, _STYLE, _COMMENT, _TILE = b"\xff\x4f", 0xFF51, 0xFF52, 0xFF64, 0xFF90
_TEXT, _REVERSIBLE = b"\0\1", 1
_MOST_BITS = 31  # OpenJPEG's limit
_ENCODER_NOTE = _TEXT + b"Created by OpenJPEG"


class _Contents(NamedTuple):
    coded: bytes  # what the library is to decode
    segments: list[tuple[int, bytes]]
    channels: int
    bits: int
    is_ycbcr: bool
    metadata: Metadata
    lost_tags: list[str]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        coded, segments, channels, bits, converted, metadata, lost_tags = _contents(path)
        pixels = imagecodecs.jpeg2k_decode(coded, planar=False, numthreads=decoder_threads())
        comments = [
            contents.decode("latin-1")
            for marker, contents in segments
            if marker == _COMMENT and not contents.startswith(_ENCODER_NOTE)
        ]
        metadata = replace(metadata, native=metadata.native | {"comments": comments})
        pixels, metadata = with_depth(pixels, bits, metadata)
        lost = ["the YCbCr samples (they are turned into RGB)"] if converted else []
        if converted or dict(segments)[_STYLE][9] != _REVERSIBLE:
            fits_png = pixels.dtype.name in ("bool", "uint8", "uint16") and channels < 5
            metadata, unfit = _for_another_format(metadata, fits_png)
            lost_tags += unfit
        return [finished(still(pixels, metadata), strip, lost, lost_tags)]


def list_pages(path: Path) -> list[Run]:
    with decoding(path):
        contents = _contents(path)
    channels, metadata = contents.channels, contents.metadata
    if metadata.color == "other":
        raise unsupported(path, "a colour space other than grey, RGB, YCbCr and CMYK")
    count, drops = band_count(channels, metadata), drops_channels(channels, metadata)
    return [Run(partial(stored_pages, read), count, drops)]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """As JP2."""
    image, lost = _JP2.only_image(images)
    bits, held = depth_of(image)
    boxes = [*jp2_boxes(image, bits), (b"jp2c", _encoded(image, bits))]
    path.write_bytes(SIGNATURE + joined_boxes(boxes))
    held += ["icc_profile", "exif", "xmp"]
    if image.metadata.resolution and image.metadata.resolution.unit:
        held.append("resolution")
    return lost + left_out(image.metadata, held)


def write_codestream(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """As J2K, which has no boxes."""
    image, lost = _JP2.only_image(images)
    if image.page_shape[2] < 5 or image.metadata.color != "grey":  # More than 4 are read as grey.
        _CODESTREAM.fitted(image)
    bits, held = depth_of(image)
    lost += box_names(parts_of(image.metadata.native, "boxes", ()))
    path.write_bytes(_encoded(image, bits))
    return lost + left_out(image.metadata, held)


def _contents(path: Path) -> _Contents:
    data = file_bytes(path)
    boxes = split_boxes(data) if data.startswith(SIGNATURE) else []
    stream = dict(boxes)[b"jp2c"] if boxes else data
    segments = _main_header(stream)
    size = dict(segments)[_SIZE]
    right, bottom, left, top, channels = struct.unpack_from(">2xIIII16xH", size)
    check_pixels(path, right - left, bottom - top)
    depths, steps = set(size[36::3]), {*size[37::3], *size[38::3]}
    if len(depths) > 1:
        raise unsupported(path, "channels of different depths")
    if boxes:
        metadata, lost_tags = read_boxes(path, boxes, channels)
    else:
        metadata, lost_tags = Metadata(".j2k", color="grey" if channels > 4 else None), []
    if left or top:
        lost_tags.append("the picture's offset on its grid")
    if steps != {1} and (channels != 3 or size[37:39] != b"\1\1"):
        raise unsupported(path, "channels of different sizes")
    space = metadata.native.get("color_space", "")[3:]
    is_ycbcr = space == SYCC.to_bytes(4).decode() or steps != {1}
    # Given the boxes, the library would apply the profile and the palette.
    coded, bits = data if is_ycbcr else stream, depths.pop() % 128 + 1
    if bits > _MOST_BITS:
        raise unsupported(path, f"samples of {bits} bits")
    return _Contents(coded, segments, channels, bits, is_ycbcr, metadata, lost_tags)


def _main_header(stream: bytes) -> list[tuple[int, bytes]]:
    if not stream.startswith(_START):
        raise Flaw("it does not start as a JPEG 2000 file does")
    segments: list[tuple[int, bytes]] = []
    position = len(_START)
    while True:
        marker, length = struct.unpack(">HH", exactly(stream, position, 4))
        if marker == _TILE:
            return segments
        segments.append((marker, exactly(stream, position + 4, length - 2)))
        position += 2 + length


def _for_another_format(metadata: Metadata, fits_png: bool) -> tuple[Metadata, list[str]]:
    """For a source that has lost data already."""
    native = metadata.native
    lost = box_names(parts_of(native, "boxes", ()))
    if metadata.color == "other":
        lost.append("the colour space")
    as_png = fits_png and metadata.color is None
    comments = [comment.encode("latin-1") for comment in native["comments"]]
    texts = [comment[2:].rstrip(b"\0") for comment in comments if comment.startswith(_TEXT)]
    texts = [text for text in texts if as_png and b"\0" not in text]
    if len(texts) < len(comments):
        lost.append("the JPEG 2000 comments")
    chunks = as_text((b"tEXt", b"Comment\0" + text) for text in texts)
    return replace(metadata, suffix=".png" if as_png else ".tif", native={"chunks": chunks}), lost


def _encoded(image: StoredImage, bits: int) -> bytes:
    with untrusted():
        comments = b""
        for comment in image.metadata.native.get("comments", []):
            comments += struct.pack(">HH", _COMMENT, len(comment) + 2) + comment.encode("latin-1")
    (page,) = _JP2.pages(image)
    stream = imagecodecs.jpeg2k_encode(
        page.view("u1") if page.dtype == bool else page,
        level=0,
        reversible=True,
        codecformat="j2k",
        bitspersample=bits,
        planar=False,
    )
    size_end = 4 + int.from_bytes(stream[4:6])
    return bytes(stream[:size_end] + comments + stream[size_end:])
