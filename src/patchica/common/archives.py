"""patchica's own `.npz` files: arrays, and metadata that names the format and its version."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar
from zipfile import BadZipFile, ZipFile

from numpy.lib.npyio import NpzFile

from patchica.common.arrays import Array
from patchica.common.errors import InputError

Loaded = TypeVar("Loaded")

_HEAD_BYTES = 1024  # ample for the header of an array, and the start of its text


@dataclass(frozen=True)
class ArchiveFormat:
    """The array `meta` is a JSON string, which starts with `format` and `format_version`."""

    name: str  # as in the file
    noun: str  # as in messages
    version: int  # the newest
    max_bytes: int  # of the arrays once they are inflated

    def stamped(self, meta: Mapping[str, Any], version: int | None = None) -> str:
        """The array `meta`, by default of the newest version."""
        return json.dumps({"format": self.name, "format_version": version or self.version, **meta})

    def is_named_in(self, path: Path) -> bool:
        """Whether the file's metadata starts with this format's name."""
        start = self.stamped({}).partition(",")[0]
        try:
            with ZipFile(path) as archive, archive.open("meta.npy") as member:
                return start.encode("utf-32-le") in member.read(_HEAD_BYTES)
        except (BadZipFile, KeyError):
            return False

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
        raise self.too_new(version, name)

    def too_new(self, version: int, name: str) -> InputError:
        return InputError(
            f"{name} has {self.noun} format {version}, and this patchica reads up to "
            f"{self.version}. Upgrade patchica."
        )
