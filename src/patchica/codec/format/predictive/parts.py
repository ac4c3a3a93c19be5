"""A part's chunk: its plan, the colours or levels that it uses, and its stream."""

import io
import zlib
from dataclasses import dataclass

import numpy as np

from patchica.codec.format.container import MalformedError, pack_numbers, read_number
from patchica.codec.format.predictive.layout import MAX_REFERENCES
from patchica.codec.format.predictive.planes import Plan, code_planes, first_weights
from patchica.codec.format.rangecoder import start_reading
from patchica.codec.settings import MAX_ERROR
from patchica.common.arrays import Array

MAX_COLORS = 4096  # in a part's list: the format's limit
_BYTE_VALUES = 1 << 8
_NO_HEADER = -zlib.MAX_WBITS


@dataclass(frozen=True)
class Alphabet:
    """The levels that a channel's samples 0 to `top` stand for: all from `low` on, or a list."""

    low: int
    top: int
    listed: Array | None = None

    def levels(self, samples: Array) -> Array:
        return samples + self.low if self.listed is None else self.listed[samples]

    def pack(self) -> bytes:
        gaps = None if self.listed is None else np.diff(self.listed) - 1
        return pack_numbers(self.low, self.top) + _pack_list(gaps)

    @classmethod
    def read(cls, file: io.BytesIO, peak: int) -> "Alphabet":
        low, top = read_number(file), read_number(file)
        if low + top > peak:
            raise MalformedError("a part's range")
        gaps = _read_list(file, top)
        if gaps is None:
            return cls(low, top)
        if low + top + gaps.sum() > peak:
            raise MalformedError("a part's range")
        return cls(low, top, np.cumsum([low, *(gaps + 1)]))


def _pack_list(numbers: Array | None) -> bytes:
    """Numbers of 16 bits: all their low bytes and then all their high ones, deflated."""
    if numbers is None:
        return pack_numbers(0)
    high, low = np.divmod(numbers.astype(np.int64), _BYTE_VALUES)
    data = zlib.compress(np.array([low, high], np.uint8).tobytes(), wbits=_NO_HEADER)
    return pack_numbers(len(data)) + data


def _read_list(file: io.BytesIO, count: int) -> Array | None:
    length = read_number(file)
    if not length:
        return None
    try:
        raw = zlib.decompressobj(_NO_HEADER).decompress(file.read(length), 2 * count + 1)
        return np.array([1, _BYTE_VALUES]) @ np.frombuffer(raw, np.uint8).reshape(2, count)
    except (zlib.error, ValueError):
        raise MalformedError("a part's list") from None


def pack_part(colors: Array | None, plan: Plan, alphabets: list[Alphabet], stream: bytes) -> bytes:
    """With `colors`, of shape (count, channels), the planes hold the pixels' colour numbers."""
    start = pack_numbers(0) if colors is None else pack_numbers(len(colors)) + _pack_list(colors.T)
    start += pack_numbers(plan.bound, len(plan.lags), *plan.lags, len(alphabets))
    return start + b"".join(alphabet.pack() for alphabet in alphabets) + stream


def decode_part(data: bytes, levels: Array, peak: int) -> None:
    """Fill `levels`, of shape (pages, h, w, channels)."""
    file = io.BytesIO(data)
    count = read_number(file)  # of colours
    if not count:
        _decode_planes(file, levels, peak)
        return
    colors = _read_list(file, count * levels.shape[3]) if count <= MAX_COLORS else None
    if colors is None or colors.max() > peak:
        raise MalformedError("a part's list of colours")
    numbers = np.empty((*levels.shape[:3], 1), np.uint16)
    _decode_planes(file, numbers, count - 1)
    levels[:] = colors.reshape(-1, count).T.astype(levels.dtype)[numbers[..., 0]]


def _decode_planes(file: io.BytesIO, levels: Array, peak: int) -> None:
    pages, height, width, channels = levels.shape
    bound, references = read_number(file), read_number(file)
    lags = tuple(read_number(file) for _ in range(min(references, MAX_REFERENCES)))
    period = read_number(file)
    count = pages * channels  # of planes
    if bound > MAX_ERROR or len(lags) < references or 0 in lags or not 0 < period <= count:
        raise MalformedError("a part's plan")
    alphabets = [Alphabet.read(file, peak) for _ in range(period)]
    samples = np.zeros((count, height, width), np.int32)
    plan = Plan(bound, lags, tuple(alphabet.top for alphabet in alphabets))
    code_planes(start_reading(file.read()), samples, plan, first_weights())
    place_samples(samples, alphabets, levels)


def place_samples(samples: Array, alphabets: list[Alphabet], levels: Array) -> None:
    """Fill (pages, h, w, channels) `levels` with what the planes of `samples` stand for."""
    for index, plane in enumerate(samples):
        page, channel = divmod(index, levels.shape[3])
        levels[page, ..., channel] = alphabets[index % len(alphabets)].levels(plane)
