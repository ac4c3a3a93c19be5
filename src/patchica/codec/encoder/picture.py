"""From pixels to the chunks of a lossy picture, at one quantiser step."""

import math

import numpy as np

from patchica.codec.encoder.planes import colors_of, to_planes, without_alpha
from patchica.codec.encoder.tile_search import Effort, search_tile
from patchica.codec.format.container import ALPHA, PICTURE, TILE, pack_chunk
from patchica.codec.format.model import Model
from patchica.codec.format.transform.alpha import pack_alpha
from patchica.codec.format.transform.canvas import Canvas
from patchica.codec.format.transform.colors import Colors
from patchica.codec.format.transform.filter_loops import CORRECTION_BITS, GAIN_BITS
from patchica.codec.format.transform.header import PictureHeader
from patchica.codec.format.transform.layout import UNIT
from patchica.codec.format.transform.tiles import write_tile
from patchica.common.arrays import Area, Array, tile_areas
from patchica.common.progress import Progress, silent
from patchica.common.threads import map_in_order, run_all

_TILE_SIDE = 512  # Smaller tiles would keep more threads busy, but each starts without context.
_MAX_GAIN = 2 << GAIN_BITS  # twice the strength that the filter was trained for


def encode_picture(
    image: Array, step: int, model: Model, effort: Effort, progress: Progress = silent
) -> tuple[bytes, Array]:
    """The chunks of an unsigned (H, W, 1 to 4) image, and the image that a reader will get."""
    pixels, decoded = without_alpha(image), image.copy()
    height, width, planes = pixels.shape
    colors = colors_of(pixels)
    canvas = Canvas.empty(planes, height, width, step, model)
    tile_shape = _tile_side(height), _tile_side(width)
    areas = tile_areas(height, width, *tile_shape)

    def code(area: Area) -> bytes:
        tile = search_tile(to_planes(pixels[area], colors), step, model, effort)
        stream = write_tile(tile, model)
        canvas.place(tile, area)
        return stream

    streams = []
    for stream in map_in_order(code, areas):
        streams.append(stream)
        progress("Compressing", len(streams) / len(areas))
    gains = _fit_filter(canvas, colors, pixels, without_alpha(decoded))

    header = PictureHeader(
        model_id=model.id,
        height=height,
        width=width,
        bits=8 * pixels.itemsize,
        channels=image.shape[2],
        tile_shape=tile_shape,
        step=step,
        centers=tuple(colors.centers.tolist()),
        gains=gains,
        axes=tuple(colors.axes.ravel().tolist()) if planes == 3 else (),
    )
    chunks = [(PICTURE, header.pack()), *((TILE, stream) for stream in streams)]
    if image.shape[2] > planes:
        chunks.append((ALPHA, pack_alpha(image[..., -1])))
    return b"".join(pack_chunk(*chunk) for chunk in chunks), decoded


def _tile_side(length: int) -> int:
    """The side of the fewest tiles that cover a length, as alike as whole units allow."""
    tiles = math.ceil(length / _TILE_SIDE)
    return UNIT * math.ceil(length / tiles / UNIT)


def _fit_filter(canvas: Canvas, colors: Colors, pixels: Array, decoded: Array) -> tuple[int, ...]:
    """Fill `decoded`. Returns each plane's least-squares gain: 0 where the filter does harm."""

    def correlate(area: Area) -> tuple[Array, Array, Array]:
        outputs = canvas.corrections(area, range(len(canvas.samples)))
        errors = (to_planes(pixels[area], colors) - canvas.samples[:, *area]).astype(np.float64)
        products = (errors * outputs).sum((1, 2))
        return outputs, products, np.square(outputs, dtype=np.float64).sum((1, 2))

    outputs, products, squares = zip(*map_in_order(correlate, canvas.areas), strict=True)
    unit = canvas.step / 2**CORRECTION_BITS  # the change that an output of 1 makes at a gain of 1
    best = np.sum(products, 0) / (unit * np.maximum(np.sum(squares, 0), 1))
    gains = tuple(np.clip(np.rint(best), 0, _MAX_GAIN).astype(int).tolist())

    def paint(job: tuple[Area, Array]) -> None:
        canvas.paint(*job, gains, colors, decoded)

    run_all(paint, list(zip(canvas.areas, outputs, strict=True)))
    return gains
