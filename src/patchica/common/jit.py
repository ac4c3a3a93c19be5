"""How loops are compiled, with Numba. `jit_cache` says where their machine code is kept."""

import functools
import logging
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.codegen import get_host_cpu_features
from numba.extending import overload, register_jitable

from patchica.common import jit_cache
from patchica.common.jit_pipelines import InnerCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": True, "no_cfunc_wrapper": True}
_INNER_OPTIONS = _OPTIONS | {"pipeline_class": InnerCompiler}
_settings_lock = threading.Lock()

# An unsigned index spares the test for a negative one.
unsigned: Any = np.uint64


def kernel(function: Function) -> Function:
    """For loops that Python calls. They release the GIL, and their machine code is cached."""
    folder = jit_cache.folder_for(_file_of(function))
    with _caching_in(folder):
        compiled = numba.njit(
            function,
            nogil=True,
            cache=folder is not None,
            pipeline_class=KernelCompiler,
            **_OPTIONS,
        )

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return compiled(*arguments, **keywords)
        except (EOFError, pickle.UnpicklingError):  # A crash left a cache file empty or cut short.
            jit_cache.clear(folder)
            return compiled(*arguments, **keywords)

    # So that other kernels can call it too.
    overload(call, jit_options=_INNER_OPTIONS, strict=False)(lambda *_, **__: function)
    return cast(Function, call)


def inner(function: Function) -> Function:
    """For functions that only kernels call."""
    return register_jitable(**_INNER_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """For those whose call would cost more than their work.

    All that they call is inlined too, and compiled a second time for that, so keep them small.
    """
    return register_jitable(forceinline=True, **_INNER_OPTIONS)(function)


def cpu_has(feature: str) -> bool:
    """Whether loops are compiled with this set of instructions, by LLVM's name for it."""
    return f"+{feature}" in (numba.config.CPU_FEATURES or get_host_cpu_features()).split(",")


def _file_of(function: Callable[..., Any]) -> Path:
    return Path(function.__code__.co_filename)


@contextmanager
def _caching_in(folder: Path | None) -> Iterator[None]:
    """Numba reads these settings as it decorates a function. Other functions keep the user's."""
    config = numba.config
    with _settings_lock:
        users_folder, users_locators = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
        config.CACHE_DIR = str(folder or "")
        config.CACHE_LOCATOR_CLASSES = ""  # The default ones, which heed CACHE_DIR.
        try:
            yield
        finally:
            config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = users_folder, users_locators


class _CompileNotice(event.Listener):
    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("patchica.codec."):  # The others take about a second.
            _say_compiling()

    def on_end(self, ended: Any) -> None:
        pass


@functools.cache
def _say_compiling() -> None:
    """Once in a process."""
    if jit_cache.location():
        later = "Later runs start at once."
    else:
        later = "Set NUMBA_CACHE_DIR to a folder of your own to keep it."
    logging.getLogger("patchica").warning("Compiling the codec, for up to half a minute. %s", later)


event.register("numba:compile", _CompileNotice())
