"""Independent tiles: how one is read or written."""

import math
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
from patchica.codec.format.transform.decisions import LOG_COLUMNS, DecisionCoder
from patchica.codec.format.transform.layout import UNIT, empty_cells
from patchica.codec.format.transform.logits import LOGIT_BITS, STORED_LOGIT_BITS
from patchica.codec.format.transform.syntax import code_plane
from patchica.codec.format.transform.workspace import BlockBuffers, TilePlane, Workspace
from patchica.common.arrays import Array


@dataclass(frozen=True)
class Tile:
    """The decoded planes of a tile, and the choices that code them."""

    samples: Array  # (planes, h, w)
    cells: Array  # (planes, h / 4, w / 4, CELL_FIELDS)
    indices: Array  # (planes, 1024 for each unit)
    step: int

    @classmethod
    def empty(cls, shape: tuple[int, ...], step: int) -> "Tile":
        planes, height, width = shape
        units = math.ceil(height / UNIT) * math.ceil(width / UNIT)
        indices = np.zeros((planes, units * UNIT**2), np.int32)
        return cls(np.zeros(shape, np.int32), empty_cells(planes, height, width), indices, step)

    def workspaces(self, model: Model) -> Iterator[Workspace]:
        """One for each plane."""
        for index, (samples, cells) in enumerate(zip(self.samples, self.cells, strict=True)):
            chroma = int(index > 0)
            plane = TilePlane(samples, cells, self.samples[0], self.cells[0], chroma, self.step)
            yield Workspace(model.tables, plane, BlockBuffers.empty())


def read_tile(stream: bytes, shape: tuple[int, ...], step: int, model: Model) -> Tile:
    tile = Tile.empty(shape, step)
    _code(tile, model, *start_reading(stream))
    return tile


def write_tile(tile: Tile, model: Model) -> bytes:
    """This also reconstructs the tile's samples exactly as a reader will."""
    expected_bytes = tile.indices.size // 2  # Four bits a sample. A longer stream is coded twice.
    return write_stream(partial(_code, tile, model), expected_bytes)


def log_tile(tile: Tile, model: Model, most: int) -> Array:
    """For training, the first decisions that code the tile: (up to `most`, LOG_COLUMNS)."""
    coder = _code(tile, model, new_registers(LOG), np.zeros(0, np.uint8), log_size=most)
    return coder.log[: coder.registers[POSITION]].copy()


def initial_logits(model: Model) -> Array:
    return model.arrays["logits"].astype(np.int32) << (LOGIT_BITS - STORED_LOGIT_BITS)


def _code(
    tile: Tile, model: Model, registers: Array, stream: Array, log_size: int = 0
) -> DecisionCoder:
    coder = DecisionCoder(
        registers,
        stream,
        logits=initial_logits(model),
        squash=model.arrays["squash"].astype(np.int64),
        rate=int(model.arrays["rate"][0]),
        log=np.empty((log_size, LOG_COLUMNS), np.int32),
    )
    for work, indices in zip(tile.workspaces(model), tile.indices, strict=True):
        code_plane(coder, work, indices)
    return coder
