"""From a `.pica` file to samples, in integer arithmetic alone."""

import io
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated

import numpy as np

from patchica.codec.format import packing
from patchica.codec.format.container import ByteSource, Chunk
from patchica.codec.format.contents import (
    CodedImage,
    FileContents,
    Slab,
    naming_damage,
    read_contents,
)
from patchica.codec.format.headers import ImageHeader
from patchica.codec.format.model import Model, chosen_model, find_shipped, read_model
from patchica.codec.format.predictive.parts import decode_part
from patchica.codec.format.transform.pictures import decode_picture
from patchica.codec.settings import Decompression, ModelChoice
from patchica.common.arrays import Area, Array
from patchica.common.errors import InputError
from patchica.common.options import About
from patchica.common.progress import Progress, share_of, silent
from patchica.common.signatures import takes
from patchica.common.threads import map_in_order
from patchica.images.formats.stored import StoredImage

_STAGE = "Decompressing"


@dataclass(frozen=True)
class _Arguments(Decompression):
    data: Annotated[bytes, About("A ``.pica`` file.")]
    _: KW_ONLY
    index: Annotated[
        int | None, About("Which array, if the file holds several, as a TIFF pyramid does.")
    ] = None


@takes(_Arguments)
def decompress(arguments: _Arguments) -> Array:
    """Decompress the bytes of a ``.pica`` file.

    Returns
    -------
    ndarray
        The image, with the shape and dtype that it was compressed with. For a file that the
        command made, these are the stored values: a palette's indices, say, or planes in the
        file's order. `pica_info` says what they mean.

    Raises
    ------
    InputError
        If the data is truncated or damaged, or its model is wrong or missing.

    See Also
    --------
    compress : Makes the file.
    pica_info : Describes it without decoding.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> image = np.array([[-1000, 0, 40], [-990, 3, 1200]], np.int16)
    >>> patchica.decompress(patchica.compress(image))
    array([[-1000,     0,    40],
           [ -990,     3,  1200]], dtype=int16)
    """
    contents = read_contents(ByteSource.of_bytes(bytes(memoryview(arguments.data))))
    contents.image(arguments.index)  # It refuses an index that is missing or out of range.
    return stored_images(contents, arguments.model)[arguments.index or 0].array()


def stored_images(
    contents: FileContents, choice: ModelChoice, progress: Progress = silent
) -> list[StoredImage]:
    """The file's images, which are decoded slab by slab as their pages are asked for."""
    models = {identity: _model(identity, contents, choice) for identity in contents.model_ids}
    images = []
    for index, image in enumerate(contents.images):
        image_progress = share_of(progress, index, len(contents.images))
        pages = partial(_pages, image, models, contents.source.name, image_progress)
        header = image.header
        images.append(StoredImage(header.shape, header.axes, header.dtype, pages, image.metadata))
    return images


def _pages(
    image: CodedImage, models: dict[str, Model], name: str, progress: Progress
) -> Iterator[Array]:
    header = image.header
    for index, (slab, pages) in enumerate(zip(image.slabs, header.slab_sizes, strict=True)):
        slab_progress = share_of(progress, index, len(image.slabs))
        with naming_damage(name):
            levels = _decode_slab(slab, pages, header, models, slab_progress)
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
        channels = levels[0, ..., channel : channel + picture.header.channels]
        decode_picture(picture, models[picture.header.model_id], channels)
        channel += picture.header.channels
    if slab.restored:
        packing.restore(slab.restored.read(), levels)
    np.minimum(levels, header.peak, out=levels)
    return levels


def _model(wanted: str, contents: FileContents, choice: ModelChoice) -> Model:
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
            "with `model`, or upgrade patchica if the file was made with a newer default."
        )
    if model.id != wanted:
        raise InputError(f"Wrong model: {name} was made with the model {wanted}, not {model.id}.")
    return model
