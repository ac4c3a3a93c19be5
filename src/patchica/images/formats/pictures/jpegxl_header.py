"""The header of a JPEG XL codestream (ISO/IEC 18181-1, annex D).

imagecodecs neither tells what is in it nor takes a colour encoding for it. The fields have the
standard's names.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from patchica.images.formats.pictures.reading import DamagedDataError

START = b"\xff\x0a"
SRGB, GREY_SRGB = "1", "001010001110110"  # colour encodings, as bits in the order of reading

# The standard's U32: a number's first two bits choose one of four codes, each of which is an offset
# and how many further bits are added to it.
_U32Code = tuple[tuple[int, int], ...]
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
_ENUM = (0, 0), (1, 0), (2, 4), (18, 6)
_COORDINATE = (0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21)

_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)  # of width to height
_RATIO_BITS, _ORIENTATION_BITS, _EIGHTHS_BITS, _EXPONENT_BITS, _GAMMA_BITS = 3, 3, 5, 4, 24
_TONE_MAPPING_BITS = 3 * 16 + 1  # three half floats and a flag
_CLOSING_BITS = 3  # that say that there are no extensions, and that the upsampling is the default
_ALPHA = 0  # as the type of an extra channel
_GREY, _XYB = 1, 2  # colour spaces
_STANDARD, _CUSTOM = 1, 2  # white points and primaries; the standard ones are sRGB's
_SRGB_CURVE = 13  # as a transfer function
_LONGEST_HEADER = 2048  # bytes; ample for the fields that are read


class _BitReader:
    """Reads numbers, lowest bit first, from a text of 0 and 1."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def flag(self) -> bool:
        return bool(self.read(1))

    def read(self, count: int) -> int:
        start = self.position
        self.position += count
        if self.position > len(self.text):
            raise DamagedDataError("it is cut short")
        return int(self.text[start : self.position][::-1] or "0", 2)

    def number(self, code: _U32Code) -> int:
        offset, count = code[self.read(2)]
        return offset + self.read(count)


@dataclass(frozen=True)
class ColorEncoding:
    bits: str = SRGB
    grey: bool = False
    has_profile: bool = False
    is_srgb: bool = True


@dataclass
class JpegXlHeader:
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
    color_start: int = 0  # in bits, like the next
    tone_mapping_end: int = 0
    extras: list[str] = field(default_factory=list)  # names for what it has, and is not kept


def read_header(stream: bytes) -> JpegXlHeader:
    if not stream.startswith(START):
        raise DamagedDataError("it does not start as a JPEG XL file does")
    bits = _BitReader(_as_bits(stream[:_LONGEST_HEADER]))
    bits.read(8 * len(START))
    header = JpegXlHeader(*_size(bits))
    all_default = bits.flag()
    if all_default:
        return header
    extra_fields = bits.flag()
    if extra_fields:
        _read_extra_fields(bits, header)
    header.bits = _depth(bits)
    bits.flag()  # modular_16bit_buffers
    if extra_channels := bits.number(_CHANNEL_COUNT):
        header.alpha = extra_channels == 1 and _read_alpha(bits, header)
        if not header.alpha:
            header.other_channels = True
            return header
    header.xyb = bits.flag()
    header.color_start = bits.position
    header.color = _color_encoding(bits)
    has_tone_mapping = extra_fields and not bits.flag()
    if has_tone_mapping:
        bits.read(_TONE_MAPPING_BITS)
        header.extras.append("the peak and least luminance")
    header.tone_mapping_end = bits.position
    return header


def color_encoding(text: str) -> ColorEncoding:
    """Raises ValueError unless this is exactly one colour encoding."""
    encoding = _color_encoding(_BitReader(text))
    if encoding.bits != text or set(text) - {"0", "1"}:
        raise ValueError(text)
    return encoding


def with_color(stream: bytes, color: str) -> bytes:
    """With another colour encoding. In imagecodecs's lossless streams, nothing depends on it."""
    header = read_header(stream)
    text = _as_bits(stream[:_LONGEST_HEADER])
    end = header.tone_mapping_end + _CLOSING_BITS
    color_end = header.color_start + len(header.color.bits)
    text = text[: header.color_start] + color + text[color_end:end]
    packed = np.packbits([bit == "1" for bit in text], bitorder="little")
    return packed.tobytes() + stream[math.ceil(end / 8) :]


def _as_bits(data: bytes) -> str:
    return "".join(f"{byte:08b}"[::-1] for byte in data)


def _size(bits: _BitReader) -> tuple[int, int]:
    """The width and the height."""
    div8 = bits.flag()

    def side() -> int:
        return 8 * (bits.read(_EIGHTHS_BITS) + 1) if div8 else bits.number(_SIDE)

    height = side()
    ratio = bits.read(_RATIO_BITS)
    if not ratio:
        return side(), height
    across, down = _RATIOS[ratio - 1]
    return height * across // down, height


def _read_extra_fields(bits: _BitReader, header: JpegXlHeader) -> None:
    header.orientation = 1 + bits.read(_ORIENTATION_BITS)
    have_intrinsic_size = bits.flag()
    if have_intrinsic_size:
        _size(bits)
        header.extras.append("the size for display")
    have_preview = bits.flag()
    if have_preview:
        div8 = bits.flag()
        code = _PREVIEW_EIGHTHS if div8 else _PREVIEW_SIDE
        bits.number(code)  # the height
        if not bits.read(_RATIO_BITS):
            bits.number(code)  # the width
        header.extras.append("the preview")
    header.animated = bits.flag()
    if header.animated:
        for code in (_TICKS, _SECONDS, _PLAYS):
            bits.number(code)
        bits.flag()  # have_timecodes


def _depth(bits: _BitReader) -> int:
    float_sample = bits.flag()
    if not float_sample:
        return bits.number(_DEPTH)
    depth = bits.number(_FLOAT_DEPTH)
    bits.read(_EXPONENT_BITS)
    return depth


def _read_alpha(bits: _BitReader, header: JpegXlHeader) -> bool:
    """False if the channel is something else."""
    depth = 8
    all_default = bits.flag()
    if not all_default:
        if bits.number(_ENUM) != _ALPHA:
            return False
        depth = _depth(bits)
        bits.number(_SHIFT)
        if bits.read(8 * bits.number(_NAME_LENGTH)):
            header.extras.append("the alpha channel's name")
        header.premultiplied = bits.flag()
    if depth != header.bits:
        header.extras.append(f"the alpha channel's own depth of {depth} bits")
    return True


def _color_encoding(bits: _BitReader) -> ColorEncoding:
    start = bits.position
    all_default = bits.flag()
    if all_default:
        return ColorEncoding()
    has_profile = bits.flag()
    space = bits.number(_ENUM)
    is_srgb = not has_profile and space != _XYB
    if is_srgb:
        is_srgb &= _are_standard(bits, points=1)  # the white point
        if space != _GREY:
            is_srgb &= _are_standard(bits, points=3)  # the primaries
        have_gamma = bits.flag()
        if have_gamma:
            bits.read(_GAMMA_BITS)
            is_srgb = False
        else:
            is_srgb &= bits.number(_ENUM) == _SRGB_CURVE
    if not has_profile:
        bits.number(_ENUM)  # the rendering intent
    return ColorEncoding(bits.text[start : bits.position], space == _GREY, has_profile, is_srgb)


def _are_standard(bits: _BitReader, points: int) -> bool:
    """Reads which chromaticities these points have, and passes over custom ones."""
    choice = bits.number(_ENUM)
    if choice == _CUSTOM:
        for _ in range(2 * points):
            bits.number(_COORDINATE)
    return choice == _STANDARD
