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

ID_BYTES = 6  # of the hash in a lossy picture's header
MAX_BYTES = 32_000_000  # once inflated: what a forged file can make a reader hold
_FORMAT = ArchiveFormat("patchica-model", "codec model", version=1, max_bytes=MAX_BYTES)

# Every released default model ships for ever. The last one is today's.
SHIPPED = ("default-1.npz",)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model of the lossy codec: its bases, predictors, probabilities and filter networks.

    `train` and `load_model` return one, and `compress` and `decompress` take it as `model`.

    Attributes
    ----------
    arrays : mapping of str to ndarray
        The integer tables that the format specifies, in docs/pica.md.
    meta : dict
        How the model was trained. It has no effect on coding.
    id : str
        The hash of the tables, by which a ``.pica`` file names its model.

    Examples
    --------
    >>> from importlib import resources
    >>> import patchica
    >>> path = resources.files("patchica") / "codec/format/models/default-1.npz"
    >>> patchica.load_model(path).arrays["dct_1"].shape
    (8, 8)
    """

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
        """The arrays as the compiled loops take them."""
        return padded_tables(self.arrays)

    def to_bytes(self) -> bytes:
        """Give the bytes that `save` would write.

        Returns
        -------
        bytes
            An ``.npz`` file.
        """
        meta = _FORMAT.stamped({"id": self.id} | self.meta)
        file = io.BytesIO()
        arrays: Mapping[str, Any] = self.arrays
        np.savez_compressed(file, meta=meta, **arrays)
        return file.getvalue()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model as an ``.npz`` file, which `load_model` opens.

        Parameters
        ----------
        path : str or path
            The file's name. No suffix is added.
        force : bool, default=False
            Replace the file if it exists.
        """
        save_file(Path(path), self.to_bytes(), force)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model of the lossy codec.

    Parameters
    ----------
    path : str or path
        An ``.npz`` file from `Model.save` or from the command ``patchica train``.

    Returns
    -------
    Model
        The model, whose tables have been checked against their hash.

    Raises
    ------
    InputError
        If the file is missing, damaged or of another kind.

    Examples
    --------
    >>> from importlib import resources
    >>> import patchica
    >>> path = resources.files("patchica") / "codec/format/models/default-1.npz"
    >>> patchica.load_model(path)
    <Codec model 9baabfee7d99>
    """
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Name a model that `patchica.train` wrote.")
    with Path(path).open("rb") as file:
        return read_model(file, str(path))


def read_model(file: IO[bytes], name: str) -> Model:
    return _FORMAT.read(file, name, _checked_model)


def _checked_model(arrays: Mapping[str, Array], meta: dict[str, Any]) -> Model:
    identity = meta.pop("id")
    model = Model({key: arrays[key] for key in arrays if key != "meta"}, meta)
    if model.id != identity:
        raise InputError("its tables don't match their hash")
    return model


@cache
def shipped_model(name: str = SHIPPED[-1]) -> Model:
    with (resources.files("patchica.codec.format") / "models" / name).open("rb") as file:
        return read_model(file, name)


def find_shipped(identity: str) -> Model | None:
    for name in reversed(SHIPPED):
        if shipped_model(name).id == identity:
            return shipped_model(name)
    return None


def chosen_model(choice: ModelChoice) -> Model:
    if choice is None:
        return shipped_model()
    return choice if isinstance(choice, Model) else load_model(choice)
