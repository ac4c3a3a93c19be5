"""A codec model: integer tables, their hash, their file, and the checks that make them safe."""

import hashlib
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import IO, Any

import numpy as np

from patchica.codec.format.transform.layout import Tables
from patchica.codec.format.transform.tables import check_arrays, padded_tables
from patchica.codec.settings import ModelChoice
from patchica.common.archives import ArchiveFormat
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.output import save_file

ID_BYTES = 6
MAX_BYTES = 32_000_000
_FORMAT = ArchiveFormat("patchica-model", "codec model", version=1, max_bytes=MAX_BYTES)

# Every released default model ships for ever. The last one is today's.
SHIPPED = ("default-1.npz",)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` learns. `arrays` are the tables of docs/pica.md; `meta` is for people alone."""

    arrays: Mapping[str, Array]
    meta: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_arrays(self.arrays)

    def __repr__(self) -> str:
        return f"<Codec model {self.id}>"

    @cached_property
    def id(self) -> str:
        """The hash by which a file names its model."""
        digest = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {' '.join(map(str, array.shape))}\n".encode())
            digest.update(array.astype("<i2").tobytes())
        return digest.hexdigest()[: 2 * ID_BYTES]

    @cached_property
    def tables(self) -> Tables:
        return padded_tables(self.arrays)

    def to_bytes(self) -> bytes:
        meta = _FORMAT.stamped({"id": self.id} | self.meta)
        file = io.BytesIO()
        arrays: Mapping[str, Any] = self.arrays
        np.savez_compressed(file, meta=meta, **arrays)
        return file.getvalue()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write an `.npz` file at exactly this path. An existing one is replaced with `force`."""
        save_file(Path(path), self.to_bytes(), force)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `train` wrote."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Name a model that `patchica.train` wrote.")
    with Path(path).open("rb") as file:
        return read_model(file, str(path))


def read_model(file: IO[bytes], name: str) -> Model:
    return _FORMAT.read(file, name, _checked_model)


def _checked_model(arrays: dict[str, Array], meta: dict[str, Any]) -> Model:
    identity = meta.pop("id")
    model = Model(arrays, meta)
    if model.id != identity:
        raise InputError("its tables don't match their hash")
    return model


@cache
def shipped_model(name: str = SHIPPED[-1]) -> Model:
    with (resources.files("patchica.codec.format") / "models" / name).open("rb") as file:
        return read_model(file, name)


def find_shipped(identity: str) -> Model | None:
    return next((m for m in map(shipped_model, reversed(SHIPPED)) if m.id == identity), None)


def chosen_model(choice: ModelChoice) -> Model:
    if choice is None:
        return shipped_model()
    return choice if isinstance(choice, Model) else load_model(choice)
