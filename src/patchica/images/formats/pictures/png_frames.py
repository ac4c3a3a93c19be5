"""The frames of an animated PNG file, as a viewer shows them."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.images.formats.pictures.png_pixels import (
    GREY_ALPHA,
    PALETTE,
    RGBA,
    PngHeader,
    decode,
    encode,
)
from patchica.images.formats.pictures.reading import (
    MAX_PALETTE_COLORS,
    OPAQUE,
    DamagedDataError,
    RawChunk,
)
from patchica.images.formats.refusals import unsupported

ANIMATION_CONTROL = struct.Struct(">II")  # acTL: the numbers of frames and of plays
DEFAULT_TICKS_PER_SECOND = 100  # what a delay's denominator of 0 stands for

# fcTL: the sequence number, width, height, left, top, the delay as a fraction, disposal, blending.
_FRAME_CONTROL = struct.Struct(">IIIIIHHBB")
_SEQUENCE_BYTES = 4  # fdAT, too, starts with a sequence number.
# What becomes of a frame's region before the next frame.
_DISPOSE_NONE, _DISPOSE_BACKGROUND, _DISPOSE_PREVIOUS = 0, 1, 2
_BLEND_SOURCE = 0


@dataclass
class PngFrame:
    width: int
    height: int
    left: int = 0
    top: int = 0
    delay: tuple[int, int] = (0, 1)
    disposal: int = _DISPOSE_NONE
    blended: bool = False
    streams: list[bytes] = field(default_factory=list)


def list_frames(
    header: PngHeader, chunks: list[RawChunk]
) -> tuple[list[PngFrame], int | None, bool]:
    """The frames, the plays if it is animated, and whether the first is only a poster.

    A poster is shown in place of the animation by viewers that cannot play it.
    """
    animation = dict(chunks).get(b"acTL")
    frames = [PngFrame(header.width, header.height)]
    for kind, contents in chunks:
        if kind == b"IDAT":
            frames[-1].streams.append(contents)
        elif kind == b"fdAT" and animation:
            frames[-1].streams.append(contents[_SEQUENCE_BYTES:])
        elif kind == b"fcTL" and animation:
            fields = _FRAME_CONTROL.unpack(contents)
            _, width, height, left, top, delay_ticks, per_second, disposal, blend = fields
            if left + width > header.width or top + height > header.height:
                raise DamagedDataError("a frame lies outside the picture")
            delay = delay_ticks, per_second or DEFAULT_TICKS_PER_SECOND
            frames.append(
                PngFrame(width, height, left, top, delay, disposal, blend != _BLEND_SOURCE)
            )
    if not animation:
        return frames, None, False
    declared, plays = ANIMATION_CONTROL.unpack(animation)
    if declared != len(frames) - 1:
        raise DamagedDataError(f"it has {len(frames) - 1} of its {declared} frames")
    poster = bool(frames[0].streams)
    return frames if poster else frames[1:], plays, poster


def composed(
    path: Path, header: PngHeader, frames: list[PngFrame], poster: bool, transparency: bytes
) -> Iterator[Array]:
    """Each frame drawn over what the earlier ones left. `transparency` is the tRNS chunk."""
    if poster or len(frames) == 1:
        yield decode(header, frames[0].streams)
    if len(frames) == 1:
        return
    clear = _clear_pixel(header, transparency)
    canvas = None
    for frame in frames[1:] if poster else frames:
        pixels = decode(header._replace(width=frame.width, height=frame.height), frame.streams)
        if canvas is None:
            canvas = np.full((header.height, header.width, pixels.shape[2]), clear, pixels.dtype)
        elif frame.blended:
            pixels = _over(path, header, pixels, _region(canvas, frame), transparency)
        region = _region(canvas, frame)
        before = region.copy()
        region[...] = pixels
        yield canvas.copy()
        if frame.disposal == _DISPOSE_BACKGROUND:
            region[...] = clear
        elif frame.disposal == _DISPOSE_PREVIOUS:
            region[...] = before


def frame_chunks(
    header: PngHeader, pages: Iterable[Array], delays: list[tuple[int, int]], poster: bool
) -> Iterator[RawChunk]:
    """Each frame replaces the whole picture. A still has no delays."""
    sequence = count()
    for index, page in enumerate(pages):
        if delays and not (poster and index == 0):
            region = header.width, header.height, 0, 0
            drawing = _DISPOSE_NONE, _BLEND_SOURCE
            yield b"fcTL", _FRAME_CONTROL.pack(next(sequence), *region, *delays[index], *drawing)
        for stream in encode(page, header.bits):
            if index == 0:
                yield b"IDAT", stream
            else:
                yield b"fdAT", next(sequence).to_bytes(_SEQUENCE_BYTES) + stream


def _region(canvas: Array, frame: PngFrame) -> Array:
    return canvas[frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]


def _clear_pixel(header: PngHeader, transparency: bytes) -> Array:
    if header.color_type == PALETTE:
        return np.array(max(transparency.find(0), 0))
    return np.frombuffer(transparency, ">u2") if transparency else np.array(0)


def _opacity(header: PngHeader, pixels: Array, transparency: bytes) -> Array:
    """(H, W, 1), from 0 to 1."""
    if header.color_type in (GREY_ALPHA, RGBA):
        return pixels[..., -1:] / (2**header.bits - 1)
    if header.color_type == PALETTE:
        alphas = transparency.ljust(MAX_PALETTE_COLORS, bytes([OPAQUE]))
        return np.frombuffer(alphas, np.uint8)[pixels] / OPAQUE
    if not transparency:
        return np.ones(pixels[..., :1].shape)
    return (pixels != _clear_pixel(header, transparency)).any(2, keepdims=True).astype(float)


def _over(path: Path, header: PngHeader, top: Array, bottom: Array, transparency: bytes) -> Array:
    """Alpha compositing of `top` over `bottom`."""
    above = _opacity(header, top, transparency)
    below = _opacity(header, bottom, transparency)
    result = np.where(above > 0, top, bottom)
    mixed = ((above > 0) & (above < 1) & (below > 0))[..., 0]
    if not mixed.any():
        return result
    if header.color_type == PALETTE:
        raise unsupported(path, "frames that blend into colours outside their palette")
    above, below = above[mixed], below[mixed] * (1 - above[mixed])
    blend = (top[mixed] * above + bottom[mixed] * below) / (above + below)
    blend[:, -1:] = (above + below) * (2**header.bits - 1)
    result[mixed] = blend.round()
    return result
