"""Where the kernels' machine code is kept: in `NUMBA_CACHE_DIR`, or else the user's cache folder.

Numba checks only a kernel's own file for changes, and not those of the functions and constants
that it uses. So each file with kernels gets a folder that is named after all that it imports.
"""

import hashlib
import os
import re
import shutil
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

import numba
from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from patchica\.(?P<module>\S+) import (?P<names>\([^)]*\)|.*)", re.M)

# Both by judgement. An install has under ten folders, so this leaves room for several.
_KEPT_FOLDERS = 64
_HASH_DIGITS = 16


@cache
def location() -> Path | None:
    """None if it can't be written, or if other users could put code into it."""
    user = "" if sys.platform == "win32" else f"-{os.getuid()}"  # Users may share NUMBA_CACHE_DIR.
    try:
        parent = Path(numba.config.CACHE_DIR or user_cache_path()).expanduser().absolute()
        folder = parent / f"patchica-compiled{user}"
        folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
        return folder if _is_private(folder) else None
    except (OSError, RuntimeError):  # The latter is for a user without a home.
        return None


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":  # Its cache folder is private, and its modes say nothing.
        return True
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)


@cache
def folder_for(file: Path) -> Path | None:
    """For the kernels of this file, as the sources now stand."""
    if (parent := location()) is None:
        return None
    digest = hashlib.sha256(ascii([file, sys.version, numba.__version__]).encode())
    for source in sorted(imported_files(file)):
        digest.update(source.read_bytes())
    folder = parent / f"{file.stem}-{digest.hexdigest()[:_HASH_DIGITS]}"
    with suppress(FileNotFoundError):  # Numba makes it on first use.
        os.utime(folder)
    _remove_least_recently_used(parent)
    return folder


def _remove_least_recently_used(parent: Path) -> None:
    with suppress(OSError):  # Another process may be doing the same.
        newest_first = sorted(parent.iterdir(), key=os.path.getmtime, reverse=True)
        for folder in newest_first[_KEPT_FOLDERS:]:
            shutil.rmtree(folder)


def clear(folder: Path | None) -> None:
    """Remove Numba's index and code files. The folders stay, as another process may write there."""
    for file in folder.rglob("*.nb[ic]") if folder else ():
        file.unlink(missing_ok=True)


@cache
def imported_files(file: Path) -> frozenset[Path]:
    """The file, and those of the package that it imports at its top, directly or not."""
    files = {file}
    for statement in _IMPORT.finditer(file.read_text("utf-8")):
        module = _PACKAGE.joinpath(*statement["module"].split("."))
        if module.is_dir():
            candidates = [module / name for name in re.findall(r"\w+", statement["names"])]
        else:
            candidates = [module]
        for candidate in candidates:
            if (source := candidate.with_suffix(".py")).is_file():
                files |= imported_files(source)
    return frozenset(files)
