"""Files and arrays behind one interface: a name, pixels and a hash."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import ClassVar

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.images.finding import find_images
from patchica.images.reading import VAN_HATEREN_SUFFIXES, page_count, read_image

Image = str | os.PathLike[str] | Array
Images = Image | Iterable[Image]

_SAMPLE_NAMES = "astronaut brick camera chelsea coffee grass gravel motorcycle_left"


@dataclass(frozen=True)
class FileSource:
    """An image in a file. Its `name` is the path below the folder that all the files share."""

    name: str
    path: Path

    @property
    def filler(self) -> int:
        """How many pixels along each edge hold no picture."""
        return 2 if self.path.suffix.lower() in VAN_HATEREN_SUFFIXES else 0

    def pixels(self) -> Array:
        return read_image(self.path)

    def has_more_pages(self) -> bool:
        return page_count(self.path) > 1

    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, eq=False)
class ArraySource:
    """An image in memory."""

    name: str
    array: Array
    filler: ClassVar[int] = 0

    def __post_init__(self) -> None:
        shape, dtype = self.array.shape, self.array.dtype
        if not (len(shape) == 2 or (len(shape) == 3 and 1 <= shape[2] <= 4)):
            raise InputError(
                f"{self.name} has shape {shape}, and an image is (H, W) or (H, W, 1 to 4). "
                "Pass a stack as a list of images."
            )
        if dtype.kind not in "biuf":
            raise InputError(f"{self.name} has dtype {dtype}, and pixels are real numbers.")

    def pixels(self) -> Array:
        return self.array

    def has_more_pages(self) -> bool:
        return False

    def sha256(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.array).data).hexdigest()


Source = FileSource | ArraySource


def sample_photographs() -> list[Path]:
    """The paths of eight photographs that come with scikit-image."""
    folder = Path(str(resources.files("skimage") / "data"))
    return [folder / f"{name}.png" for name in _SAMPLE_NAMES.split()]


def gather_sources(images: Images) -> list[Source]:
    """Expand folders and patterns, in the order given. A file that comes up twice counts once."""
    found: dict[Path | int, Path | ArraySource] = {}
    items = [images] if isinstance(images, str | os.PathLike | np.ndarray) else images
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            for path in find_images(item):
                found.setdefault(Path(os.path.realpath(path)), path)
        else:
            found[index] = ArraySource(f"array {index}", np.asanyarray(item))
    if not found:
        raise InputError("No images found: the list is empty.")

    # Reports get passed on, so names don't say where on the user's disk the collection lies.
    paths = {key: item for key, item in found.items() if isinstance(item, Path)}
    whole = {key: Path(os.path.normpath(path.absolute())) for key, path in paths.items()}
    root = os.path.commonpath([path.parent for path in whole.values()]) if whole else ""
    return [
        FileSource(whole[key].relative_to(root).as_posix(), item)
        if isinstance(item, Path)
        else item
        for key, item in found.items()
    ]


def file_paths(sources: Iterable[Source]) -> list[Path]:
    return [source.path.absolute() for source in sources if isinstance(source, FileSource)]
