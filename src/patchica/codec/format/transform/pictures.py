"""From a lossy picture's chunks to its pixels."""

import numpy as np

from patchica.codec.format.container import Chunk
from patchica.codec.format.contents import CodedPicture
from patchica.codec.format.model import Model
from patchica.codec.format.transform.alpha import unpack_alpha
from patchica.codec.format.transform.canvas import Canvas
from patchica.codec.format.transform.colors import Colors
from patchica.codec.format.transform.layout import BASIS_BITS
from patchica.codec.format.transform.tiles import read_tile
from patchica.common.arrays import Area, Array, tile_areas
from patchica.common.threads import run_all


def decode_picture(picture: CodedPicture, model: Model, pixels: Array) -> None:
    """Fill (H, W, channels) `pixels`."""
    header = picture.header
    for alpha in picture.alphas:
        unpack_alpha(alpha.read(), pixels[..., -1])
    canvas = Canvas.empty(header.planes, header.height, header.width, header.step, model)
    # A grey picture stores no axis: its plane is its channel.
    axes = np.array(header.axes or [1 << BASIS_BITS], np.int64).reshape(header.planes, -1)
    colors = Colors(np.array(header.centers, np.int64), axes)

    def read(job: tuple[Chunk, Area]) -> None:
        chunk, area = job
        shape = canvas.samples[:, *area].shape
        canvas.place(read_tile(chunk.read(), shape, header.step, model), area)

    def paint(area: Area) -> None:
        corrections = canvas.corrections(area, np.flatnonzero(header.gains).tolist())
        canvas.paint(area, corrections, header.gains, colors, pixels)

    areas = tile_areas(header.height, header.width, *header.tile_shape)
    run_all(read, list(zip(picture.tiles, areas, strict=True)))
    run_all(paint, canvas.areas)
