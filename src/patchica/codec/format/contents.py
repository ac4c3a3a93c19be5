"""What a file holds and where, checked as far as that is possible without decoding."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from patchica.codec.format import container
from patchica.codec.format.container import ByteSource, Chunk, MalformedError
from patchica.codec.format.headers import ImageHeader, check_size, full_range
from patchica.codec.format.metadata import unpack_metadata
from patchica.codec.format.transform.header import MAX_HEADER_BYTES, PictureHeader
from patchica.common.errors import InputError
from patchica.images.formats.stored import Metadata


@dataclass
class CodedPicture:
    """Up to four channels of one page, coded with loss."""

    header: PictureHeader
    tiles: list[Chunk] = field(default_factory=list)
    alphas: list[Chunk] = field(default_factory=list)  # one, for 2 or 4 channels


@dataclass
class Slab:
    """Pages that are coded together: as predicted parts, through LZMA, or as lossy pictures."""

    parts: list[Chunk] = field(default_factory=list)
    packed: Chunk | None = None
    pictures: list[CodedPicture] = field(default_factory=list)
    restored: Chunk | None = None  # samples that replace the decoded ones
    check: bytes | None = None  # the checksum of the decoded samples


@dataclass
class CodedImage:
    header: ImageHeader
    slabs: list[Slab] = field(default_factory=list)
    metadata_chunks: list[Chunk] = field(default_factory=list)
    metadata: Metadata = field(default_factory=Metadata)


@dataclass
class FileContents:
    """A file's chunks, sorted by what they belong to."""

    source: ByteSource
    images: list[CodedImage] = field(default_factory=list)
    model: Chunk | None = None
    origin: bytes | None = None  # by which a folder's run recognises its own output

    @property
    def model_ids(self) -> list[str]:
        slabs = (slab for image in self.images for slab in image.slabs)
        return sorted({picture.header.model_id for slab in slabs for picture in slab.pictures})

    def image(self, index: int | None) -> CodedImage:
        count = len(self.images)
        if (count > 1 and index is None) or (index or 0) not in range(count):
            raise InputError(
                f"{self.source.name} holds {count} image{'s' if count > 1 else ''}. Choose with "
                f"index, from 0 to {count - 1}."
            )
        return self.images[index or 0]


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Turn a breach of the format into the user's error, which names the file."""
    try:
        yield
    except MalformedError as error:
        raise InputError(f"{name} is damaged: {error} is invalid.") from None


def read_contents(source: ByteSource) -> FileContents:
    version, position = container.check_frame(source)
    contents = FileContents(source)
    slab = Slab()
    with naming_damage(source.name):
        if version == 1:  # It is one picture, whose header stands in for the image's too.
            header = PictureHeader.unpack(source.read(position, MAX_HEADER_BYTES))
            position += len(header.pack())
            slab.pictures.append(CodedPicture(header))
            contents.images.append(CodedImage(_version_1_header(header, source.name), [slab]))
        end = source.size - container.CHECKSUM_BYTES
        for chunk in container.read_chunks(source, position, end):
            slab = _file_chunk(chunk, contents, slab)
        if not contents.images or (version > 1 and slab != Slab()):
            raise MalformedError("the order of its chunks")
        for image in contents.images:
            _check_slabs(image, source.name)
            image.metadata = unpack_metadata(image.metadata_chunks)
    return contents


def _version_1_header(picture: PictureHeader, name: str) -> ImageHeader:
    axes = "hwc" if picture.channels > 1 or picture.keeps_axis else "hw"
    shape = (picture.height, picture.width, picture.channels)[: len(axes)]
    check_size(shape, axes, name)
    dtype = np.dtype(f"uint{picture.bits}")
    return ImageHeader(shape, axes, dtype, full_range(dtype), max_error=None)


def _file_chunk(chunk: Chunk, contents: FileContents, slab: Slab) -> Slab:
    """Put a chunk where it belongs. Returns the slab that the next one belongs to."""
    try:
        match chunk.tag:
            case container.IMAGE:
                header = ImageHeader.unpack(chunk.read(), chunk.source.name)
                contents.images.append(CodedImage(header))
            case container.MODEL:
                contents.model = chunk
            case container.ORIGIN:
                contents.origin = chunk.read()
            case container.PART:
                slab.parts.append(chunk)
            case container.PACKED:
                slab.packed = chunk
            case container.PICTURE:
                slab.pictures.append(CodedPicture(PictureHeader.unpack(chunk.read())))
            case container.TILE:
                slab.pictures[-1].tiles.append(chunk)
            case container.ALPHA:
                slab.pictures[-1].alphas.append(chunk)
            case container.RESTORED:
                slab.restored = chunk
            case container.CHECK:
                slab.check = chunk.read()
                contents.images[-1].slabs.append(slab)
                return Slab()
            case tag if tag.isupper():
                name = chunk.source.name
                raise InputError(f"{name} needs a newer patchica, for its chunk {tag.decode()}.")
            case _:
                contents.images[-1].metadata_chunks.append(chunk)
    except IndexError:  # It came before the image or the picture that it should belong to.
        raise MalformedError("the order of its chunks") from None
    return slab


def _check_slabs(image: CodedImage, name: str) -> None:
    header = image.header
    all_match = all(_matches_header(slab, header) for slab in image.slabs)
    if len(image.slabs) != len(header.slab_sizes) or not all_match:
        raise InputError(f"{name} is damaged: its chunks don't match its header.")


def _matches_header(slab: Slab, image: ImageHeader) -> bool:
    codings = [coding for coding in (slab.parts, slab.packed, slab.pictures) if coding]
    if len(codings) != 1:
        return False
    if not slab.pictures:
        return len(slab.parts) in (0, image.part_count)
    height, width, channels = image.page_shape
    for picture in slab.pictures:
        header = picture.header
        if (header.height, header.width, header.bits) != (height, width, 8 * image.dtype.itemsize):
            return False
        alphas = header.channels - header.planes
        if len(picture.tiles) != header.tile_count or len(picture.alphas) != alphas:
            return False
    filled = sum(picture.header.channels for picture in slab.pictures)
    return image.slab_pages == 1 and filled == channels


def describe(contents: FileContents, index: int) -> dict[str, Any]:
    """What `pica_info` returns."""
    image = contents.image(index)
    header = image.header
    models = contents.model_ids
    pixels = sum(each.header.pixel_count for each in contents.images)
    return {
        "shape": header.shape,
        "axes": header.axes,
        "dtype": header.dtype,
        "images": len(contents.images),
        "bpp": 8 * contents.source.size / pixels,
        "max_error": header.max_error,
        "model": models[0] if models else None,
        "model_embedded": contents.model is not None,
        "icc_profile": image.metadata.icc_profile,
        "exif": image.metadata.exif,
        "metadata": image.metadata,
    }


def pica_info(data: bytes, name: str = "The data", *, index: int = 0) -> dict[str, Any]:
    """Say what the bytes of a ``.pica`` file hold. They are checked, but not decoded.

    Parameters
    ----------
    data : bytes
        A ``.pica`` file.
    name : str, default='The data'
        What an error's message calls the file.
    index : int, default=0
        Which array to describe, if the file holds several, as a TIFF pyramid does.

    Returns
    -------
    dict
        Of the whole file:

        - ``images``: how many arrays it holds.
        - ``bpp``: its size in bits a pixel.
        - ``model``: the hash of a lossy file's model, or None.
        - ``model_embedded``: whether that model is in the file.

        Of the array at `index`:

        - ``shape``, ``axes`` and ``dtype``.
        - ``max_error``: 0 if it is exact, and None if its error has no bound.
        - ``icc_profile`` and ``exif``: bytes, or None.
        - ``metadata``: a record that also has its ``palette``, ``resolution``, ``no_data`` value
          and ``xmp`` data.

    Raises
    ------
    InputError
        If the data is truncated or damaged.

    Examples
    --------
    >>> import numpy as np
    >>> import patchica
    >>> info = patchica.pica_info(patchica.compress(np.zeros((20, 30, 3), np.uint8)))
    >>> info["shape"], info["axes"], info["max_error"]
    ((20, 30, 3), 'hwc', 0)
    """
    return describe(read_contents(ByteSource.of_bytes(bytes(memoryview(data)), name)), index)
