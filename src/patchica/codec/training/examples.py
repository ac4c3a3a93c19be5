"""What training learns from: crops coded with the model so far, and blocks cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dctn

from patchica.codec.encoder.planes import colors_of, to_planes
from patchica.codec.encoder.quality import quality_step
from patchica.codec.encoder.searching import Effort, search_tile
from patchica.codec.encoder.survey import span
from patchica.codec.format.model import Model
from patchica.codec.format.transform import layout as fixed
from patchica.codec.format.transform.layout import CELL, Block
from patchica.codec.format.transform.tiles import Tile
from patchica.codec.training.harvest import survey_places
from patchica.common.arrays import Array
from patchica.common.threads import map_in_order

CROP = 192
_QUALITIES = (38, 88)
_FINE_QUALITY, _FINE_SHARE = 125, 0.02  # A few very fine crops teach the large magnitudes.
_COLOR_SHARE = 0.2  # The other crops are of the first plane alone, which takes most of the bits.
_TOP_RIGHT_SHARE = 0.65
_OTHER_LEVELS = 0.1  # how often a block is cut where the encoder chose another size


@dataclass(frozen=True)
class Crop:
    source: Array
    tile: Tile


@dataclass(frozen=True)
class Examples:
    """Blocks of one level. Spectra and borders are in steps."""

    spectra: Array  # (blocks, n), in the order of the level's `frequencies`
    borders: Array
    surroundings: Array

    def __len__(self) -> int:
        return len(self.spectra)

    def __getitem__(self, which: Array | slice) -> "Examples":
        return Examples(self.spectra[which], self.borders[which], self.surroundings[which])


class Collection:
    """Training images as planes. With `turned`, crops also come mirrored and transposed."""

    def __init__(self, images: Sequence[Array], turned: bool, rng: np.random.Generator) -> None:
        self._images = [(colors_of(pixels), span(pixels), pixels) for pixels in images]
        self._turned, self._rng = turned, rng

    def coded_crops(self, samples: float, model: Model, effort: Effort) -> list[Crop]:
        """Crops with about this many samples, each at its own quality."""
        jobs: list[tuple[Array, int]] = []
        while samples > 0:
            jobs.append(self._crop(len(jobs) % len(self._images)))
            samples -= max(jobs[-1][0].size, CROP**2 // 4)
        self._rng.shuffle(self._images)
        return list(map_in_order(lambda job: Crop(job[0], search_tile(*job, model, effort)), jobs))

    def _crop(self, index: int) -> tuple[Array, int]:
        rng, (colors, used, pixels) = self._rng, self._images[index]
        top, left = (rng.integers(max(side - CROP, 0) + 1) for side in pixels.shape[:2])
        planes = to_planes(pixels[top : top + CROP, left : left + CROP], colors)
        if rng.random() > _COLOR_SHARE:
            planes = planes[:1]
        if self._turned:
            down, across, turn = rng.choice([-1, 1], 3)
            planes = (planes if turn > 0 else planes.swapaxes(1, 2))[:, ::down, ::across]
        quality = rng.uniform(
            _QUALITIES[0], _FINE_QUALITY if rng.random() < _FINE_SHARE else _QUALITIES[1]
        )
        # Three planes on orthonormal axes are √3 times as large as a grey one.
        step = quality_step(quality, used * np.sqrt(pixels.shape[2]) ** (len(planes) == 1))
        return np.ascontiguousarray(planes), step


def cut_examples(
    crops: Sequence[Crop], level: int, count: int, model: Model, rng: np.random.Generator
) -> Examples:
    """About `count` blocks on the grid of cells, mostly where this level is used and costs bits."""
    side = CELL << level
    planes = [pair for crop in crops for pair in zip(crop.source, crop.tile.planes(), strict=True)]
    chances = []
    for source, plane in planes:
        rows, columns = (max(0, (length - side) // CELL + 1) for length in source.shape)
        middle = plane.cells[side // 8 :, side // 8 :][:rows, :columns]
        used = model.tables.mode_levels[middle[..., fixed.MODE]] == level
        chances.append(
            np.where(used, 1, _OTHER_LEVELS) * np.where(middle[..., fixed.DENSITY], 1, 0.2)
        )
    scale = count / max(sum(chance.sum() for chance in chances), 1)

    frequencies, size = (
        model.arrays[f"frequencies_{level}"],
        model.arrays[f"predictors_{level}"].shape[2],
    )
    parts = [np.zeros((0, side**2 + size + 6), np.float32)]
    for (source, plane), chance in zip(planes, chances, strict=True):
        corners = CELL * np.argwhere(rng.random(chance.shape) < scale * chance)
        if not len(corners):
            continue
        places = np.column_stack([corners, rng.random(len(corners)) < _TOP_RIGHT_SHARE])
        borders, around = (np.empty((len(places), n), np.float32) for n in (size, 6))
        means = np.empty(len(places), np.float32)
        survey_places(
            model.tables.levels, plane, Block.empty(), level, places, borders, around, means
        )
        blocks = sliding_window_view(source, (side, side))[tuple(corners.T)].astype(np.float32)
        spectra = dctn(blocks - means[:, None, None], axes=(1, 2), norm="ortho").reshape(
            len(blocks), -1
        )
        unit = plane.step / 2**fixed.STEP_BITS
        around /= 2**fixed.MAGNITUDE_BITS
        parts.append(np.hstack([spectra[:, frequencies] / unit, borders / unit, around]))
    mixed = rng.permutation(np.concatenate(parts))
    return Examples(*map(np.ascontiguousarray, np.split(mixed, [side**2, side**2 + size], axis=1)))
