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
    """Remembers the images that it was shown."""

    _firsts: dict[bytes, str] = field(default_factory=dict)
    _pairs: list[str] = field(default_factory=list)

    def is_new(self, name: str, digest: bytes) -> bool:
        if digest in self._firsts:
            self._pairs.append(f"{name} repeats {self._firsts[digest]}")
            return False
        self._firsts[digest] = name
        return True

    @property
    def notes(self) -> list[str]:
        return [f"Identical images count once: {some_names(self._pairs)}."] if self._pairs else []
