"""Figures of many small patches."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from patchica.common.arrays import Array
from patchica.gabor.function import draw_gabors
from patchica.results.findings import Findings

_GREYS = colormaps["gray"].with_extremes(bad="white")
_LIMIT = 1.1  # A tile that is 1 throughout still shows on the white page.
_SELECTED = "#d55e00"


def features(findings: Findings) -> Figure:
    """The paper's Fig. 1, left."""
    return square_mosaic(findings.basis.basis, "Features")


def mean_patches(findings: Findings) -> Figure:
    """The paper's Fig. 1, right."""
    threshold = findings.results["activation"]["threshold"]
    return square_mosaic(findings.mean_patches, f"Mean patches at α = {threshold:g}")


def gabor_fits(findings: Findings) -> Figure:
    """Each feature with its fit to its right, both on the feature's grey scale."""
    basis, (height, width) = findings.basis.basis, findings.basis.shape
    fits = draw_gabors(findings.features, (height, width))
    seam = np.full((len(basis), height, 1), np.nan)
    tiles = np.concatenate([basis, seam, fits], axis=2) / _peaks(basis)
    columns, gap = math.ceil(math.sqrt(len(tiles) * 2 / 3)), max(2, width // 3)
    figure, axes = _mosaic(tiles, columns, gap, inches=10)

    row, column = np.divmod(np.flatnonzero(findings.features["selected"]), columns)
    left, below = (
        column * (tiles.shape[2] + gap) - 0.5,
        row * (height + gap) + height + gap / 4 - 0.5,
    )
    marks = [[(x, y), (x + tiles.shape[2], y)] for x, y in zip(left, below, strict=True)]
    axes.add_collection(LineCollection(marks, colors=_SELECTED, linewidths=2), autolim=False)
    axes.set_title("Features (left) and their Gabor fits (right); selected ones are underlined")
    return figure


def square_mosaic(patches: Array, title: str) -> Figure:
    columns = math.ceil(math.sqrt(len(patches)))
    figure, axes = _mosaic(peak_scaled(patches), columns, gap=1, inches=6)
    axes.set_title(title)
    return figure


def peak_scaled(patches: Array) -> Array:
    return patches / _peaks(patches)


def _peaks(patches: Array) -> Array:
    return np.abs(patches).max((1, 2), keepdims=True)


def draw_tiles(axes: Axes, tiles: Array, columns: int, gap: int) -> None:
    """Tiles with values from −1 to 1, row by row."""
    rows = -(-len(tiles) // columns)
    padding = ((0, rows * columns - len(tiles)), (0, gap), (0, gap))
    padded = np.pad(tiles, padding, constant_values=np.nan)
    height, width = padded.shape[1:]
    picture = padded.reshape(rows, columns, height, width).swapaxes(1, 2).reshape(rows * height, -1)
    axes.imshow(picture, cmap=_GREYS, vmin=-_LIMIT, vmax=_LIMIT, interpolation="none")
    axes.set_frame_on(False)


def _mosaic(tiles: Array, columns: int, gap: int, inches: float) -> tuple[Figure, Axes]:
    """A row's label plus a column's is the tile's index."""
    rows, height, width = -(-len(tiles) // columns), tiles.shape[1] + gap, tiles.shape[2] + gap
    aspect = rows * height / (columns * width)
    figure = Figure((inches, 0.6 + (inches - 0.5) * aspect), layout="tight")
    axes = figure.subplots()
    draw_tiles(axes, tiles, columns, gap)
    across, down = np.arange(0, columns, 1 + columns // 17), np.arange(0, rows, 1 + rows // 25)
    axes.set_xticks(across * width + (width - gap - 1) / 2, [f"+{index}" for index in across])
    axes.set_yticks(down * height + (height - gap - 1) / 2, [str(i * columns) for i in down])
    axes.tick_params(length=0, labelsize=8, labelcolor="0.35")
    return figure, axes
