"""The encoder's side of a tile: all choices, each for the least sum of bits and weighted error."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from patchica.codec.encoder.mode_decision import ForwardTransforms, PlaneSearch, SearchBuffers
from patchica.codec.encoder.partitioning import PendingBlocks, search_plane
from patchica.codec.encoder.trellis import Prices, Trellis
from patchica.codec.format.model import Model
from patchica.codec.format.rangecoder import PROBABILITY_BITS
from patchica.codec.format.transform.layout import BASIS_BITS, LEVELS, PREDICTOR_BITS
from patchica.codec.format.transform.tables import concatenate_padded
from patchica.codec.format.transform.tiles import Tile, initial_logits
from patchica.common.arrays import Array

# An orthogonal matrix's inverse has entries up to 1. This limit keeps the encoder's numbers finite
# with any model that passes the checks.
_LARGEST_INVERSE = 16


@dataclass(frozen=True)
class Effort:
    """The settings of the search. The data on which the defaults were tuned is not recorded."""

    # At each level, how many modes go through the trellis. 0 rules out blocks of that size.
    modes_tried: tuple[int, ...] = (6, 8, 6, 4)
    # The bits that a squared error of one step is worth: the inverse of the Lagrange multiplier.
    error_weight: float = 2.7


def search_tile(source: Array, step: int, model: Model, effort: Effort) -> Tile:
    """`source` is (planes, h, w), in the units of samples."""
    tile = Tile.empty(source.shape, step)
    chance_of_one = model.arrays["squash"] / (1 << PROBABILITY_BITS)
    bits = -np.log2(np.column_stack([1 - chance_of_one, chance_of_one]))
    prices = Prices(initial_logits(model), bits, effort.error_weight)
    trellis, buffers = Trellis.empty(), SearchBuffers.empty()
    for samples, work, indices in zip(source, tile.workspaces(model), tile.indices, strict=True):
        search = PlaneSearch(
            source=np.ascontiguousarray(samples, np.int32),
            prices=prices,
            forward=_forward_transforms(model),
            trellis=trellis,
            buffers=buffers,
            modes_tried=np.array(effort.modes_tried),
        )
        search_plane(search, work, PendingBlocks.empty(), indices)
    return tile


@lru_cache(maxsize=2)
def _forward_transforms(model: Model) -> ForwardTransforms:
    """True inverses, since rounded tables aren't orthogonal enough for 16-bit images."""
    dct, filters = [], []
    for level in range(LEVELS):
        dct.append(_inverse(model.arrays[f"dct_{level}"])[None])
        from_border = -model.arrays[f"predictors_{level}"] / (1 << PREDICTOR_BITS)
        from_spectrum = _inverse(model.arrays[f"bases_{level}"])
        filters.append(np.concatenate([from_border, from_spectrum], axis=2).swapaxes(1, 2))
    return ForwardTransforms(
        concatenate_padded(dct, np.float32), concatenate_padded(filters, np.float32)
    )


def _inverse(matrices: Array) -> Array:
    inverse = np.linalg.pinv(matrices / (1 << BASIS_BITS))
    return np.clip(inverse, -_LARGEST_INVERSE, _LARGEST_INVERSE)
