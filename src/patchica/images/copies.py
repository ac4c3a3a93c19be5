"""Identical images count once: a copy would pass for new data, and narrow every interval."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from patchica.common.arrays import Array
from patchica.common.errors import some_names


def digest_of(pictures: Iterable[Array]) -> bytes:
    digest = hashlib.sha256()
    for picture in pictures:
        digest.update(repr((picture.shape, picture.dtype)).encode())
        digest.update(np.ascontiguousarray(picture).ravel().data)
    return digest.digest()


@dataclass
class Copies:
    """Tells new images from repeated ones by their digests, and words a note on the repeats."""

    _first_names: dict[bytes, str] = field(default_factory=dict)
    _repeats: list[str] = field(default_factory=list)

    def is_new(self, name: str, digest: bytes) -> bool:
        if digest in self._first_names:
            self._repeats.append(f"{name} repeats {self._first_names[digest]}")
            return False
        self._first_names[digest] = name
        return True

    @property
    def notes(self) -> list[str]:
        if not self._repeats:
            return []
        return [f"Identical images count once: {some_names(self._repeats)}."]
