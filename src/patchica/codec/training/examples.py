"""What training learns from: crops coded with the model so far, and blocks cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dctn

from patchica.codec.encoder.planes import colors_of, to_planes
from patchica.codec.encoder.quality import quality_step
from patchica.codec.encoder.survey import span
from patchica.codec.encoder.tile_search import Effort, search_tile
from patchica.codec.format.model import Model
from patchica.codec.format.transform import layout
from patchica.codec.format.transform.layout import CELL, SURROUNDINGS
from patchica.codec.format.transform.tiles import Tile
from patchica.codec.training.loops import BlockContexts, read_contexts
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

CROP = 192  # the side of a crop
_SMALLEST_CROP = CROP**2 // 4  # A crop counts as at least this many samples, to limit their number.
_LOWEST_QUALITY, _HIGHEST_QUALITY = 38, 88
_FINE_QUALITY, _FINE_SHARE = 125, 0.02  # A few very fine crops teach the large magnitudes.
_COLOR_SHARE = 0.2  # The other crops are of the first plane alone, which takes most of the bits.

_TOP_RIGHT_SHARE = 0.65  # of the blocks, whose border goes on past their top right corner
# How much less often a block is cut where the encoder chose another size, or coded no coefficient.
_OTHER_LEVEL_CHANCE, _UNCODED_CHANCE = 0.1, 0.2


@dataclass(frozen=True)
class CodedCrop:
    source: Array  # (planes, h, w), before coding
    tile: Tile


@dataclass(frozen=True)
class Examples:
    """Blocks of one level. Spectra and borders are in steps."""

    spectra: Array  # (blocks, side²), in the order of the level's `frequencies`
    borders: Array
    surroundings: Array

    def __len__(self) -> int:
        return len(self.spectra)

    def __getitem__(self, which: Array | slice) -> "Examples":
        return Examples(self.spectra[which], self.borders[which], self.surroundings[which])


class CropSampler:
    """Random crops of the training images. With `augment`, they are mirrored and transposed too."""

    def __init__(self, images: Sequence[Array], augment: bool, rng: np.random.Generator) -> None:
        self._images = [(colors_of(pixels), span(pixels), pixels) for pixels in images]
        self._augment, self._rng = augment, rng

    def coded_crops(self, samples: float, model: Model, effort: Effort) -> list[CodedCrop]:
        """Crops with about this many samples in all, each at its own quality."""
        jobs: list[tuple[Array, int]] = []
        while samples > 0:
            planes, step = self._crop(len(jobs) % len(self._images))
            jobs.append((planes, step))
            samples -= max(planes.size, _SMALLEST_CROP)
        self._rng.shuffle(self._images)  # The next call starts with other images.

        def code(job: tuple[Array, int]) -> CodedCrop:
            planes, step = job
            return CodedCrop(planes, search_tile(planes, step, model, effort))

        return list(map_in_order(code, jobs))

    def _crop(self, index: int) -> tuple[Array, int]:
        """The planes of a crop of one image, and a step to code them with."""
        rng = self._rng
        colors, value_span, pixels = self._images[index]
        top, left = (rng.integers(max(side - CROP, 0) + 1) for side in pixels.shape[:2])
        planes = to_planes(pixels[top : top + CROP, left : left + CROP], colors)
        if rng.random() > _COLOR_SHARE:
            planes = planes[:1]
        if self._augment:
            down, across, turn = rng.choice([-1, 1], 3)
            if turn < 0:
                planes = planes.swapaxes(1, 2)
            planes = planes[:, ::down, ::across]
        highest = _FINE_QUALITY if rng.random() < _FINE_SHARE else _HIGHEST_QUALITY
        quality = rng.uniform(_LOWEST_QUALITY, highest)
        if len(planes) == 1:  # The first plane of RGB spans √3 times the range of a grey one.
            value_span *= np.sqrt(pixels.shape[2])
        return np.ascontiguousarray(planes), quality_step(quality, value_span)


def cut_examples(
    crops: Sequence[CodedCrop], level: int, count: int, model: Model, rng: np.random.Generator
) -> Examples:
    """About `count` blocks on the grid of cells, mostly where this level is used and costs bits."""
    side = CELL << level
    frequencies = model.arrays[f"frequencies_{level}"]
    border_size = model.arrays[f"predictors_{level}"].shape[2]
    sources = [source for crop in crops for source in crop.source]
    workspaces = (work for crop in crops for work in crop.tile.workspaces(model))
    chances = [chance for crop in crops for chance in _chances(crop.tile, level, model)]
    scale = count / max(sum(chance.sum() for chance in chances), 1)

    # A row holds a block's spectrum, border and surroundings, so that they are shuffled together.
    parts = [np.zeros((0, side**2 + border_size + SURROUNDINGS), np.float32)]
    for source, work, chance in zip(sources, workspaces, chances, strict=True):
        corners = CELL * np.argwhere(rng.random(chance.shape) < scale * chance)
        if not len(corners):
            continue
        places = np.column_stack([corners, rng.random(len(corners)) < _TOP_RIGHT_SHARE])
        contexts = BlockContexts(
            borders=np.empty((len(places), border_size), np.float32),
            surroundings=np.empty((len(places), SURROUNDINGS), np.float32),
            means=np.empty(len(places), np.float32),
        )
        read_contexts(work, level, places, contexts)
        blocks = sliding_window_view(source, (side, side))[tuple(corners.T)].astype(np.float32)
        spectra = dctn(blocks - contexts.means[:, None, None], axes=(1, 2), norm="ortho")
        spectra = spectra.reshape(len(blocks), -1)[:, frequencies]
        step = work.plane.step / 2**layout.STEP_BITS
        surroundings = contexts.surroundings / 2**layout.MAGNITUDE_BITS
        parts.append(np.hstack([spectra / step, contexts.borders / step, surroundings]))
    shuffled = rng.permutation(np.concatenate(parts))
    fields = np.split(shuffled, [side**2, side**2 + border_size], axis=1)
    return Examples(*map(np.ascontiguousarray, fields))


def _chances(tile: Tile, level: int, model: Model) -> list[Array]:
    """For each plane, the relative chance of a block at each cell where it has room.

    A block is judged by the cell in its middle.
    """
    side = CELL << level
    rows, columns = (max(0, (length - side) // CELL + 1) for length in tile.samples.shape[1:])
    half = side // 2 // CELL
    chances = []
    for middles in tile.cells[:, half : half + rows, half : half + columns]:
        has_level = model.tables.mode_levels[middles[..., layout.MODE]] == level
        is_coded = middles[..., layout.DENSITY] != 0
        by_level = np.where(has_level, 1, _OTHER_LEVEL_CHANCE)
        chances.append(by_level * np.where(is_coded, 1, _UNCODED_CHANCE))
    return chances
