"""The full arrays of numbers in a MATLAB file of any version.

The libraries are imported on use, as few runs need them.
"""

import math
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from patchica.common.arrays import Array

# The numbers below are those of MathWorks's "MAT-File Format", for version 5.
# The numeric classes, in the order of their codes: mxDOUBLE_CLASS is 6.
_NUMBERS = (
    *("double", "single", "int8", "uint8", "int16", "uint16"),
    *("int32", "uint32", "int64", "uint64"),
)
_KINDS = dict(enumerate(("cell", "struct", "object", "char", "sparse", *_NUMBERS, "function"), 1))
_MX_OPAQUE_CLASS = 17  # a string, table, datetime or other object, whose header has no shape
_CLASS_MASK, _LOGICAL_FLAG = 0xFF, 0x200  # in the array flags
_MI_COMPRESSED = 15
_FILE_HEADER_BYTES = 128
_LITTLE_ENDIAN_MARK = b"IM"
_TAG_BYTES, _SMALL_TAG_BYTES = 8, 4  # A tag gives a data element's type and length.
_ALIGNMENT = 8

_VARIABLE_HEADER_BYTES = 1024  # ample for the flags, the shape and a name
_VERSION_4 = 0  # as SciPy numbers it


class Variable(NamedTuple):
    kind: str  # MATLAB's class
    shape: tuple[int, ...]

    @property
    def is_array(self) -> bool:
        return self.kind in (*_NUMBERS, "logical")


def variables(path: Path) -> dict[str, Variable]:
    """From the headers alone."""
    import h5py
    from scipy.io.matlab import matfile_version, whosmat

    if is_hdf5(path):
        with h5py.File(path) as file:
            return {name: _in_hdf5(item) for name, item in file.items() if name[0] != "#"}
    if matfile_version(path)[0] == _VERSION_4:
        return {name: Variable(kind, shape) for name, shape, kind in whosmat(path)}
    with path.open("rb") as handle:
        return {name: variable for name, variable in _in_version_5(handle) if name}


def is_stored_in_pages(path: Path, name: str, axis: int) -> bool:
    """Whether one index along this axis can be read without decoding the others."""
    import h5py

    if not is_hdf5(path):
        return False
    with h5py.File(path) as file:
        shape, chunks = file[name].shape[::-1], file[name].chunks
    if chunks:
        return chunks[::-1][axis] == 1
    return math.prod(shape[axis + 1 :]) == 1


def is_hdf5(path: Path) -> bool:
    """Version 7.3 is HDF5, with the axes in reverse. No other version can be read in parts."""
    import h5py

    return h5py.is_hdf5(path)


def read_variable(path: Path, name: str, part: tuple[Any, ...] = ()) -> Array:
    """`part` is an index for every axis, or else empty."""
    import h5py
    from scipy.io import loadmat

    variable = variables(path)[name]
    if is_hdf5(path):
        with h5py.File(path) as file:
            array = file[name][part[::-1]].T
    else:
        array = loadmat(path, variable_names=[name])[name][part]
    if array.dtype.names == ("real", "imag"):
        return array["real"] + 1j * array["imag"]
    if array.dtype.kind == "c":
        return array
    # Logicals are stored as bytes, and whole doubles as integers, whose full scale differs.
    return array.astype(bool if variable.kind == "logical" else variable.kind, copy=False)


def _in_hdf5(item: Any) -> Variable:
    if not hasattr(item, "dtype"):
        return Variable("sparse" if "MATLAB_sparse" in item.attrs else "struct", ())
    own = {"float64": "double", "float32": "single", "float16": "single", "bool": "logical"}
    plain = own.get(item.dtype.name, item.dtype.name)  # for a file that MATLAB did not write
    kind = np.bytes_(item.attrs.get("MATLAB_class", plain)).decode()
    return Variable(kind, item.shape[::-1])


def _in_version_5(file: IO[bytes]) -> Iterator[tuple[str, Variable]]:
    """SciPy's own list fails at a string or table, and takes a sparse logical for a full one."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    order = "<" if file.read(_FILE_HEADER_BYTES).endswith(_LITTLE_ENDIAN_MARK) else ">"
    while tag := file.read(_TAG_BYTES):
        data_type, length = struct.unpack(order + "II", tag)
        end = file.tell() + length
        if end > size:
            raise EOFError("its end is missing")
        head = file.read(min(length, _VARIABLE_HEADER_BYTES))
        if data_type == _MI_COMPRESSED:
            head = zlib.decompressobj().decompress(head, _VARIABLE_HEADER_BYTES)[_TAG_BYTES:]
        yield _variable(_elements(head, order), order)
        file.seek(end)


def _variable(elements: Iterator[bytes], order: str) -> tuple[str, Variable]:
    (flags,) = struct.unpack_from(order + "I", next(elements))
    code = flags & _CLASS_MASK
    if code == _MX_OPAQUE_CLASS:
        return next(elements).decode("latin-1"), Variable("object", ())
    shape = tuple(np.frombuffer(next(elements), order + "i4").tolist())
    kind = "logical" if flags & _LOGICAL_FLAG and _KINDS[code] != "sparse" else _KINDS[code]
    return next(elements).decode("latin-1"), Variable(kind, shape)


def _elements(data: bytes, order: str) -> Iterator[bytes]:
    """The contents of each data element. A small one has its length in the top half of its type."""
    position = 0
    while True:
        data_type, length = struct.unpack_from(order + "II", data, position)
        if small_length := data_type >> 16:
            start = position + _SMALL_TAG_BYTES
            yield data[start : start + small_length]
            position += _ALIGNMENT
        else:
            start = position + _TAG_BYTES
            yield data[start : start + length]
            position = start + length + (-length % _ALIGNMENT)
