"""Files, their pages and arrays behind one interface: a name, pixels and a hash."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError
from patchica.common.settings import Reading
from patchica.common.threads import map_in_order
from patchica.images.finding import find_images
from patchica.images.reading import VAN_HATEREN_SUFFIXES, list_pages, read_page
from patchica.images.stacks import STACK_SUFFIXES, LastArray, Stack

Image = str | os.PathLike[str] | Array
Images = Image | Iterable[Image]

_SAMPLE_NAMES = "astronaut brick camera chelsea coffee grass gravel motorcycle_left"


@dataclass(frozen=True)
class FileSource:
    """An image in a file. Its `name` is the path below the folder that all the files share."""

    name: str
    path: Path
    page: int = 0
    alone: bool = True  # whether the file has no other page
    stack: Stack | None = None

    @property
    def filler(self) -> int:
        """How many pixels along each edge hold no picture."""
        return 2 if self.path.suffix.lower() in VAN_HATEREN_SUFFIXES else 0

    def pixels(self) -> Array:
        if self.stack is None:
            return read_page(self.path, self.page)
        return self.stack.image(self.path, self.page)

    def sha256(self, pixels: Array) -> str:
        """Of the file, or of the pixels if they are one page of many."""
        if not self.alone:
            return _hash_of(pixels)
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

    def sha256(self, pixels: Array) -> str:
        return _hash_of(pixels)


Source = FileSource | ArraySource


@dataclass(frozen=True)
class Gathering:
    """The images of a job, and what was left out on the way."""

    sources: list[Source]
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # also the skipped ones, which no output may replace either

    def with_absolute_paths(self) -> Self:
        sources = [
            replace(each, path=each.path.absolute()) if isinstance(each, FileSource) else each
            for each in self.sources
        ]
        return replace(self, sources=sources)


def sample_photographs() -> list[Path]:
    """The paths of eight photographs that come with scikit-image."""
    folder = Path(str(resources.files("skimage") / "data"))
    return [folder / f"{name}.png" for name in _SAMPLE_NAMES.split()]


def list_inputs(images: Images) -> tuple[dict[Any, Path | Array], list[str]]:
    """Expand folders and patterns, in the order given, and note what that leaves out.

    An array's key is its place in the list.
    """
    found: dict[Any, Path | Array] = {}
    notes: list[str] = []
    items = [images] if isinstance(images, str | os.PathLike | np.ndarray) else images
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            files, left_out = find_images(item)
            notes += left_out
            for path in files:
                found.setdefault(os.path.realpath(path), path)  # A file counts once.
        else:
            found[index] = np.asanyarray(item)
    if not found:
        raise InputError("No images found: the list is empty.")
    return found, notes


def gather_sources(images: Images, reading: Reading) -> Gathering:
    """Expand folders, patterns and pages, in the order given."""
    inputs, notes = list_inputs(images)
    found = [
        item if isinstance(item, Path) else ArraySource(f"array {index}", item)
        for index, item in inputs.items()
    ]
    names, last = short_names([item for item in found if isinstance(item, Path)]), LastArray()

    def expand(item: Path | ArraySource) -> list[Source]:
        return _pages(item, names[item], reading, last) if isinstance(item, Path) else [item]

    pages = dict(zip(found, map_in_order(expand, found), strict=True))
    sources = [source for own in pages.values() for source in own]
    skipped = [name for path, name in names.items() if not pages[path]]
    if not sources:
        raise InputError(f"All the files are damaged, such as {skipped[0]}.")
    if skipped:
        notes.append(f"Skipped as damaged: {', '.join(skipped)}.")
    return Gathering(sources, tuple(notes), tuple(path.absolute() for path in names))


def short_names(paths: list[Path]) -> dict[Path, str]:
    """Reports get passed on, so names don't say where on the user's disk the collection lies."""
    whole = {path: Path(os.path.normpath(path.absolute())) for path in paths}
    root = os.path.commonpath([path.parent for path in whole.values()]) if whole else ""
    return {path: place.relative_to(root).as_posix() for path, place in whole.items()}


def _pages(path: Path, name: str, reading: Reading, last: LastArray) -> list[Source]:
    """None of a damaged file that is to be skipped. It takes a reading of each to tell."""
    try:
        stack = Stack.open(path, reading, last) if path.suffix.lower() in STACK_SUFFIXES else None
        pages = list_pages(path) if stack is None else range(len(stack))
        alone = len(pages) == 1
        sources: list[Source] = [
            FileSource(name if alone else f"{name}[{page}]", path, page, alone, stack)
            for page in pages
        ]
        for source in sources if reading.skip_damaged else ():
            source.pixels()
    except DamagedFileError:
        if not reading.skip_damaged:
            raise
        return []
    return sources


def _hash_of(pixels: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()
