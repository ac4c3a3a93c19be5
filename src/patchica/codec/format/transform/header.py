"""The header of a lossy picture."""

import struct
from dataclasses import dataclass

from patchica.codec.format.container import MalformedError
from patchica.codec.format.transform.layout import MAX_STEP, MIN_STEP, UNIT

MAX_SIDE = 65_535
MAX_TILE_UNITS = 64

_FIXED = struct.Struct(">6sHHBBBI")
_GREY, _COLOR = struct.Struct(">HB"), struct.Struct(">3H3B9h")
MAX_HEADER_BYTES = _FIXED.size + _COLOR.size
_CHANNELS, _DEEP, _KEEPS_AXIS = 7, 8, 16  # the bits of the header's kind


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
    gains: tuple[int, ...]
    axes: tuple[int, ...]  # 3×3 by rows, for RGB
    keeps_axis: bool = False  # In version 1, whether a grey image had the shape (H, W, 1).

    @property
    def planes(self) -> int:
        return 1 if self.channels < 3 else 3

    @property
    def tile_count(self) -> int:
        return -(-self.height // self.tile_shape[0]) * -(-self.width // self.tile_shape[1])

    def pack(self) -> bytes:
        kind = self.channels + _DEEP * (self.bits == 16) + _KEEPS_AXIS * self.keeps_axis
        units = (side // UNIT for side in self.tile_shape)
        identity, colors = bytes.fromhex(self.model_id), _GREY if self.planes == 1 else _COLOR
        fixed = _FIXED.pack(identity, self.height, self.width, kind, *units, self.step)
        return fixed + colors.pack(*self.centers, *self.gains, *self.axes)

    @classmethod
    def unpack(cls, data: bytes) -> "PictureHeader":
        """More bytes may follow it."""
        try:
            identity, height, width, kind, tall, wide, step = _FIXED.unpack_from(data)
            channels = kind & _CHANNELS
            planes, colors = (1, _GREY) if channels < 3 else (3, _COLOR)
            values = colors.unpack_from(data, _FIXED.size)
        except struct.error:
            raise MalformedError("a picture's header") from None
        if not (
            kind < 2 * _KEEPS_AXIS
            and 1 <= channels <= 4
            and MIN_STEP <= step <= MAX_STEP
            and 1 <= min(tall, wide) <= max(tall, wide) <= MAX_TILE_UNITS
        ):
            raise MalformedError("a picture's header")
        return cls(
            model_id=identity.hex(),
            height=height,
            width=width,
            bits=16 if kind & _DEEP else 8,
            channels=channels,
            tile_shape=(tall * UNIT, wide * UNIT),
            step=step,
            centers=values[:planes],
            gains=values[planes : 2 * planes],
            axes=values[2 * planes :],
            keeps_axis=bool(kind & _KEEPS_AXIS),
        )
