"""From a `.pica` file to samples, in integer arithmetic alone."""

import io
from collections.abc import Iterator
from functools import partial

import numpy as np

from patchica.codec.format import packing
from patchica.codec.format.container import Chunk, Source
from patchica.codec.format.contents import CodedImage, Contents, Slab, naming_damage, read_contents
from patchica.codec.format.headers import ImageHeader
from patchica.codec.format.model import Model, ModelChoice, chosen_model, find_shipped, read_model
from patchica.codec.format.predictive.parts import decode_part
from patchica.codec.format.transform.pictures import decode_picture
from patchica.common.arrays import Area, Array
from patchica.common.errors import InputError
from patchica.common.progress import Progress, share_of, silent
from patchica.common.threads import map_in_order
from patchica.images.formats.stored import StoredImage

_STAGE = "Decompressing"


def decompress(data: bytes, *, model: ModelChoice = None, index: int | None = None) -> Array:
    """The image in a `.pica` file's bytes, with the shape and dtype that it was compressed with.

    For a file that the command made, these are the stored values: a palette's indices, say, or
    planes in the file's order. `pica_info` says what they mean.

    Parameters
    ----------
    model : needed only for a lossy file that was made with a model of one's own, and lacks it
    index : which array, if the file holds several, as one made from a TIFF pyramid does

    Raises
    ------
    InputError
        A `ValueError`, if the data is truncated or damaged, or its model is wrong or missing.
    """
    contents = read_contents(Source.of_bytes(bytes(memoryview(data))))
    contents.image(index)
    return stored_images(contents, model)[index or 0].array()


def stored_images(
    contents: Contents, choice: ModelChoice, progress: Progress = silent
) -> list[StoredImage]:
    """They decode slab by slab, as their pages are asked for."""
    models = {identity: _model(identity, contents, choice) for identity in contents.model_ids}
    images = []
    for index, image in enumerate(contents.images):
        own = share_of(progress, index, len(contents.images))
        pages, header = partial(_pages, image, models, contents.source.name, own), image.header
        images.append(StoredImage(header.shape, header.axes, header.dtype, pages, image.metadata))
    return images


def _pages(
    image: CodedImage, models: dict[str, Model], name: str, progress: Progress
) -> Iterator[Array]:
    header = image.header
    for index, (slab, pages) in enumerate(zip(image.slabs, header.slab_sizes, strict=True)):
        with naming_damage(name):
            levels = _decode_slab(
                slab, pages, header, models, share_of(progress, index, len(image.slabs))
            )
        if slab.check not in (None, packing.check_of(levels)):
            raise InputError(f"{name} is damaged: its samples don't match their checksum.")
        yield from map(header.to_values, levels)


def _decode_slab(
    slab: Slab, pages: int, header: ImageHeader, models: dict[str, Model], progress: Progress
) -> Array:
    levels = np.empty((pages, *header.page_shape), header.level_dtype)

    def read(job: tuple[Chunk, Area]) -> None:
        chunk, area = job
        decode_part(chunk.read(), levels[:, *area], header.peak)

    progress(_STAGE, 0.0)
    if slab.parts:
        jobs = list(zip(slab.parts, header.part_areas, strict=True))
        for done, _ in enumerate(map_in_order(read, jobs), 1):
            progress(_STAGE, done / len(jobs))
    if slab.packed:
        levels = packing.unpack_levels(slab.packed.read(), levels.shape, header)
    channel = 0
    for picture in slab.pictures:
        own = levels[0, ..., channel : channel + picture.header.channels]
        decode_picture(picture, models[picture.header.model_id], own)
        channel += picture.header.channels
    if slab.restored:
        packing.restore(slab.restored.read(), levels)
    np.minimum(levels, header.peak, out=levels)
    return levels


def _model(wanted: str, contents: Contents, choice: ModelChoice) -> Model:
    name = contents.source.name
    if choice is not None:
        model = chosen_model(choice)
    elif contents.model:
        model = read_model(io.BytesIO(contents.model.read()), f"The model in {name}")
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
