"""What a result records of how it came about."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Generic, Self, TypeVar

import patchica
from patchica.common.options import Options, with_flags
from patchica.images.cutting import ImageUse

Settings = TypeVar("Settings", bound=Options)

_READERS = ("astropy", "h5py", "imagecodecs", "openimageio", "pillow", "tifffile")

_installed_version = cache(version)  # Each lookup reads the disk, and `diff` learns many bases.


@dataclass(frozen=True)
class Provenance(Generic[Settings]):
    """The last keys of `results.json` and of a basis's metadata."""

    notes: list[str]
    settings: Settings
    versions: dict[str, str]
    inputs: list[ImageUse]

    @classmethod
    def of(cls, notes: Iterable[str], settings: Settings, inputs: list[ImageUse]) -> Self:
        return cls(recorded(notes), settings, versions("scipy", *_READERS), inputs)


def recorded(notes: Iterable[str]) -> list[str]:
    """Files spell options as the command line does, whichever interface wrote them."""
    return [with_flags(note) for note in notes]


def versions(*names: str) -> dict[str, str]:
    libraries = {name: _installed_version(name) for name in ("numpy", *names)}
    return {"patchica": patchica.__version__, "python": platform.python_version()} | libraries
