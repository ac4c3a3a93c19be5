"""Files, their pages and arrays behind one interface: a name, pixels and a hash."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError, collected_notes, some_names
from patchica.common.options import About, Options
from patchica.common.settings import Reading, Stacking
from patchica.common.threads import map_in_order
from patchica.images.composites import CompositePage, Page, stacked_planes
from patchica.images.finding import find_images
from patchica.images.formats.files import VAN_HATEREN_SUFFIXES
from patchica.images.formats.stored import MAX_PICTURE_CHANNELS
from patchica.images.matrices import refuse_patch_matrix
from patchica.images.videos import FileImages, FileReader, array_images, require_real

OneImage = str | os.PathLike[str] | Array
Images = OneImage | Iterable[OneImage]

_SAMPLE_NAMES = "astronaut brick camera chelsea coffee grass gravel motorcycle_left"
_VAN_HATEREN_FILLER = 2  # pixels
_UNSTACKED = Stacking()


@dataclass(frozen=True)
class ImageInput(Options):
    """The first parameter of each function that takes images."""

    images: Annotated[
        Images,
        About(
            "A file, a folder, a glob pattern or an array of one image, or a list of these.",
            takes="path, ndarray or list",
        ),
    ]


@dataclass(frozen=True)
class FileSource:
    """An image in a file. Its `name` is the path below the folder that all the files share."""

    name: str
    path: Path
    page: Page | CompositePage
    alone: bool  # whether the file has no other page

    @property
    def filler(self) -> int:
        """How many pixels along each edge hold no picture."""
        return _VAN_HATEREN_FILLER if self.path.suffix.lower() in VAN_HATEREN_SUFFIXES else 0

    def pixels(self) -> Array:
        return self.page.pixels(self.path)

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
        shape = self.array.shape
        has_channels = len(shape) == 3 and 1 <= shape[2] <= MAX_PICTURE_CHANNELS
        if len(shape) != 2 and not has_channels:
            raise InputError(
                f"{self.name} has shape {shape}, and an image is (H, W) or (H, W, 1 to 4). "
                "Pass a stack as a list of images, such as list(stack)."
            )
        require_real(self.array, self.name)
        if len(shape) == 2:
            refuse_patch_matrix(self.array, self.name, "give it a channel axis: X[..., None]")

    def pixels(self) -> Array:
        return self.array

    def sha256(self, pixels: Array) -> str:
        return _hash_of(pixels)


@dataclass(frozen=True, eq=False)
class ArrayComposite:
    """Channels or frames in memory that form one image."""

    name: str
    planes: list[Array]
    filler: ClassVar[int] = 0

    def pixels(self) -> Array:
        return stacked_planes(self.planes, self.name)

    def sha256(self, pixels: Array) -> str:
        return _hash_of(pixels)


ImageSource = FileSource | ArraySource | ArrayComposite


@dataclass(frozen=True)
class ImageSet:
    """The images of a job, and what was left out on the way."""

    sources: list[ImageSource]
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # also the skipped ones, which no output may replace either

    def with_absolute_paths(self) -> Self:
        sources = [
            replace(each, path=each.path.absolute()) if isinstance(each, FileSource) else each
            for each in self.sources
        ]
        return replace(self, sources=sources)


def sample_photographs() -> list[Path]:
    """List eight photographs to try patchica on.

    They are installed with scikit-image, so nothing is downloaded. Some are grey and some RGB.

    Returns
    -------
    list of Path
        The paths of their PNG files.

    Examples
    --------
    >>> import patchica
    >>> [path.stem for path in patchica.sample_photographs()[:3]]
    ['astronaut', 'brick', 'camera']
    """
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
            found[index] = item if np.ma.isMaskedArray(item) else np.asarray(item)
    if not found:
        raise InputError("No images found: the list is empty.")
    return found, notes


def gather_sources(images: Images, reading: Reading, stacking: Stacking = _UNSTACKED) -> ImageSet:
    """Expand folders, patterns and pages, in the order given."""
    inputs, notes = list_inputs(images)
    in_memory = _array_sources(inputs, reading, stacking)
    names = short_names([item for item in inputs.values() if isinstance(item, Path)])
    reader = FileReader(reading, stacking)

    def open_file(path: Path) -> FileImages | None:
        try:
            found = reader.images(path)
            if reading.skip_damaged:
                for page in found.pages.values():
                    page.pixels(path)  # Only decoding tells whether it is damaged.
        except DamagedFileError:
            if not reading.skip_damaged:
                raise
            return None
        return found

    opened = dict(zip(names, map_in_order(open_file, list(names)), strict=True))
    files = {path: found for path, found in opened.items() if found is not None}
    skipped = [name for path, name in names.items() if path not in files]
    if not (files or in_memory):
        with collected_notes(notes):  # They may tell of files that were not even tried.
            raise InputError(f"All the files are damaged, such as {skipped[0]}.")
    if skipped:
        notes.append(f"Skipped as damaged: {', '.join(skipped)}.")
    if reduced := [names[path] for path, found in files.items() if found.drops_channels]:
        notes.append(f"Channels besides the picture's are left out of {some_names(reduced)}.")

    by_input: list[tuple[str, Sequence[ImageSource]]] = []
    for key, item in inputs.items():
        if isinstance(item, Path) and item in files:
            by_input.append((names[item], _file_sources(item, names[item], files[item])))
        elif key in in_memory:
            by_input.append((f"array {key}", in_memory[key]))
    with collected_notes(notes) as notes:
        notes += _too_short(by_input, stacking.frames)
    sources = [source for _, own in by_input for source in own]
    return ImageSet(sources, tuple(notes), tuple(path.absolute() for path in names))


def _array_sources(
    inputs: dict[Any, Path | Array], reading: Reading, stacking: Stacking
) -> dict[int, Sequence[ImageSource]]:
    """By their places in the list. A video that is a run of arrays stands at its first."""
    arrays = {key: item for key, item in inputs.items() if not isinstance(item, Path)}
    if not stacking.is_stacked:
        return {key: [ArraySource(f"array {key}", array)] for key, array in arrays.items()}
    return {
        key: [ArrayComposite(f"array {key}{label}", planes) for label, planes in own.items()]
        for key, own in array_images(arrays, reading.axes, stacking).items()
    }


def _file_sources(path: Path, name: str, found: FileImages) -> list[FileSource]:
    alone = len(found.pages) == 1
    return [FileSource(name + label, path, page, alone) for label, page in found.pages.items()]


def _too_short(by_input: list[tuple[str, Sequence[ImageSource]]], frames: int) -> list[str]:
    short = [name for name, sources in by_input if not sources]
    if len(short) == len(by_input):
        raise InputError(
            f"`frames={frames}` takes {frames} consecutive pages of one file, and there are fewer "
            f"in {some_names(short)}. Save each video as one GIF, .npy stack or TIFF. A TIFF's "
            "pages must not be marked as channels or RGB: with tifffile, give it the axes TYX."
        )
    return [f"Left out for having fewer than {frames} pages: {some_names(short)}."] if short else []


def short_names(paths: list[Path]) -> dict[Path, str]:
    """Reports get passed on, so names don't say where on the user's disk the collection lies."""
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    return dict(zip(paths, names_below_root(whole), strict=True))


def names_below_root(paths: Sequence[PurePath]) -> list[str]:
    """The paths below the folder that they share.

    If they lie on several drives, each drive has its own such folder, and leads the name.
    """
    roots: dict[str, tuple[str, ...]] = {}
    for path in paths:
        folders = path.parts[:-1]
        root = roots.get(path.anchor, folders)
        while folders[: len(root)] != root:
            root = root[:-1]
        roots[path.anchor] = root
    names = ["/".join(path.parts[len(roots[path.anchor]) :]) for path in paths]
    if len(roots) == 1:
        return names
    return [f"{path.drive}/{name}" for path, name in zip(paths, names, strict=True)]


def _hash_of(pixels: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()
