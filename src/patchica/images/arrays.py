"""The named arrays in NumPy, MATLAB and safetensors files. Nothing is ever unpickled."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from patchica.common.arrays import Array
from patchica.common.errors import DamagedFileError, InputError, require_file, some_names
from patchica.images import matlab

# No data is recorded behind these limits.
MAX_VALUES = 100_000_000  # in an array that is read whole: 800 MB in float64
MIN_IMAGE_SIDE = 5  # A shorter axis counts channels or images.
_MOST_LISTED = 8  # names in one message

ArrayShapes = dict[str, tuple[int, ...]]


class _ArrayFormat(NamedTuple):
    shapes: Callable[[Path], ArrayShapes]
    read: Callable[[Path, str], Array]


def array_shapes(path: Path, suffix: str | None = None) -> ArrayShapes:
    """The shape of each array of numbers, from the headers alone."""
    require_file(path)
    suffix = suffix or path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{path} is not a {', '.join(_FORMATS)} file. Save it as one of these.")
    with _named_errors(path):
        return _FORMATS[suffix].shapes(path)


def image_like_arrays(shapes: ArrayShapes) -> list[str]:
    """The names of the arrays with two axes that are long enough to be an image's sides."""
    return [
        name
        for name, shape in shapes.items()
        if sum(length >= MIN_IMAGE_SIDE for length in shape) >= 2
    ]


def read_array(path: Path, name: str) -> Array:
    shape = array_shapes(path)[name]
    if math.prod(shape) > MAX_VALUES:
        raise InputError(
            f"{path} has an array of shape {shape}, and the limit is {MAX_VALUES // 10**6} million "
            "numbers. Split it into several files."
        )
    with _named_errors(path):
        array = _FORMATS[path.suffix.lower()].read(path, name).reshape(shape)
    return _real(array, path)


def map_array(path: Path) -> Array:
    """A .npy file's array, of any size, as a memory map."""
    with _named_errors(path):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    return _real(array, path)


def read_matlab_part(path: Path, name: str, part: tuple[Any, ...]) -> Array:
    """The part of an array that an index selects, from a version 7.3 file of any size."""
    with _named_errors(path):
        array = matlab.read_variable(path, name, part)
    return _real(array, path)


def variable_kinds(path: Path) -> dict[str, str]:
    """The class of each variable of a .mat file, whatever it holds."""
    with _named_errors(path):
        return {name: each.kind for name, each in matlab.variables(path).items()}


def choose_array(path: Path, shapes: ArrayShapes, key: str | None, likely: list[str]) -> str:
    """The array that the user named, or else the only likely one, or the only matrix."""
    names = likely or [name for name, shape in shapes.items() if len(shape) > 1]
    is_found = bool(likely) if key is None else key in shapes
    if not is_found:
        _refuse_other_variables(path, shapes, key)
    if not shapes or (key is None and not names):
        raise InputError(f"{path} holds no plain array of numbers with two or more axes.")
    if key is None and len(names) > 1:
        raise InputError(f"{path} holds several arrays. Choose with `key`: {_list(names, shapes)}.")
    if key is not None and key not in shapes:
        raise InputError(f"{path} has no array {key}. `key` may be {_list(list(shapes), shapes)}.")
    return key or names[0]


def _refuse_other_variables(path: Path, shapes: ArrayShapes, key: str | None) -> None:
    """Where what was wanted is a MATLAB cell, struct or sparse matrix, say so."""
    kinds = variable_kinds(path) if path.suffix.lower() == ".mat" else {}
    others = [f"{name} ({kind})" for name, kind in kinds.items() if name not in shapes]
    if key in kinds or (key is None and others and _has_only_vectors(shapes)):
        raise InputError(
            f"{path} holds no plain array of numbers in {some_names(others, _MOST_LISTED)}. Save "
            "it as a full numeric array, such as with full(x) or cat(3, x{:})."
        )


def _has_only_vectors(shapes: ArrayShapes) -> bool:
    """MATLAB gives vectors and scalars two axes, too."""
    return all(min(shape) <= 1 for shape in shapes.values())


def _list(names: list[str], shapes: ArrayShapes) -> str:
    return some_names([f"{name} {shapes[name]}" for name in names], _MOST_LISTED)


def _real(array: Array, path: Path) -> Array:
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {array.dtype}, and not real numbers. Save the real part or the "
            "magnitude."
        )
    return array


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged archive can raise nearly anything.
        raise DamagedFileError(
            f"Cannot read {path}: it is damaged, or not what its suffix says. Restore it from a "
            "copy."
        ) from error


def _npy_header(file: IO[bytes], name: str) -> ArrayShapes:
    major_version, _ = npy.read_magic(file)
    read = npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return {name: shape} if dtype.kind in "biufc" else {}


def _npy_shapes(path: Path) -> ArrayShapes:
    with path.open("rb") as file:
        return _npy_header(file, path.stem)


def _npz_shapes(path: Path) -> ArrayShapes:
    shapes: ArrayShapes = {}
    with ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                shapes |= _npy_header(file, member.removesuffix(".npy"))
    return shapes


def _npz_read(path: Path, name: str) -> Array:
    with np.load(path, allow_pickle=False) as arrays:
        return arrays[name]


def _mat_shapes(path: Path) -> ArrayShapes:
    return {name: each.shape for name, each in matlab.variables(path).items() if each.is_array}


def _safetensors_shapes(path: Path) -> ArrayShapes:
    from safetensors import safe_open  # On use, as few runs need it.

    with safe_open(path, "numpy") as file:
        names = file.keys()
        return {name: tuple(file.get_slice(name).get_shape()) for name in names}


def _safetensors_read(path: Path, name: str) -> Array:
    import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 of recent networks.
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        tensor = file.get_tensor(name)
    return tensor.astype(np.float32) if tensor.dtype.kind == "V" else tensor


_FORMATS = {
    ".npy": _ArrayFormat(_npy_shapes, lambda path, _: np.load(path, allow_pickle=False)),
    ".npz": _ArrayFormat(_npz_shapes, _npz_read),
    ".mat": _ArrayFormat(_mat_shapes, matlab.read_variable),
    ".safetensors": _ArrayFormat(_safetensors_shapes, _safetensors_read),
}
