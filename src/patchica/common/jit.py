"""How loops are compiled and cached."""

import hashlib
import logging
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]

# Nothing here allocates, so arrays need no reference counts, which would cost more than the small
# functions that they are passed to.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": True,
    "no_rewrites": True,
}


# An unsigned index spares the test for a negative one.
unsigned: Any = np.uint64


def kernel(function: Function) -> Function:
    """For loops that Python calls. They release the GIL, and their machine code is cached."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if folder := _cache_folder(_file_of(function)):
        users_choice, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            compiled._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = users_choice
    return compiled


def inner(function: Function) -> Function:
    """For functions that only kernels call."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """For those that run for each coefficient, where a call would cost more than the work."""
    return register_jitable(no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)


def _file_of(function: Callable[..., Any]) -> Path:
    return Path(function.__code__.co_filename)


@cache
def _cache_folder(file: Path) -> str:
    """The first place that can be written, or "".

    Numba checks only a kernel's own file for changes, and not those of the functions and
    constants that it uses. So the folder is named after all that the file imports.
    """
    sources = b"".join(path.read_bytes() for path in sorted(_imported(file)))
    name = f"{file.stem}-{hashlib.sha256(sources).hexdigest()[:12]}"
    for place in _places(file.parent):
        with suppress(OSError):
            (place / name).mkdir(parents=True, exist_ok=True)
            with TemporaryFile(dir=place / name):
                return str(place / name)
    return ""


@cache
def _imported(file: Path) -> frozenset[Path]:
    """The file, and those of the package that it imports, directly or not."""
    files, source = {file}, file.read_text("utf-8")
    for module in re.findall(r"^from patchica\.(\S+) import", source, re.MULTILINE):
        path = _PACKAGE.joinpath(*module.split("."))
        files |= set(path.glob("*.py")) if path.is_dir() else _imported(path.with_suffix(".py"))
    return frozenset(files)


def _places(home: Path) -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield home / "__pycache__"
    yield user_cache_path("patchica")
    # The cache holds code, so in a shared folder it must be ours, and closed to all others.
    with suppress(OSError, AttributeError):  # Windows has no `getuid`.
        private = Path(gettempdir(), f"patchica-cache-{os.getuid()}")
        private.mkdir(0o700, exist_ok=True)
        status = private.lstat()
        if status.st_uid == os.getuid() and stat.filemode(status.st_mode) == "drwx------":
            yield private


class _QuickCache(FunctionCache):
    """Numba's own first imports all that it needs to compile: a third of a short command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return self._load_overload(signature, context)
        except Exception:  # A file that a crash left empty or cut short can raise nearly anything.
            with suppress(OSError):
                self.flush()
            return None


class _CompileNotice(event.Listener):
    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("patchica.codec."):  # The others take about a second.
            _say_compiling(bool(_cache_folder(_file_of(function))))

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _say_compiling(kept: bool) -> None:
    later = "Later runs start at once." if kept else "Set NUMBA_CACHE_DIR to keep it."
    logging.getLogger("patchica").warning("Compiling the codec, for up to half a minute. %s", later)


event.register("numba:compile", _CompileNotice())
