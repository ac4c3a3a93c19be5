"""The header of a lossy picture."""

import math
import struct
from dataclasses import dataclass

from patchica.codec.format.container import MalformedError
from patchica.codec.format.transform.layout import MAX_STEP, MIN_STEP, UNIT

MAX_SIDE = 65_535  # what two bytes hold
MAX_TILE_UNITS = 64  # along each side

# The model's hash, height, width, kind, a tile's height and width in units, and the step.
_FIXED = struct.Struct(">6sHHBBBI")
# The centres, the gains and, for RGB, the axes.
_GREY, _COLOR = struct.Struct(">HB"), struct.Struct(">3H3B9h")
MAX_HEADER_BYTES = _FIXED.size + _COLOR.size

# The fields of the byte `kind`.
_CHANNELS, _SIXTEEN_BITS, _KEEPS_AXIS = 0b00111, 0b01000, 0b10000
_KNOWN_BITS = _CHANNELS | _SIXTEEN_BITS | _KEEPS_AXIS


@dataclass(frozen=True)
class PictureHeader:
    model_id: str
    height: int
    width: int
    bits: int
    channels: int  # 1 to 4; 2 and 4 have alpha
    tile_shape: tuple[int, int]
    step: int
    centers: tuple[int, ...]  # for each of the 1 or 3 planes
    gains: tuple[int, ...]  # how strongly each plane is filtered
    axes: tuple[int, ...]  # 3×3 by rows, for RGB
    keeps_axis: bool = False  # In version 1, whether a grey image had the shape (H, W, 1).

    @property
    def planes(self) -> int:
        return 1 if self.channels < 3 else 3

    @property
    def tile_count(self) -> int:
        tile_height, tile_width = self.tile_shape
        return math.ceil(self.height / tile_height) * math.ceil(self.width / tile_width)

    def pack(self) -> bytes:
        kind = self.channels
        if self.bits == 16:
            kind |= _SIXTEEN_BITS
        if self.keeps_axis:
            kind |= _KEEPS_AXIS
        units = (side // UNIT for side in self.tile_shape)
        identity = bytes.fromhex(self.model_id)
        colors = _GREY if self.planes == 1 else _COLOR
        fixed = _FIXED.pack(identity, self.height, self.width, kind, *units, self.step)
        return fixed + colors.pack(*self.centers, *self.gains, *self.axes)

    @classmethod
    def unpack(cls, data: bytes) -> "PictureHeader":
        """The header at the start of `data`."""
        try:
            identity, height, width, kind, tall, wide, step = _FIXED.unpack_from(data)
            channels = kind & _CHANNELS
            planes, colors = (1, _GREY) if channels < 3 else (3, _COLOR)
            values = colors.unpack_from(data, _FIXED.size)
        except struct.error:
            raise MalformedError("a picture's header") from None
        if not (
            kind <= _KNOWN_BITS
            and 1 <= channels <= 4
            and MIN_STEP <= step <= MAX_STEP
            and 1 <= min(tall, wide) <= max(tall, wide) <= MAX_TILE_UNITS
        ):
            raise MalformedError("a picture's header")
        return cls(
            model_id=identity.hex(),
            height=height,
            width=width,
            bits=16 if kind & _SIXTEEN_BITS else 8,
            channels=channels,
            tile_shape=(tall * UNIT, wide * UNIT),
            step=step,
            centers=values[:planes],
            gains=values[planes : 2 * planes],
            axes=values[2 * planes :],
            keeps_axis=bool(kind & _KEEPS_AXIS),
        )
