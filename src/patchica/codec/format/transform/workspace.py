"""The records that the compiled loops pass to each other while they code a plane."""

from typing import NamedTuple

import numpy as np

from patchica.codec.format.transform.layout import UNIT, Tables
from patchica.common.arrays import Array


class TilePlane(NamedTuple):
    """One plane of a tile, as far as it is decoded. The first is its own guide, and ignores it."""

    samples: Array  # (h, w)
    cells: Array  # (h / 4, w / 4, CELL_FIELDS), rounded up
    guide: Array
    guide_cells: Array
    chroma: int  # 0 for the first plane, and 1 for the others
    step: int


class BlockBuffers(NamedTuple):
    """Scratch space for the block at hand, since compiled code allocates nothing."""

    border: Array  # less its mean
    guide_border: Array
    surroundings: Array
    predicted: Array  # the rotated components, as the border predicts them
    magnitudes: Array  # of the indices so far, by position
    values: Array  # the decoded components, and later the frequencies
    spare: Array  # for use within one function
    halfway: Array  # between the two passes of the inverse DCT
    sums: Array  # the result of each pass, before it is rounded

    @classmethod
    def empty(cls) -> "BlockBuffers":
        # Products of 32-bit numbers vectorise, and only their sums need 64 bits.
        dtypes = [np.int64 if name == "sums" else np.int32 for name in cls._fields]
        return cls(*(np.zeros(UNIT * UNIT, dtype) for dtype in dtypes))


class Workspace(NamedTuple):
    tables: Tables
    plane: TilePlane
    buffers: BlockBuffers


class Block(NamedTuple):
    """Where a block's top left sample lies in its tile, and its size."""

    y: int
    x: int
    level: int


class BorderMeans(NamedTuple):
    own: int
    guide: int  # 0 in the first plane


class BlockCode(NamedTuple):
    """All that the stream says about a block."""

    mode: int
    slope: int  # its number in `Tables.slopes`
    indices: Array  # in coding order, without the zeros at the end
