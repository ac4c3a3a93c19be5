"""JPEG XL files, still or animated."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from patchica.common.arrays import Array
from patchica.common.settings import MAX_PAGES
from patchica.images.formats.exif import TRANSPOSED_ORIENTATIONS, upright_exif, upright_xmp
from patchica.images.formats.pages import DecodedPage, PageSequence, decoder_threads
from patchica.images.formats.pictures.boxes import box_names, joined_boxes, split_boxes
from patchica.images.formats.pictures.jpegxl_header import (
    GREY_SRGB,
    SRGB,
    JpegXlHeader,
    color_encoding,
    read_header,
    with_color,
)
from patchica.images.formats.pictures.reading import (
    RawChunk,
    animation,
    chunks_as_text,
    decoding,
    file_bytes,
    finish_reading,
    frame_stack,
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
from patchica.images.formats.stored import Metadata, StoredImage

_JPEG_XL = FormatLimits(
    "JPEG XL",
    suffixes={".jxl"},
    dtypes={"bool", "uint8", "uint16"},
    channels={1, 2, 3, 4},
    longest_side=2**30,
    features={"animation"},
)
_SIGNATURE = joined_boxes([(b"JXL ", b"\r\n\x87\n")])
_LAYOUT = {b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jbrd"}
# What comes before the data in three kinds of box:
_EXIF_OFFSET_BYTES = 4  # in Exif, the offset of the TIFF header
_PART_INDEX_BYTES = 4  # in jxlp, which part of the codestream it is
_INNER_TYPE_BYTES = 4  # in brob, the type of the box that it holds in Brotli's compression
_DELAY = (1, 10)  # a tenth of a second for each frame: imagecodecs neither reads nor writes delays
_SHORTEST_FILE = 128  # OpenImageIO opens no shorter one.


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        data = file_bytes(path)
        boxes, header = _contents(path, data)
        stack = _decoded(data, header)
        metadata, lost_tags = _metadata(header, boxes)
        stack, metadata = with_depth(stack, header.bits, metadata)
        lost = header.extras
        if header.xyb and header.color.has_profile:
            lost.append("the original ICC profile (the pixels are decoded to linear sRGB)")
        if header.animated:
            lost.append("the frames' timing")
            if metadata.suffix != ".tif":
                metadata.native["animation"] = animation([_DELAY] * len(stack), 0)
        return [
            finish_reading(
                frame_stack(path, len(stack), lambda: stack, metadata), strip, lost, lost_tags
            )
        ]


def list_pages(path: Path) -> list[PageSequence]:
    with decoding(path):
        data = file_bytes(path)
        _, header = _contents(path, data)
        count = _frame_count(data) if header.animated else 1
    return [PageSequence(partial(_pages, index)) for index in range(count)]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _JPEG_XL.only_image(images)
    metadata = image.metadata
    grey = image.page_shape[2] < 3
    bits, held = depth_of(image)
    with checking_native():
        color = color_encoding(metadata.native.get("color_encoding", GREY_SRGB if grey else SRGB))
        if color.has_profile or color.grey != grey:
            raise ValueError(color)
    if not color.is_srgb:  # The profile was made from this encoding.
        held.append("icc_profile")
    if "animation" in metadata.native and metadata.suffix != ".jxl":
        lost.append("the frames' timing")
    tags = [(b"Exif", bytes(_EXIF_OFFSET_BYTES) + metadata.exif)] if metadata.exif else []
    if metadata.xmp:
        tags.append((b"xml ", metadata.xmp))
    tags += stored_chunks(metadata.native, "boxes", _LAYOUT)

    stack = np.stack(list(_JPEG_XL.pages(image)))
    if stack.dtype == bool:
        stack = stack.view(np.uint8)
    encoded = imagecodecs.jpegxl_encode(
        stack,
        lossless=True,
        photometric="gray" if grey else "rgb",
        bitspersample=bits,
        planar=False,
        usecontainer=True,
    )
    boxes = split_boxes(bytes(encoded))
    stream = with_color(_codestream(boxes), color.bits)
    opening = [box for box in boxes if box[0] not in (b"jxlc", b"jxlp")]
    if tags or b"jxll" in dict(opening):
        stream = joined_boxes([*opening, *tags, (b"jxlc", stream)])
    path.write_bytes(stream)
    return lost + fields_left_out(metadata, [*held, "exif", "xmp"])


def _pages(index: int, path: Path) -> Iterator[DecodedPage]:
    with decoding(path):
        data = file_bytes(path)
        _, header = _contents(path, data)
        (samples,) = _decoded(data, header, index if header.animated else None)
    yield DecodedPage(*with_depth(samples, header.bits, Metadata()))


def _contents(path: Path, data: bytes) -> tuple[list[RawChunk], JpegXlHeader]:
    boxes = split_boxes(data) if data.startswith(_SIGNATURE) else [(b"jxlc", data)]
    header = read_header(_codestream(boxes))
    check_pixels(path, header.width, header.height)
    if header.other_channels:
        raise unsupported(path, "channels besides grey or RGB and alpha")
    return boxes, header


def _decoded(data: bytes, header: JpegXlHeader, index: int | None = None) -> Array:
    """(frames, H, W, C), upright: all the frames, or the one of this index."""
    sides = header.height, header.width
    if header.orientation in TRANSPOSED_ORIENTATIONS:
        sides = header.width, header.height
    channels = 1 if header.color.grey else 3
    if header.alpha:
        channels += 1
    stack = imagecodecs.jpegxl_decode(data, index, numthreads=decoder_threads())
    return stack.reshape(-1, *sides, channels)


def _frame_count(data: bytes) -> int:
    """No header tells it, so it is found by bisection.

    For a frame past the last, the library leaves its output untouched, which noise there shows.
    """
    frame = imagecodecs.jpegxl_decode(data, 0)
    noise = np.random.default_rng(0).bytes(frame.nbytes)

    def is_past_the_end(index: int) -> bool:
        frame[...] = np.frombuffer(noise, frame.dtype).reshape(frame.shape)
        return imagecodecs.jpegxl_decode(data, index, out=frame).tobytes() == noise

    return bisect_left(range(MAX_PAGES + 1), True, key=is_past_the_end)


def _codestream(boxes: list[RawChunk]) -> bytes:
    parts = (contents[_PART_INDEX_BYTES:] for kind, contents in boxes if kind == b"jxlp")
    return dict(boxes).get(b"jxlc") or b"".join(parts)


def _metadata(header: JpegXlHeader, boxes: list[RawChunk]) -> tuple[Metadata, list[str]]:
    from_jpeg = b"jbrd" in dict(boxes)
    lost = ["the data that rebuilds the original JPEG file"] if from_jpeg else []
    metadata = Metadata(".jxl")
    others = []
    for kind, contents in boxes:
        if kind == b"brob" and contents.startswith((b"Exif", b"xml ")):
            kind = contents[:_INNER_TYPE_BYTES]
            contents = bytes(imagecodecs.brotli_decode(contents[_INNER_TYPE_BYTES:]))
        # The decoder turns the picture by the codestream's orientation, which overrides these.
        if kind == b"Exif" and not metadata.exif:
            exif = contents[_EXIF_OFFSET_BYTES + int.from_bytes(contents[:_EXIF_OFFSET_BYTES]) :]
            metadata = replace(metadata, exif=upright_exif(exif))
        elif kind == b"xml " and not metadata.xmp:
            metadata = replace(metadata, xmp=upright_xmp(contents))
        elif kind not in _LAYOUT:
            others.append((kind, contents))
    if not header.color.is_srgb:
        metadata = replace(metadata, icc_profile=_profile(_codestream(boxes)))
    if header.premultiplied:
        metadata = replace(
            metadata,
            suffix=".tif",
            color="grey" if header.color.grey else "rgb",
            alpha="premultiplied",
        )
    elif header.xyb or from_jpeg or header.color.has_profile:  # The encoder takes no profile.
        metadata = replace(metadata, suffix=".png")
    if metadata.suffix != ".jxl":
        return metadata, lost + box_names(others)
    native: dict[str, Any] = {"boxes": chunks_as_text(others)}
    if header.color.bits not in (SRGB, GREY_SRGB):
        native["color_encoding"] = header.color.bits
    return replace(metadata, native=native), lost


def _profile(stream: bytes) -> bytes:
    """The file's own, or one that libjxl makes from its colour encoding."""
    import OpenImageIO  # imagecodecs does not tell the profile. Few files need this.

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.jxl")
        copy.write_bytes(stream + bytes(_SHORTEST_FILE))
        file: Any = OpenImageIO.ImageInput.open(str(copy))
        if file is None:
            raise ValueError(OpenImageIO.geterror())
        try:
            return bytes(file.spec().getattribute("ICCProfile"))
        finally:
            file.close()
