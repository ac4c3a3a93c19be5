"""A codec model: integer tables, their hash, their file, and the checks that make them safe."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from patchica.codec.format.transform.layout import Tables
from patchica.codec.format.transform.tables import check_arrays, padded_tables
from patchica.common.arrays import Array
from patchica.common.errors import InputError
from patchica.common.output import check_file, staged

FORMAT, FORMAT_VERSION = "patchica-model", 1
ID_BYTES = 6
MAX_BYTES = 32_000_000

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
        meta = json.dumps(
            {"format": FORMAT, "format_version": FORMAT_VERSION, "id": self.id} | self.meta
        )
        file = io.BytesIO()
        arrays: Mapping[str, Any] = self.arrays
        np.savez_compressed(file, meta=meta, **arrays)
        return file.getvalue()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write an `.npz` file at exactly this path. An existing one is replaced with `force`."""
        check_file(Path(path), force)
        with staged(Path(path), force) as draft:
            draft.write_bytes(self.to_bytes())


ModelChoice = Model | str | os.PathLike[str] | None


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `train` wrote."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Name a model that `patchica train` wrote.")
    with Path(path).open("rb") as file:
        return read_model(file, str(path))


def read_model(file: IO[bytes], name: str) -> Model:
    try:
        if sum(member.file_size for member in ZipFile(file).infolist()) > MAX_BYTES:
            raise InputError(f"its tables take more than {MAX_BYTES // 10**6} MB")
        archive = NpzFile(file, allow_pickle=False)
        meta = json.loads(archive["meta"].item())
        if meta.pop("format") != FORMAT:
            raise InputError("it is another kind of file")
        version = meta.pop("format_version")
        if version <= FORMAT_VERSION:
            identity = meta.pop("id")
            model = Model({key: archive[key] for key in archive if key != "meta"}, meta)
            if model.id != identity:
                raise InputError("its tables don't match their hash")
            return model
    except Exception as error:  # A damaged archive can raise nearly anything.
        cause = f": {error}" if isinstance(error, InputError) else ""
        raise InputError(
            f"{name} is not a patchica codec model, or it is damaged{cause}."
        ) from error
    raise InputError(
        f"{name} has model format {version}, and this patchica reads up to {FORMAT_VERSION}. "
        "Upgrade patchica."
    )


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
