"""The header of a JPEG XL codestream (ISO/IEC 18181-1, annex D).

imagecodecs neither tells what is in it nor takes a colour encoding for it.
"""

from dataclasses import dataclass, field

import numpy as np

from patchica.images.formats.pictures.reading import Flaw

START = b"\xff\x0a"
SRGB, GREY_SRGB = "1", "001010001110110"  # colour encodings, as bits in the order of reading

# A number's first two bits choose one of four codes: an offset, and how many bits add to it.
_Code = tuple[tuple[int, int], ...]
_SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
_PREVIEW_SIDE = (1, 6), (65, 8), (321, 10), (1345, 12)
_PREVIEW_EIGHTHS = (16, 0), (32, 0), (1, 5), (33, 9)
_TICKS = (100, 0), (1000, 0), (1, 10), (1, 30)
_SECONDS = (1, 0), (1001, 0), (1, 8), (1, 10)
_PLAYS = (0, 0), (0, 3), (0, 16), (0, 32)
_DEPTH = (8, 0), (10, 0), (12, 0), (1, 6)
_FLOAT_DEPTH = (32, 0), (16, 0), (24, 0), (1, 6)
_CHANNEL_COUNT = (0, 0), (1, 0), (2, 4), (1, 12)
_SHIFT = (0, 0), (3, 0), (4, 0), (1, 3)
_NAME_LENGTH = (0, 0), (0, 4), (16, 5), (48, 10)
_CHOICE = (0, 0), (1, 0), (2, 4), (18, 6)
_COORDINATE = (0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21)
_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
_GREY, _XYB = 1, 2
_STANDARD, _CUSTOM, _SRGB_CURVE = 1, 2, 13
_LONGEST_HEADER = 2048


class _Bits:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def read(self, count: int = 1) -> int:
        start, self.position = self.position, self.position + count
        if self.position > len(self.text):
            raise Flaw("it is cut short")
        return int(self.text[start : self.position][::-1] or "0", 2)

    def number(self, code: _Code) -> int:
        offset, count = code[self.read(2)]
        return offset + self.read(count)


@dataclass(frozen=True)
class ColorEncoding:
    bits: str = SRGB
    grey: bool = False
    has_profile: bool = False
    is_srgb: bool = True


@dataclass
class Header:
    width: int
    height: int
    orientation: int = 1
    animated: bool = False
    bits: int = 8
    alpha: bool = False
    premultiplied: bool = False
    other_channels: bool = False  # If so, the fields below are not read.
    xyb: bool = True  # Only lossy coding uses this colour space.
    color: ColorEncoding = field(default_factory=ColorEncoding)
    color_start: int = 0
    tone_mapping_end: int = 0
    extras: list[str] = field(default_factory=list)


def read_header(stream: bytes) -> Header:
    if not stream.startswith(START):
        raise Flaw("it does not start as a JPEG XL file does")
    bits = _Bits(_as_bits(stream[:_LONGEST_HEADER]))
    bits.read(8 * len(START))
    header = Header(*_size(bits))
    if bits.read():
        return header
    extended = bits.read()
    if extended:
        _read_extra_fields(bits, header)
    header.bits = _depth(bits)
    bits.read()
    if extra_channels := bits.number(_CHANNEL_COUNT):
        header.alpha = extra_channels == 1 and _read_alpha(bits, header)
        if not header.alpha:
            header.other_channels = True
            return header
    header.xyb = bool(bits.read())
    header.color_start = bits.position
    header.color = _color_encoding(bits)
    if extended and not bits.read():
        bits.read(49)
        header.extras.append("the peak and least luminance")
    header.tone_mapping_end = bits.position
    return header


def color_encoding(text: str) -> ColorEncoding:
    """Raises ValueError unless this is exactly one colour encoding."""
    encoding = _color_encoding(_Bits(text))
    if encoding.bits != text or set(text) - {"0", "1"}:
        raise ValueError(text)
    return encoding


def with_color(stream: bytes, color: str) -> bytes:
    """For a lossless stream from imagecodecs, in which nothing else depends on the colours."""
    header, text = read_header(stream), _as_bits(stream[:_LONGEST_HEADER])
    end = header.tone_mapping_end + 3  # no extensions, and the default upsampling
    color_end = header.color_start + len(header.color.bits)
    text = text[: header.color_start] + color + text[color_end:end]
    packed = np.packbits([bit == "1" for bit in text], bitorder="little")
    return packed.tobytes() + stream[(end + 7) // 8 :]


def _as_bits(data: bytes) -> str:
    return "".join(f"{byte:08b}"[::-1] for byte in data)


def _size(bits: _Bits) -> tuple[int, int]:
    small = bits.read()

    def side() -> int:
        return 8 * (bits.read(5) + 1) if small else bits.number(_SIDE)

    height, ratio = side(), bits.read(3)
    if not ratio:
        return side(), height
    across, down = _RATIOS[ratio - 1]
    return height * across // down, height


def _read_extra_fields(bits: _Bits, header: Header) -> None:
    header.orientation = 1 + bits.read(3)
    if bits.read():
        _size(bits)
        header.extras.append("the size for display")
    if bits.read():
        code = _PREVIEW_EIGHTHS if bits.read() else _PREVIEW_SIDE
        bits.number(code)
        if not bits.read(3):
            bits.number(code)
        header.extras.append("the preview")
    header.animated = bool(bits.read())
    if header.animated:
        for timing in (_TICKS, _SECONDS, _PLAYS):
            bits.number(timing)
        bits.read()


def _depth(bits: _Bits) -> int:
    if not bits.read():
        return bits.number(_DEPTH)
    depth = bits.number(_FLOAT_DEPTH)
    bits.read(4)
    return depth


def _read_alpha(bits: _Bits, header: Header) -> bool:
    """False if the channel is something else."""
    depth = 8
    if not bits.read():
        if bits.number(_CHOICE):
            return False
        depth = _depth(bits)
        bits.number(_SHIFT)
        if bits.read(8 * bits.number(_NAME_LENGTH)):
            header.extras.append("the alpha channel's name")
        header.premultiplied = bool(bits.read())
    if depth != header.bits:
        header.extras.append(f"the alpha channel's own depth of {depth} bits")
    return True


def _color_encoding(bits: _Bits) -> ColorEncoding:
    start = bits.position
    if bits.read():
        return ColorEncoding()
    has_profile, space = bool(bits.read()), bits.number(_CHOICE)
    is_srgb = not has_profile and space != _XYB
    if is_srgb:
        for points in (1,) if space == _GREY else (1, 3):  # the white point, and the primaries
            choice = bits.number(_CHOICE)
            is_srgb &= choice == _STANDARD
            for _ in range(2 * points if choice == _CUSTOM else 0):
                bits.number(_COORDINATE)
        if bits.read():
            bits.read(24)  # gamma
            is_srgb = False
        else:
            is_srgb &= bits.number(_CHOICE) == _SRGB_CURVE
    if not has_profile:
        bits.number(_CHOICE)  # the rendering intent
    return ColorEncoding(bits.text[start : bits.position], space == _GREY, has_profile, is_srgb)
