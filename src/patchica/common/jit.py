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
from numba import types
from numba.core import event
from numba.extending import intrinsic, overload, register_jitable

from patchica.common import jit_cache

Function = TypeVar("Function", bound=Callable[..., Any])
Arrays = TypeVar("Arrays")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": True, "no_cfunc_wrapper": True}
_INLINED = _OPTIONS | {"forceinline": True}
_settings_lock = threading.Lock()

# An unsigned index spares the test for a negative one.
unsigned: Any = np.uint64


def kernel(function: Function) -> Function:
    """For loops that Python calls. They release the GIL, and their machine code is cached."""
    folder = jit_cache.folder_for(_file_of(function))
    with _caching_in(folder):
        compiled = numba.njit(nogil=True, cache=folder is not None, **_OPTIONS)(function)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return compiled(*arguments, **keywords)
        except (EOFError, pickle.UnpicklingError):  # A crash left a cache file empty or cut short.
            jit_cache.clear(folder)
            return compiled(*arguments, **keywords)

    # So that other kernels can call it too.
    overload(call, jit_options=_OPTIONS, strict=False)(lambda *_, **__: function)
    return cast(Function, call)


def inner(function: Function) -> Function:
    """For functions that only kernels call."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """For those whose call would cost more than their work. All that they call is inlined too."""
    return register_jitable(**_INLINED)(function)


def borrowed(arrays: Arrays) -> Arrays:
    """A kernel's argument, with views that own no memory in place of its C-contiguous arrays.

    Numba counts the references to an array whenever it is passed on, which takes longer than a
    small function's work: the coders would run at half their speed. It counts none for such views.
    The kernel's caller keeps the memory alive, so a kernel must not return one.
    """
    return arrays


@overload(borrowed, jit_options=_INLINED, strict=False)  # type: ignore[untyped-decorator]
def _compile_borrowed(arrays: Any) -> Any:
    if isinstance(arrays, types.Array) and arrays.layout == "C":
        return lambda arrays: numba.carray(_pointer(arrays, arrays.ctypes.data), arrays.shape)
    if isinstance(arrays, types.BaseNamedTuple):
        named_tuple = arrays.instance_class
        return lambda arrays: named_tuple(*borrowed(arrays[:]))
    if isinstance(arrays, types.BaseTuple) and len(arrays) > 0:
        return lambda arrays: (borrowed(arrays[0]),) + borrowed(arrays[1:])  # noqa: RUF005
    return lambda arrays: arrays


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, array: Any, address: Any) -> Any:
    """The address, as a pointer to elements like those of the array."""
    pointer = types.CPointer(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[1], context.get_value_type(pointer))

    return pointer(array, address), generate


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
