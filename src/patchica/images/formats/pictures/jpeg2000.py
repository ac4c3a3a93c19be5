"""JPEG 2000 files: JP2, and bare codestreams."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs

from patchica.images.formats.pages import (
    DecodedPage,
    PageSequence,
    band_count,
    decoder_threads,
    extra_channels,
    stored_pages,
)
from patchica.images.formats.pictures.boxes import box_names, joined_boxes, split_boxes
from patchica.images.formats.pictures.jpeg2000_boxes import (
    SIGNATURE,
    SIGNED,
    is_sycc,
    jp2_boxes,
    read_boxes,
)
from patchica.images.formats.pictures.reading import (
    DamagedDataError,
    chunks_as_text,
    decoding,
    file_bytes,
    finish_reading,
    read_exactly,
    still_image,
    with_depth,
)
from patchica.images.formats.pictures.writing import (
    FormatLimits,
    checking_native,
    depth_of,
    fields_left_out,
    stored_chunks,
)
from patchica.images.formats.refusals import check_pixels, unsupported
from patchica.images.formats.stored import MAX_INT32, MAX_PICTURE_CHANNELS, Metadata, StoredImage

_MOST_CHANNELS = 4095  # imagecodecs's limit
_CODESTREAM = FormatLimits(
    "bare JPEG 2000",
    suffixes={".jp2", ".j2k"},
    dtypes={"bool", "uint8", "uint16", "int8", "int16"},
    channels=range(1, _MOST_CHANNELS + 1),
    longest_side=MAX_INT32,
)
_JP2 = replace(_CODESTREAM, name="JPEG 2000", features={"palette", "premultiplied", "other colors"})

# The markers of ITU-T T.800: start of codestream, image size, coding style, comment, start of tile.
_SOC = b"\xff\x4f"
_SIZ, _COD, _COM, _SOT = 0xFF51, 0xFF52, 0xFF64, 0xFF90
_SEGMENT_HEADER = struct.Struct(">HH")  # the marker, and a length that counts itself
_LENGTH_BYTES = 2
# SIZ has the grid's right and bottom, the image's left and top, and the number of channels. Each
# channel then has three bytes: its depth, and its sampling steps across and down.
_SIZ_FIELDS = struct.Struct(">2xIIII16xH")
_WAVELET_AT, _REVERSIBLE = 9, 1  # in COD
_TEXT = b"\0\1"  # how a comment starts that is Latin text
_MOST_BITS = 31  # OpenJPEG's limit
_ENCODER_NOTE = _TEXT + b"Created by OpenJPEG"


class _Jpeg2000File(NamedTuple):
    coded: bytes  # what the library is to decode
    segments: list[tuple[int, bytes]]
    channels: int
    bits: int
    is_ycbcr: bool
    metadata: Metadata
    lost_tags: list[str]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        coded, segments, channels, bits, is_ycbcr, metadata, lost_tags = _contents(path)
        pixels = imagecodecs.jpeg2k_decode(coded, planar=False, numthreads=decoder_threads())
        comments = [
            contents.decode("latin-1")
            for marker, contents in segments
            if marker == _COM and not contents.startswith(_ENCODER_NOTE)
        ]
        metadata = replace(metadata, native=metadata.native | {"comments": comments})
        pixels, metadata = with_depth(pixels, bits, metadata)
        lost = ["the YCbCr samples (they are turned into RGB)"] if is_ycbcr else []
        if is_ycbcr or dict(segments)[_COD][_WAVELET_AT] != _REVERSIBLE:
            is_unsigned = pixels.dtype.name in ("bool", "uint8", "uint16")
            fits_png = is_unsigned and channels <= MAX_PICTURE_CHANNELS
            metadata, unfit = _for_another_format(metadata, fits_png)
            lost_tags += unfit
        return [finish_reading(still_image(pixels, metadata), strip, lost, lost_tags)]


def list_pages(path: Path) -> list[PageSequence]:
    with decoding(path):
        contents = _contents(path)
    channels = contents.channels
    metadata = contents.metadata
    if metadata.color == "other":
        raise unsupported(path, "a colour space other than grey, RGB, YCbCr and CMYK")
    count = band_count(channels, metadata)
    sequences = [PageSequence(partial(stored_pages, read), count, bands=count, origin=(0,))]
    if extra := extra_channels(channels, metadata):
        decode = partial(_extra_pages, extra)
        sequences.append(PageSequence(decode, len(extra), len(extra), (0,), is_extra=True))
    return sequences


def _extra_pages(channels: range, path: Path) -> Iterator[DecodedPage]:
    (page,) = stored_pages(read, path)
    metadata = Metadata(color="grey", maximum=page.metadata.maximum)
    for channel in channels:
        yield DecodedPage(page.samples[..., [channel]], metadata)


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """As JP2."""
    image, lost = _JP2.only_image(images)
    bits, held = depth_of(image)
    boxes = [*jp2_boxes(image, bits), (b"jp2c", _encoded(image, bits))]
    path.write_bytes(SIGNATURE + joined_boxes(boxes))
    held += ["icc_profile", "exif", "xmp"]
    if image.metadata.resolution and image.metadata.resolution.unit:
        held.append("resolution")
    return lost + fields_left_out(image.metadata, held)


def write_codestream(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """As J2K, which has no boxes."""
    image, lost = _JP2.only_image(images)
    # Without boxes, many channels are read as grey bands, and so need no mark.
    if image.page_shape[2] <= MAX_PICTURE_CHANNELS or image.metadata.color != "grey":
        _CODESTREAM.fitted(image)
    bits, held = depth_of(image)
    lost += box_names(stored_chunks(image.metadata.native, "boxes", ()))
    path.write_bytes(_encoded(image, bits))
    return lost + fields_left_out(image.metadata, held)


def _contents(path: Path) -> _Jpeg2000File:
    data = file_bytes(path)
    boxes = split_boxes(data) if data.startswith(SIGNATURE) else []
    stream = dict(boxes)[b"jp2c"] if boxes else data
    segments = _main_header(stream)
    size = dict(segments)[_SIZ]
    right, bottom, left, top, channels = _SIZ_FIELDS.unpack_from(size)
    check_pixels(path, right - left, bottom - top)
    per_channel = size[_SIZ_FIELDS.size :]
    depths = set(per_channel[::3])
    steps_across, steps_down = per_channel[1::3], per_channel[2::3]
    is_subsampled = {*steps_across, *steps_down} != {1}
    if len(depths) > 1:
        raise unsupported(path, "channels of different depths")
    if boxes:
        metadata, lost_tags = read_boxes(path, boxes, channels)
    else:
        metadata = Metadata(".j2k", color="grey" if channels > MAX_PICTURE_CHANNELS else None)
        lost_tags = []
    if left or top:
        lost_tags.append("the picture's offset on its grid")
    may_be_ycbcr = channels == 3 and steps_across[:1] == steps_down[:1] == b"\1"
    if is_subsampled and not may_be_ycbcr:
        raise unsupported(path, "channels of different sizes")
    is_ycbcr = is_sycc(metadata) or is_subsampled
    # Given the boxes, the library would apply the profile and the palette.
    coded = data if is_ycbcr else stream
    bits = (depths.pop() & ~SIGNED) + 1
    if bits > _MOST_BITS:
        raise unsupported(path, f"samples of {bits} bits")
    return _Jpeg2000File(coded, segments, channels, bits, is_ycbcr, metadata, lost_tags)


def _main_header(stream: bytes) -> list[tuple[int, bytes]]:
    if not stream.startswith(_SOC):
        raise DamagedDataError("it does not start as a JPEG 2000 file does")
    segments: list[tuple[int, bytes]] = []
    position = len(_SOC)
    while True:
        marker, length = _SEGMENT_HEADER.unpack(
            read_exactly(stream, position, _SEGMENT_HEADER.size)
        )
        if marker == _SOT:
            return segments
        position += _SEGMENT_HEADER.size
        contents = read_exactly(stream, position, length - _LENGTH_BYTES)
        segments.append((marker, contents))
        position += len(contents)


def _for_another_format(metadata: Metadata, fits_png: bool) -> tuple[Metadata, list[str]]:
    """A lossy source comes back as PNG or TIFF. Returns the metadata for that, and its losses."""
    native = metadata.native
    lost = box_names(stored_chunks(native, "boxes", ()))
    if metadata.color == "other":
        lost.append("the colour space")
    as_png = fits_png and metadata.color is None
    comments = [comment.encode("latin-1") for comment in native["comments"]]
    texts = [
        comment[len(_TEXT) :].rstrip(b"\0") for comment in comments if comment.startswith(_TEXT)
    ]
    texts = [text for text in texts if as_png and b"\0" not in text]
    if len(texts) < len(comments):
        lost.append("the JPEG 2000 comments")
    chunks = chunks_as_text((b"tEXt", b"Comment\0" + text) for text in texts)
    return replace(metadata, suffix=".png" if as_png else ".tif", native={"chunks": chunks}), lost


def _encoded(image: StoredImage, bits: int) -> bytes:
    with checking_native():
        comments = b""
        for comment in image.metadata.native.get("comments", []):
            comments += _SEGMENT_HEADER.pack(_COM, _LENGTH_BYTES + len(comment))
            comments += comment.encode("latin-1")
    (page,) = _JP2.pages(image)
    stream = imagecodecs.jpeg2k_encode(
        page.view("u1") if page.dtype == bool else page,
        level=0,
        reversible=True,
        codecformat="j2k",
        bitspersample=bits,
        planar=False,
    )
    _, length = _SEGMENT_HEADER.unpack_from(stream, len(_SOC))  # of SIZ, which must come first
    size_end = len(_SOC) + _SEGMENT_HEADER.size + length - _LENGTH_BYTES
    return bytes(stream[:size_end] + comments + stream[size_end:])
