"""The encoder's side of a tile: all choices, each for the least error plus bits."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from patchica.codec.encoder.choosing import Analysis, Chooser, Draft
from patchica.codec.encoder.search import Open, search_plane
from patchica.codec.encoder.trellis import Prices, Trellis
from patchica.codec.format.model import Model
from patchica.codec.format.rangecoder import PROBABILITY_BITS
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.layout import BASIS_BITS, LEVELS, Block
from patchica.codec.format.transform.tables import joined
from patchica.codec.format.transform.tiles import Tile, initial_logits
from patchica.common.arrays import Array


@dataclass(frozen=True)
class Effort:
    tries: tuple[int, ...] = (6, 8, 6, 4)  # modes that are quantised in earnest, at each level
    worth: float = 2.7  # bits that a squared error of one step is worth


def search_tile(source: Array, step: int, model: Model, effort: Effort) -> Tile:
    """`source` is (planes, h, w), in the units of samples."""
    tile = Tile.empty(source.shape, step)
    one = model.arrays["squash"] / (1 << PROBABILITY_BITS)
    prices = Prices(initial_logits(model), -np.log2(np.column_stack([1 - one, one])), effort.worth)
    rest = prices, _analysis(model), Trellis.empty(), Draft.empty(), np.array(effort.tries)
    for samples, plane, indices in zip(source, tile.planes(), tile.indices, strict=True):
        chooser = Chooser(np.ascontiguousarray(samples, np.int32), *rest)
        search_plane(chooser, model.tables, plane, Block.empty(), Open.empty(), indices)
    return tile


@lru_cache(maxsize=2)
def _analysis(model: Model) -> Analysis:
    """True inverses, since rounded tables aren't orthogonal enough for 16-bit images."""
    dct, filters = [], []
    for level in range(LEVELS):
        arrays = (model.arrays[f"{name}_{level}"] for name in ("dct", "bases", "predictors"))
        cosines, bases, predictors = arrays
        dct.append(_inverse(cosines)[None])
        both = [-predictors / (1 << fixed.PREDICTOR_BITS), _inverse(bases)]
        filters.append(np.concatenate(both, axis=2).swapaxes(1, 2))
    return Analysis(joined(dct, np.float32), joined(filters, np.float32))


def _inverse(matrices: Array) -> Array:
    # The cut-off keeps the encoder's numbers finite with any model that passes the checks.
    return np.clip(np.linalg.pinv(matrices / (1 << BASIS_BITS)), -16, 16)
