"""From files, folders and glob patterns to a list of image files."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from patchica.common.errors import InputError
from patchica.images.reading import RAW_SUFFIXES, VAN_HATEREN_SUFFIXES

IMAGE_SUFFIXES = VAN_HATEREN_SUFFIXES | {
    *(".bmp", ".exr", ".gif", ".hdr", ".png", ".tga", ".tif", ".tiff", ".webp"),
    *(".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".jxl"),
    *(".pbm", ".pfm", ".pgm", ".pnm", ".ppm"),
}


def find_images(where: str | os.PathLike[str]) -> list[Path]:
    """The image files that one file name, folder or glob pattern stands for, in sorted order.

    A file that is named outright is taken whatever its suffix. Folders and patterns give files
    with an image suffix, less hidden ones and the figures of patchica's own reports.
    """
    path = Path(where).expanduser()
    if not os.fspath(where):
        raise InputError("An image path is empty. Name a file, a folder or a glob pattern.")
    if path.is_file():
        return [path]
    if path.is_dir():
        matches = [path]
    else:
        pattern = glob.iglob(str(path), recursive=True)  # noqa: PTH207  Path.glob needs a root.
        matches = sorted(map(Path, pattern))
    if not matches:
        raise InputError(f"No images found: nothing exists at {where}. Check the path.")

    visited: set[Path] = set()
    files = [file for match in matches for file in _files_below(match, visited)]
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if images:
        return images
    if any(file.suffix.lower() in RAW_SUFFIXES for file in files):
        raise InputError(f"{where} holds only camera RAW files. Develop them to 16-bit TIFF first.")
    raise InputError(
        f"No images found in {where}. Looked for {' '.join(sorted(IMAGE_SUFFIXES))}; "
        "name any other image file outright."
    )


def _files_below(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if not _is_report_figure(path):
            yield path
    elif path.resolve() not in visited:  # Links may form a loop.
        visited.add(path.resolve())
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _files_below(child, visited)


def _is_report_figure(file: Path) -> bool:
    return file.parent.name == "figures" and all(
        (file.parent.parent / name).is_file() for name in ("report.html", "results.json")
    )
