"""From files, folders and glob patterns to a list of image files."""

import os
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from patchica.common.errors import InputError, some_names
from patchica.images.formats.files import (
    IMAGE_SUFFIXES,
    STACK_SUFFIXES,
    UNREAD_SUFFIXES,
    image_suffix,
    is_header_of_other_data,
)

_SYSTEM_NAMES = (".", "@eaDir", "$RECYCLE.BIN")  # hidden, Synology's thumbnails, Windows's bin
_REPORT_MARK = b'<meta name="generator" content="patchica">'
_REPORT_HEAD_BYTES = 1024  # The mark is among a report's first lines.


class FoundFiles(NamedTuple):
    files: list[Path]
    notes: list[str]


def find_images(where: str | os.PathLike[str]) -> FoundFiles:
    """The image files that one file name, folder or glob pattern stands for, in sorted order.

    A file that is named outright is taken whatever its suffix. Folders and patterns give files
    with an image suffix, less hidden ones and the figures of patchica's own reports. They give
    array files only if they have no others: beside images, those tend to be labels or features.
    """
    path = Path(where).expanduser()
    if not os.fspath(where):
        raise InputError("An image path is empty. Name a file, a folder or a glob pattern.")
    if path.is_file():
        return FoundFiles([path], [])
    matches = [path] if path.is_dir() else _matches(path)
    if not matches:
        raise InputError(f"No images found: nothing exists at {where}. Check the path.")

    visited: set[Path] = set()
    files = [file for match in matches for file in _files_below(match, visited)]
    images = _with_suffix(files, IMAGE_SUFFIXES)
    arrays = _with_suffix(files, STACK_SUFFIXES)
    notes = []
    if unread := _with_suffix(files, UNREAD_SUFFIXES):
        why = "Camera RAW, HEIC and AVIF files are not read until you convert them to TIFF"
        notes.append(_left_out(why, unread))
    if images and arrays:
        notes.append(_left_out("Array files beside images are read only if you name them", arrays))
    if images or arrays:
        return FoundFiles(images or arrays, notes)
    advice = (
        f"Looked for {' '.join(sorted(IMAGE_SUFFIXES | STACK_SUFFIXES))}; "
        "name any other image file outright."
    )
    raise InputError(f"No images found in {where}. {' '.join(notes) or advice}")


def _with_suffix(files: list[Path], suffixes: Container[str]) -> list[Path]:
    return [file for file in files if image_suffix(file).lower() in suffixes]


def _left_out(why: str, files: list[Path]) -> str:
    return f"{why}: {some_names([file.name for file in files])}."


def _matches(pattern: Path) -> list[Path]:
    """The part of the pattern that exists is taken as it is, brackets and all."""
    root = next((folder for folder in pattern.parents if folder.is_dir()), None)
    if root is None:
        return []
    rest = pattern.relative_to(root)
    try:
        matches = sorted(root.glob(str(rest)))  # Unlike glob.glob, it isn't caught in link loops.
    except ValueError as error:
        raise InputError(f"{pattern} is not a glob pattern: {error}.") from error
    if any(part.startswith(".") for part in rest.parts):
        return matches
    return [
        match
        for match in matches
        if not any(part.startswith(_SYSTEM_NAMES) for part in match.relative_to(root).parts)
    ]


def _files_below(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if not (_is_report_figure(path) or is_header_of_other_data(path)):
            yield path
    elif path.resolve() not in visited:  # Links may form a loop.
        visited.add(path.resolve())
        for child in sorted(path.iterdir()):
            if not child.name.startswith(_SYSTEM_NAMES):
                yield from _files_below(child, visited)


def _is_report_figure(file: Path) -> bool:
    report = file.parent.parent / "report.html"
    if file.parent.name != "figures" or not report.is_file():
        return False
    with report.open("rb") as page:
        return _REPORT_MARK in page.read(_REPORT_HEAD_BYTES)
