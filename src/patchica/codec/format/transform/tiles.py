"""Independent tiles: how one is read or written."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from patchica.codec.format.model import Model
from patchica.codec.format.rangecoder import (
    LOG,
    POSITION,
    new_registers,
    start_reading,
    write_stream,
)
from patchica.codec.format.transform.decisions import Coder
from patchica.codec.format.transform.layout import CELL, LOGIT_BITS, UNIT, Block, Plane
from patchica.codec.format.transform.syntax import code_plane
from patchica.common.arrays import Array

STORED_LOGIT_BITS = 8


@dataclass(frozen=True)
class Tile:
    """The decoded planes of a tile, and the choices that code them."""

    samples: Array  # (planes, h, w)
    cells: Array  # (planes, h / 4, w / 4, 3)
    indices: Array  # (planes, 1024 for each unit)
    step: int

    @classmethod
    def empty(cls, shape: tuple[int, ...], step: int) -> "Tile":
        planes, height, width = shape
        cells = (planes, -(-height // CELL), -(-width // CELL), 3)
        indices = (planes, -(-height // UNIT) * -(-width // UNIT) * UNIT**2)
        return cls(
            np.zeros(shape, np.int32), np.zeros(cells, np.int32), np.zeros(indices, np.int32), step
        )

    def planes(self) -> Iterator[Plane]:
        for index, (samples, cells) in enumerate(zip(self.samples, self.cells, strict=True)):
            yield Plane(samples, cells, self.samples[0], self.cells[0], min(index, 1), self.step)


def read_tile(stream: bytes, shape: tuple[int, ...], step: int, model: Model) -> Tile:
    tile = Tile.empty(shape, step)
    _code(tile, model, *start_reading(stream))
    return tile


def write_tile(tile: Tile, model: Model) -> bytes:
    """This also reconstructs the tile's samples exactly as a reader will."""
    return write_stream(partial(_code, tile, model), tile.indices.size // 2)


def log_tile(tile: Tile, model: Model, most: int) -> Array:
    """The first decisions that code the tile: five indices of logits and a bit each."""
    coder = _code(tile, model, new_registers(LOG), np.zeros(0, np.uint8), log_size=most)
    return coder.log[: coder.registers[POSITION]].copy()


def initial_logits(model: Model) -> Array:
    return model.arrays["logits"].astype(np.int32) << (LOGIT_BITS - STORED_LOGIT_BITS)


def _code(tile: Tile, model: Model, registers: Array, stream: Array, log_size: int = 0) -> Coder:
    squash, log = model.arrays["squash"].astype(np.int64), np.empty((log_size, 6), np.int32)
    coder = Coder(
        registers, stream, initial_logits(model), squash, int(model.arrays["rate"][0]), log
    )
    for plane, indices in zip(tile.planes(), tile.indices, strict=True):
        code_plane(coder, model.tables, plane, Block.empty(), indices)
    return coder
