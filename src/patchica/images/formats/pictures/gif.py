"""GIF files: as indices where the frames share a palette, and otherwise as RGB or RGBA."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pages import DecodedPage, PageSequence
from patchica.images.formats.pictures import gif_blocks
from patchica.images.formats.pictures.gif_blocks import CLEAR, KEEP, RESTORE, UNSPECIFIED, GifFile
from patchica.images.formats.pictures.reading import (
    MAX_PALETTE_COLORS,
    OPAQUE,
    animation,
    decoding,
    file_bytes,
    finish_reading,
    frame_stack,
    padded_palette,
    trailing_names,
    wide_palette,
)
from patchica.images.formats.pictures.writing import (
    FormatLimits,
    animation_timing,
    checking_native,
    delays_in_ticks,
    fields_left_out,
    narrow_palette,
)
from patchica.images.formats.refusals import check_pages, check_pixels
from patchica.images.formats.stored import (
    MAX_UINT8,
    MAX_UINT16,
    WIDEN_TO_16_BITS,
    Metadata,
    Resolution,
    StoredImage,
    row_blocks,
)

_GIF = FormatLimits(
    "GIF",
    suffixes={".gif"},
    dtypes={"uint8"},
    channels={1, 3, 4},
    longest_side=MAX_UINT16,
    features={"palette", "animation"},
)
# How the application extensions start that hold the number of repeats, XMP data and a profile.
_LOOP = b"\xff\x0bNETSCAPE2.0\x03\x01"
_XMP = b"\xff\x0bXMP DataXMP"
_XMP_END = b"\1" + bytes(range(255, -1, -1)) + b"\0"  # It leads any reader to the block's end.
_PROFILE = b"\xff\x0bICCRGBG1012"
_SUB_BLOCK_BYTES = MAX_UINT8
_TICKS_PER_SECOND = 100
_ASPECT_OFFSET, _ASPECT_SCALE = 15, 64  # A pixel's aspect ratio is (code + 15) / 64.
_ASPECT_CODES = range(1, MAX_UINT8 + 1)
_GREYS = [[WIDEN_TO_16_BITS * value] * 3 for value in range(MAX_PALETTE_COLORS)]


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    with decoding(path):
        contents = _contents(path)
        count = len(contents.frames)
        metadata = _metadata(contents)
        lost_tags = trailing_names(contents.rest)

        # A first pass tells whether one palette gives all that a viewer shows.
        colors = contents.frames[0].colors(np.array(0))
        indexed = count == 1 or all(frame.table == contents.table for frame in contents.frames)
        opaque = True
        most_colors = 0
        for indices, shown in _composed(contents):
            colors = padded_palette(colors, indices)
            opaque = opaque and bool(shown[..., 3].all())
            if count > 1:
                indexed = indexed and np.array_equal(_shown(colors, indices), shown)
                most_colors = max(most_colors, len(_distinct(shown, spare=True)))
        if opaque:
            most_colors -= 1  # It needs no transparent colour.
        if indexed:
            last = 2 ** (len(colors) - 1).bit_length() - 1  # A table's length is a power of two.
            colors = padded_palette(colors, np.array(last))
            metadata = replace(metadata, color="palette", palette=wide_palette(colors))
            metadata.native["background"] = contents.background if contents.table else 0
        elif (
            most_colors > MAX_PALETTE_COLORS
        ):  # It could not be written back as whole frames of a GIF.
            if metadata.native.pop("extensions"):
                lost_tags.append("the GIF comments and extensions")
            metadata = replace(metadata, suffix=".png")

        def decode() -> Iterator[Array]:
            channels = 3 if opaque else 4
            for indices, shown in _composed(contents):
                yield indices.copy() if indexed else shown[..., :channels].copy()

        return [
            finish_reading(frame_stack(path, count, decode, metadata), strip, lost_tags=lost_tags)
        ]


def list_pages(path: Path) -> list[PageSequence]:
    with decoding(path):
        return [PageSequence(_pages, len(_contents(path).frames))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    image, lost = _GIF.only_image(images)
    metadata = image.metadata
    height, width, channels = image.page_shape
    held = ["icc_profile", "xmp"]
    table, key = b"", None
    if channels == 1:
        colors, rounded = narrow_palette(metadata.palette or _GREYS)
        table, key = _table_and_key(colors)
        lost += rounded
    durations = [0]
    plays = 1
    if "animation" in metadata.native:
        delays, plays = animation_timing(image)
        durations, rounded = delays_in_ticks(delays, _TICKS_PER_SECOND, MAX_UINT16)
        lost += rounded
    aspect = 0
    if metadata.resolution and metadata.resolution.unit is None and metadata.resolution.across:
        code = _ASPECT_SCALE * metadata.resolution.down / metadata.resolution.across
        code -= _ASPECT_OFFSET
        if code in _ASPECT_CODES:
            aspect = int(code)
            held.append("resolution")
    with checking_native():
        background = metadata.native.get("background", 0) if table else 0
        opening = gif_blocks.screen(width, height, table, background, aspect)
    opening += b"".join(map(gif_blocks.extension, _extensions(metadata, plays)))

    with path.open("wb") as file:
        file.write(opening)
        for page, duration in zip(_GIF.pages(image), durations, strict=True):
            indices = page[..., 0]
            own_table = b""
            if channels > 1:
                indices, colors = _indexed(page)
                own_table, key = _table_and_key(colors)
            disposal = UNSPECIFIED
            if len(durations) > 1:
                disposal = KEEP if key is None else CLEAR
            file.write(gif_blocks.frame_blocks(indices, own_table, disposal, duration, key))
        file.write(gif_blocks.TRAILER)
    return lost + fields_left_out(metadata, held)


def _pages(path: Path) -> Iterator[DecodedPage]:
    """As RGBA, since any frame may have transparent pixels."""
    with decoding(path):
        contents = _contents(path)
        for _, shown in _composed(contents):
            yield DecodedPage(shown.copy() if len(contents.frames) > 1 else shown)


def _contents(path: Path) -> GifFile:
    contents = gif_blocks.split(file_bytes(path))
    check_pixels(path, contents.width, contents.height)
    check_pages(path, len(contents.frames))
    return contents


def _composed(contents: GifFile) -> Iterator[tuple[Array, Array]]:
    """Each frame as a viewer shows it: as indices, which may be of several palettes, and RGBA."""
    first = contents.frames[0]
    background = contents.background if contents.table else 0
    blank = background if first.key is None else first.key
    # A colour is copied as one number, which is quicker than as four.
    (blank_color,) = _shown(first.colors(np.array(blank)), np.array(blank)).view(np.uint32)
    indices = np.full((contents.height, contents.width), blank, np.uint8)
    colors = np.full(indices.shape, blank_color)
    for frame in contents.frames:
        region = np.s_[frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]
        restores = frame.disposal == RESTORE and (frame is not first or first.key is not None)
        if restores:
            before = indices[region].copy(), colors[region].copy()
        own = frame.indices()
        table = frame.colors(own).view(np.uint32)[:, 0]
        for rows in row_blocks(own):
            drawn = frame.key is None or own[rows] != frame.key
            np.copyto(indices[region][rows], own[rows], where=drawn)
            np.copyto(colors[region][rows], table.take(own[rows]), where=drawn)
        yield indices, colors[..., None].view(np.uint8)
        if frame.disposal == CLEAR:
            indices[region] = blank
            colors[region] = blank_color if frame.key is None else 0
        elif restores:
            indices[region], colors[region] = before


def _shown(colors: Array, indices: Array) -> Array:
    """RGBA for these indices, with every transparent colour as transparent black."""
    return np.where(colors[:, 3:], colors, 0)[indices]


def _distinct(pixels: Array, spare: bool) -> Array:
    """RGBA colours as numbers. With `spare`, transparent black is among them even if unused."""
    numbers = np.unique(pixels.view(np.uint32))
    return np.union1d(numbers, np.zeros(1, np.uint32)) if spare else numbers


def _indexed(page: Array) -> tuple[Array, Array]:
    """The indices of an RGB or RGBA frame, and its RGBA palette."""
    has_alpha = page.shape[2] == 4
    pixels = page if has_alpha else np.ascontiguousarray(np.insert(page, 3, OPAQUE, axis=2))
    numbers = _distinct(pixels, spare=has_alpha)
    if len(numbers) > MAX_PALETTE_COLORS:
        raise _GIF.refusal("more than 256 colours in a frame", ".png")
    indices = np.searchsorted(numbers, pixels.view(np.uint32)[..., 0]).astype(np.uint8)
    return indices, numbers.view(np.uint8).reshape(-1, 4)


def _table_and_key(colors: Array) -> tuple[bytes, int | None]:
    """The colour table, and the transparent index if there is one."""
    keys = np.flatnonzero(colors[:, 3] != OPAQUE)
    if len(keys) > 1 or colors[keys, 3].any():
        raise _GIF.refusal("more transparency than one clear colour", ".png")
    return colors[:, :3].tobytes(), int(keys[0]) if len(keys) else None


def _metadata(contents: GifFile) -> Metadata:
    metadata = Metadata(".gif")
    plays = 1
    others = []
    for block in contents.extensions:
        if block.startswith(_LOOP):
            repeats = int.from_bytes(block[len(_LOOP) :][:2], "little")
            plays = repeats + 1 if repeats else 0
        elif block.startswith(_XMP) and block.endswith(_XMP_END) and not metadata.xmp:
            metadata = replace(metadata, xmp=block[len(_XMP) : -len(_XMP_END)])
        elif block.startswith(_PROFILE) and not metadata.icc_profile:
            profile = []
            position = len(_PROFILE)
            while length := block[position]:
                profile.append(block[position + 1 : position + 1 + length])
                position += 1 + length
            metadata = replace(metadata, icc_profile=b"".join(profile))
        else:
            others.append(block.decode("latin-1"))
    native: dict[str, Any] = {"extensions": others}
    if len(contents.frames) > 1 or contents.frames[0].delay or plays != 1:
        delays = [(frame.delay, _TICKS_PER_SECOND) for frame in contents.frames]
        native["animation"] = animation(delays, plays)
    resolution = None
    if contents.aspect:
        resolution = Resolution(_ASPECT_SCALE, contents.aspect + _ASPECT_OFFSET, None)
    return replace(metadata, resolution=resolution, native=native)


def _extensions(metadata: Metadata, plays: int) -> Iterator[bytes]:
    if plays != 1:
        yield _LOOP + min(max(plays - 1, 0), MAX_UINT16).to_bytes(2, "little") + b"\0"
    if profile := metadata.icc_profile:
        starts = range(0, len(profile), _SUB_BLOCK_BYTES)
        parts = (profile[start : start + _SUB_BLOCK_BYTES] for start in starts)
        yield _PROFILE + b"".join(bytes([len(part)]) + part for part in parts) + b"\0"
    if metadata.xmp:
        if b"\0" in metadata.xmp:
            raise _GIF.refusal("XMP data with a zero byte", ".png")
        yield _XMP + metadata.xmp + _XMP_END
    with checking_native():
        for text in metadata.native.get("extensions", []):
            block = text.encode("latin-1")
            if gif_blocks.blocks_end(block, 1) != len(block):
                raise ValueError(text)
            yield block
