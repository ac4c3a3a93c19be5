"""patchica's own `.npz` files: arrays, and metadata that names the format and its version."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from zipfile import ZipFile

from numpy.lib.npyio import NpzFile

from patchica.common.arrays import Array
from patchica.common.errors import InputError

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class ArchiveFormat:
    """The array `meta` is a JSON string, which starts with `format` and `format_version`."""

    name: str  # as in the file
    noun: str  # as in messages
    version: int  # the newest, which is the one that is written
    max_bytes: int  # of the arrays once they are inflated

    def stamped(self, meta: Mapping[str, Any]) -> str:
        """The array `meta`."""
        return json.dumps({"format": self.name, "format_version": self.version, **meta})

    def read(
        self, file: IO[bytes], name: str, build: Callable[[Mapping[str, Array], Any], Loaded]
    ) -> Loaded:
        """What `build` makes of the arrays and the metadata. Its `InputError` gives the cause.

        An array is read only when `build` asks for it.
        """
        try:
            if sum(member.file_size for member in ZipFile(file).infolist()) > self.max_bytes:
                raise InputError(f"its arrays take more than {self.max_bytes // 10**6:,} MB")
            archive = NpzFile(file, allow_pickle=False)
            meta = json.loads(archive["meta"].item())
            if meta.pop("format") != self.name:
                raise InputError("it is another kind of file")
            version = meta.pop("format_version")
            if version <= self.version:
                return build(archive, meta)
        except Exception as error:  # A damaged archive can raise nearly anything.
            cause = f": {error}" if isinstance(error, InputError) else ""
            raise InputError(
                f"{name} is not a patchica {self.noun}, or it is damaged{cause}."
            ) from error
        raise InputError(
            f"{name} has {self.noun} format {version}, and this patchica reads up to "
            f"{self.version}. Upgrade patchica."
        )
