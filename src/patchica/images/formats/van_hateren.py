"""van Hateren's .iml and .imc files: 1536×1024 big-endian samples of 16 bits, and no header."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_file
from patchica.images.formats.files import VAN_HATEREN_SUFFIXES
from patchica.images.formats.losses import names_of_metadata
from patchica.images.formats.pages import PageSequence, stored_pages
from patchica.images.formats.refusals import damaged
from patchica.images.formats.stored import Metadata, StoredImage

VAN_HATEREN_SHAPE = (1024, 1536)

_PAGE_SHAPE = (*VAN_HATEREN_SHAPE, 1)
_STORED_DTYPE = np.dtype(">u2")
_SIZE = math.prod(VAN_HATEREN_SHAPE) * _STORED_DTYPE.itemsize


def read(path: Path, strip: bool = False) -> list[StoredImage]:
    require_file(path)
    _check_size(path, path.stat().st_size)

    def pages() -> Iterator[Array]:
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
        _check_size(path, len(data))
        yield np.frombuffer(data, _STORED_DTYPE).astype(np.uint16).reshape(_PAGE_SHAPE)

    suffix = path.suffix.lower() if path.suffix.lower() in VAN_HATEREN_SUFFIXES else ".iml"
    metadata = Metadata(suffix=suffix, color="grey")
    return [StoredImage(VAN_HATEREN_SHAPE, "hw", np.dtype(np.uint16), pages, metadata)]


def list_pages(path: Path) -> list[PageSequence]:
    return [PageSequence(partial(stored_pages, read))]


def write(path: Path, images: Sequence[StoredImage]) -> list[str]:
    """Returns what the file could not hold."""
    found = [(image.page_count, image.page_shape, image.dtype) for image in images]
    if found != [(1, _PAGE_SHAPE, np.dtype(np.uint16))]:
        raise InputError(
            "A van Hateren file holds one grey image of 1536×1024 pixels and 16 bits. "
            "Write this one as .tif."
        )
    (page,) = images[0].pages()
    path.write_bytes(page.astype(_STORED_DTYPE).tobytes())
    return names_of_metadata(images[0].metadata)


def _check_size(path: Path, size: int) -> None:
    if size != _SIZE:
        raise damaged(path, f"it has {size:,} bytes, a van Hateren image has {_SIZE:,}")
