"""From pixels to the bytes of a `.pica` file, at one quantiser step."""

import math
from dataclasses import dataclass

import numpy as np

from patchica.codec.encoder.planes import colors_of, to_planes, without_alpha
from patchica.codec.encoder.searching import Effort, search_tile
from patchica.codec.format.container import Contents, Header, pack
from patchica.codec.format.model import Model
from patchica.codec.format.transform.canvas import Canvas, Colors
from patchica.codec.format.transform.finishing import GAIN_BITS, OUTPUT_BITS
from patchica.codec.format.transform.layout import STEP_BITS, UNIT
from patchica.codec.format.transform.tiles import Area, tile_areas, write_tile
from patchica.common.arrays import Array
from patchica.common.progress import Progress, silent
from patchica.common.threads import map_in_order

_TILE_SIDE = 512
_MAX_GAIN = 2 << GAIN_BITS


@dataclass(frozen=True)
class Encoded:
    """A file, and the quality that a reader will get from it. Alpha doesn't count."""

    data: bytes
    psnr: float
    bpp: float


@dataclass(frozen=True)
class Job:
    image: Array
    model: Model
    extras: dict[bytes, bytes]
    effort: Effort

    @property
    def pixels(self) -> Array:
        return without_alpha(self.image)


def encode(job: Job, step: int, progress: Progress = silent) -> Encoded:
    pixels, model = job.pixels, job.model
    height, width, planes = pixels.shape
    colors, canvas = colors_of(pixels), Canvas.empty(planes, height, width, step, model)
    tile_shape = _even_tiles(height), _even_tiles(width)
    areas = tile_areas(height, width, *tile_shape)

    def code(area: Area) -> bytes:
        tile = search_tile(to_planes(pixels[area], colors), step, model, job.effort)
        stream = write_tile(tile, model)
        canvas.place(tile, area)
        return stream

    streams = []
    for stream in map_in_order(code, areas):
        streams.append(stream)
        progress("Compressing", len(streams) / len(areas))
    gains, error = _filter(canvas, colors, pixels)

    header = Header(
        model.id,
        height,
        width,
        8 * pixels.itemsize,
        np.atleast_3d(job.image).shape[2],
        job.image.shape[2:] == (1,),
        tile_shape,
        step,
        tuple(colors.centers.tolist()),
        gains,
        tuple(colors.axes.ravel().tolist()) if planes == 3 else (),
    )
    data = pack(Contents(header, streams, job.extras))
    peak = np.iinfo(pixels.dtype).max
    psnr = 10 * math.log10(peak**2 * pixels.size / error) if error else math.inf
    return Encoded(data, psnr, 8 * len(data) / (height * width))


def _even_tiles(length: int) -> int:
    """The side of the fewest tiles that cover a length, as alike as whole units allow."""
    return UNIT * math.ceil(length / math.ceil(length / _TILE_SIDE) / UNIT)


def _filter(canvas: Canvas, colors: Colors, pixels: Array) -> tuple[tuple[int, ...], float]:
    """The filter's best gain for each plane, which is 0 where it does harm, and the error left."""

    def correlate(area: Area) -> tuple[Array, Array, Array]:
        outputs = canvas.corrections(area, range(len(canvas.samples)))
        errors = (to_planes(pixels[area], colors) - canvas.samples[:, *area]).astype(np.float64)
        both = (errors * outputs).sum((1, 2))
        return outputs, both, np.square(outputs, dtype=np.float64).sum((1, 2))

    outputs, both, own = zip(*map_in_order(correlate, canvas.areas), strict=True)
    unit = canvas.step / 2 ** (OUTPUT_BITS + STEP_BITS + GAIN_BITS)
    best = np.sum(both, 0) / (unit * np.maximum(np.sum(own, 0), 1))
    gains = tuple(np.clip(np.rint(best), 0, _MAX_GAIN).astype(int).tolist())
    decoded = np.empty(pixels.shape, pixels.dtype)

    def squared_error(job: tuple[Area, Array]) -> float:
        area, output = job
        canvas.paint(area, output, gains, colors, decoded)
        return float(np.square(decoded[area] - pixels[area].astype(np.float64)).sum())

    return gains, sum(map_in_order(squared_error, list(zip(canvas.areas, outputs, strict=True))))
