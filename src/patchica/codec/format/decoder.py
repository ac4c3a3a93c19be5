"""From the bytes of a `.pica` file to pixels, in integer arithmetic alone."""

import io

import numpy as np

from patchica.codec.format import container
from patchica.codec.format.container import Contents
from patchica.codec.format.model import Model, ModelChoice, chosen_model, find_shipped, read_model
from patchica.codec.format.transform.alpha import unpack_alpha
from patchica.codec.format.transform.canvas import Canvas, Colors
from patchica.codec.format.transform.layout import BASIS_BITS
from patchica.codec.format.transform.tiles import Area, read_tile, tile_areas
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.threads import run_all


def decompress(data: bytes, *, model: ModelChoice = None) -> Array:
    """The image in a `.pica` file's bytes, with the shape and dtype that it was compressed with.

    `model` is needed only for a file that was made with a model of one's own and doesn't embed it.

    Raises
    ------
    InputError
        A `ValueError`, if the data is truncated or damaged, or its model is wrong or missing.
    """
    return decode(container.unpack(bytes(memoryview(data))), model)


def decode(contents: Contents, choice: ModelChoice, name: str = "The data") -> Array:
    header, model = contents.header, _model_of(contents, choice, name)
    pixels = np.empty((header.height, header.width, header.channels), header.dtype)
    if container.ALPHA in contents.extras:
        unpack_alpha(contents.extras[container.ALPHA], pixels[..., -1], name)
    canvas = Canvas.empty(header.planes, header.height, header.width, header.step, model)
    axes = np.array(header.axes or [1 << BASIS_BITS], np.int64).reshape(header.planes, -1)
    colors = Colors(np.array(header.centers, np.int64), axes)

    def read(job: tuple[bytes, Area]) -> None:
        stream, area = job
        canvas.place(read_tile(stream, canvas.samples[:, *area].shape, header.step, model), area)

    def paint(area: Area) -> None:
        corrections = canvas.corrections(area, np.flatnonzero(header.gains).tolist())
        canvas.paint(area, corrections, header.gains, colors, pixels)

    areas = tile_areas(header.height, header.width, *header.tile_shape)
    run_all(read, list(zip(contents.tiles, areas, strict=True)))
    run_all(paint, canvas.areas)
    return pixels.reshape(header.shape)


def _model_of(contents: Contents, choice: ModelChoice, name: str) -> Model:
    wanted = contents.header.model_id
    if choice is not None:
        model = chosen_model(choice)
    elif container.MODEL in contents.extras:
        model = read_model(io.BytesIO(contents.extras[container.MODEL]), f"The model in {name}")
    elif shipped := find_shipped(wanted):
        model = shipped
    else:
        raise InputError(
            f"{name} needs the model {wanted}, which this patchica doesn't ship. Give its file "
            "with --model, or upgrade patchica if the file was made with a newer default."
        )
    if model.id != wanted:
        raise InputError(f"Wrong model: {name} was made with the model {wanted}, not {model.id}.")
    return model
