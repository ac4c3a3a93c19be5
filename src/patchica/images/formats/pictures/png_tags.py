"""Between a PNG file's other chunks and `Metadata`."""

import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from patchica.images.formats.pictures.png_pixels import (
    CHANNELS,
    GREY,
    PALETTE,
    RGB,
    RGBA,
    PngHeader,
)
from patchica.images.formats.pictures.reading import (
    MAX_PALETTE_COLORS,
    DamagedDataError,
    RawChunk,
    chunks_as_text,
    metric_resolution,
    wide_palette,
)
from patchica.images.formats.pictures.writing import (
    checking_native,
    fields_left_out,
    narrow_palette,
    stored_chunks,
    whole_density,
)
from patchica.images.formats.refusals import unsupported
from patchica.images.formats.stored import Metadata, Resolution

# iDOT is Apple's index into the compressed pixels, which are about to be compressed anew.
_LAYOUT = {b"IHDR", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT", b"iDOT"}
_XMP = b"XML:com.adobe.xmp\0"
_PROFILE_NAME = "ICC Profile"
_PLAIN_TEXT = bytes(4)  # in iTXt: no compression, its method, no language, no translated keyword
_PHYS = struct.Struct(">II?")  # pixels across and down, and whether that is per metre
_GREY_BYTES, _RGB_BYTES = 2, 6  # of a colour in tRNS or bKGD
_MEGABYTE = 2**20
_LARGEST_TAG = 128 * _MEGABYTE  # once inflated, so that a small file cannot fill the memory
_PALETTE_ORDER = {b"PLTE": 1, b"tRNS": 2, b"bKGD": 3, b"hIST": 3}  # All others go first.
_TIED_TO_PIXELS = {
    b"PLTE": "the suggested palette",
    b"tRNS": "the transparent colour",
    b"bKGD": "the background colour",
    b"hIST": "the palette's histogram",
    b"sBIT": "the number of significant bits",
}


def read_tags(path: Path, header: PngHeader, chunks: list[RawChunk]) -> tuple[Metadata, list[str]]:
    metadata = Metadata(".png")
    lost = []
    before: list[RawChunk] = []
    after: list[RawChunk] = []
    others = before
    for kind, contents in chunks:
        if kind == b"IDAT":
            others = after
        if kind in _LAYOUT:
            continue
        if not kind.isalpha():
            raise DamagedDataError("a chunk has no name")
        if kind[:1].isupper() and kind != b"PLTE":
            raise unsupported(path, f"a {kind.decode()} chunk")
        if kind == b"dSIG":
            lost.append("the digital signature")
        elif known := _with_chunk(path, header, metadata, kind, contents):
            metadata = known
        else:
            others.append((kind, contents))
    if header.color_type == PALETTE and not metadata.palette:
        raise DamagedDataError("its palette is missing")
    native = {"chunks": chunks_as_text(_in_order(before)), "last_chunks": chunks_as_text(after)}
    maximum = 2**header.bits - 1 if header.color_type == GREY and header.bits in (2, 4) else None
    return replace(metadata, maximum=maximum, native=metadata.native | native), lost


def tag_chunks(
    header: PngHeader, metadata: Metadata
) -> tuple[list[RawChunk], list[RawChunk], list[str]]:
    """The chunks before the pixels, those after them, and what is left out."""
    chunks: list[RawChunk] = []
    lost: list[str] = []
    held = {"resolution", "icc_profile", "exif", "xmp"}
    if metadata.maximum == 2**header.bits - 1 or metadata.palette:
        held.add("maximum")
    if metadata.icc_profile:
        with checking_native():
            name = metadata.native.get("profile_name", _PROFILE_NAME).encode("latin-1")
            if b"\0" in name:
                raise ValueError(name)
        chunks.append((b"iCCP", name + b"\0\0" + zlib.compress(metadata.icc_profile)))
    if metadata.resolution:
        density, lost = whole_density(metadata.resolution)
        if density:
            chunks.append((b"pHYs", _PHYS.pack(*density, metadata.resolution.unit)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP + _PLAIN_TEXT + metadata.xmp))
    if metadata.palette:
        colors, rounded = narrow_palette(metadata.palette)
        lost += rounded
        chunks.append((b"PLTE", colors[:, :3].tobytes()))
        if opacities := colors[:, 3].tobytes().rstrip(b"\xff"):
            chunks.append((b"tRNS", opacities))
    key = metadata.no_data
    if header.color_type == GREY and key is not None and 0 <= key < 2**header.bits:
        chunks.append((b"tRNS", key.to_bytes(_GREY_BYTES)))
        held.add("no_data")

    last: list[RawChunk] = []
    for place, kept in (("chunks", chunks), ("last_chunks", last)):
        for kind, contents in stored_chunks(metadata.native, place, _LAYOUT):
            with checking_native():
                if not kind.isalpha() or (kind[:1].isupper() and kind != b"PLTE"):
                    raise ValueError(kind)
            if _suits(header, chunks, kind, contents):
                kept.append((kind, contents))
            else:
                lost.append(_TIED_TO_PIXELS[kind])
    return _in_order(chunks), last, lost + fields_left_out(metadata, held)


def _with_chunk(
    path: Path, header: PngHeader, metadata: Metadata, kind: bytes, contents: bytes
) -> Metadata | None:
    """None if `Metadata` has no field for this chunk, or the field is taken."""
    if kind == b"PLTE" and header.color_type == PALETTE:
        colors = np.frombuffer(contents, np.uint8).reshape(-1, 3)[:MAX_PALETTE_COLORS]
        return replace(metadata, color="palette", palette=wide_palette(colors))
    if kind == b"tRNS" and metadata.palette:
        colors, _ = narrow_palette(metadata.palette)
        colors[: len(contents), 3] = list(contents[: len(colors)])
        return replace(metadata, palette=wide_palette(colors))
    if kind == b"tRNS" and header.color_type == GREY:
        return replace(metadata, no_data=int.from_bytes(contents) % 2**header.bits)
    if kind == b"eXIf" and not metadata.exif:
        return replace(metadata, exif=contents)
    if kind == b"pHYs" and not metadata.resolution:
        across, down, metric = _PHYS.unpack(contents)
        if across and down:
            resolution = (
                metric_resolution(across, down) if metric else Resolution(across, down, None)
            )
            return replace(metadata, resolution=resolution)
    if kind == b"iCCP" and not metadata.icc_profile:
        name, _, stream = contents.partition(b"\0")
        own_name = {}
        if name != _PROFILE_NAME.encode():
            own_name["profile_name"] = name.decode("latin-1")
        return replace(metadata, icc_profile=_inflated(path, stream[1:]), native=own_name)
    if kind == b"iTXt" and contents.startswith(_XMP) and not metadata.xmp:
        compressed = contents[len(_XMP)]
        _, _, text = contents[len(_XMP) + 2 :].split(b"\0", 2)
        return replace(metadata, xmp=_inflated(path, text) if compressed else text)
    return None


def _suits(header: PngHeader, chunks: list[RawChunk], kind: bytes, contents: bytes) -> bool:
    """Whether a stored chunk still applies. Lossy coding may have turned a palette into RGB."""
    indexed = header.color_type == PALETTE
    channels = CHANNELS[header.color_type]
    if kind == b"PLTE":
        return header.color_type in (RGB, RGBA)
    if kind == b"tRNS":
        return header.color_type == RGB and len(contents) == _RGB_BYTES
    if kind == b"bKGD":
        color_bytes = _RGB_BYTES if channels >= 3 else _GREY_BYTES
        return len(contents) == (1 if indexed else color_bytes)
    if kind == b"hIST":  # It has two bytes for each colour, and the palette three.
        return 3 * len(contents) == 2 * len(dict(chunks).get(b"PLTE", b""))
    if kind == b"sBIT":
        return len(contents) == (3 if indexed else channels)
    return True


def _in_order(chunks: list[RawChunk]) -> list[RawChunk]:
    return sorted(chunks, key=lambda chunk: _PALETTE_ORDER.get(chunk[0], 0))


def _inflated(path: Path, stream: bytes) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(stream, _LARGEST_TAG)
    if len(data) == _LARGEST_TAG:
        raise unsupported(path, f"a tag of more than {_LARGEST_TAG // _MEGABYTE} MB")
    if not inflater.eof:
        raise DamagedDataError("a compressed tag is cut short")
    return data
