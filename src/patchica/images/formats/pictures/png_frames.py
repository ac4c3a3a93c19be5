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
    Header,
    decode,
    encode,
)
from patchica.images.formats.pictures.reading import Flaw, Part
from patchica.images.formats.refusals import unsupported

_CONTROL = struct.Struct(">IIIIIHHBB")
_CLEAR, _RESTORE = 1, 2  # what becomes of a frame's region before the next frame


@dataclass
class Frame:
    width: int
    height: int
    left: int = 0
    top: int = 0
    delay: tuple[int, int] = (0, 1)
    disposal: int = 0
    blended: bool = False
    streams: list[bytes] = field(default_factory=list)


def list_frames(header: Header, chunks: list[Part]) -> tuple[list[Frame], int | None, bool]:
    """The frames, the plays if it is animated, and whether the first is only a poster."""
    animation = dict(chunks).get(b"acTL")
    frames = [Frame(header.width, header.height)]
    for kind, contents in chunks:
        if kind == b"IDAT":
            frames[-1].streams.append(contents)
        elif kind == b"fdAT" and animation:
            frames[-1].streams.append(contents[4:])
        elif kind == b"fcTL" and animation:
            _, width, height, left, top, above, below, disposal, blend = _CONTROL.unpack(contents)
            if left + width > header.width or top + height > header.height:
                raise Flaw("a frame lies outside the picture")
            delay = above, below or 100
            frames.append(Frame(width, height, left, top, delay, disposal, bool(blend)))
    if not animation:
        return frames, None, False
    declared, plays = struct.unpack(">II", animation)
    if declared != len(frames) - 1:
        raise Flaw(f"it has {len(frames) - 1} of its {declared} frames")
    poster = bool(frames[0].streams)
    return frames if poster else frames[1:], plays, poster


def composed(
    path: Path, header: Header, frames: list[Frame], poster: bool, transparency: bytes
) -> Iterator[Array]:
    if poster or len(frames) == 1:
        yield decode(header, frames[0].streams)
    if len(frames) == 1:
        return
    clear, canvas = _clear_pixel(header, transparency), None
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
        if frame.disposal in (_CLEAR, _RESTORE):
            region[...] = clear if frame.disposal == _CLEAR else before


def frame_chunks(
    header: Header, pages: Iterable[Array], delays: list[tuple[int, int]], poster: bool
) -> Iterator[Part]:
    """Each frame replaces the whole picture. A still has no delays."""
    sequence = count()
    for index, page in enumerate(pages):
        if delays and not (poster and index == 0):
            region = header.width, header.height, 0, 0
            yield b"fcTL", _CONTROL.pack(next(sequence), *region, *delays[index], 0, 0)
        for stream in encode(page, header.bits):
            yield (b"fdAT", next(sequence).to_bytes(4) + stream) if index else (b"IDAT", stream)


def _region(canvas: Array, frame: Frame) -> Array:
    return canvas[frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]


def _clear_pixel(header: Header, transparency: bytes) -> Array:
    if header.color_type == PALETTE:
        return np.array(max(transparency.find(0), 0))
    return np.frombuffer(transparency, ">u2") if transparency else np.array(0)


def _opacity(header: Header, pixels: Array, transparency: bytes) -> Array:
    """(H, W, 1), from 0 to 1."""
    if header.color_type in (GREY_ALPHA, RGBA):
        return pixels[..., -1:] / (2**header.bits - 1)
    if header.color_type == PALETTE:
        return np.frombuffer(transparency.ljust(256, b"\xff"), np.uint8)[pixels] / 255
    if not transparency:
        return np.ones(pixels[..., :1].shape)
    return (pixels != _clear_pixel(header, transparency)).any(2, keepdims=True).astype(float)


def _over(path: Path, header: Header, top: Array, bottom: Array, transparency: bytes) -> Array:
    above, below = _opacity(header, top, transparency), _opacity(header, bottom, transparency)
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
