"""The codec's options, with their meanings, defaults and limits."""

import math
import os
from dataclasses import dataclass
from typing import Annotated, Union

import patchica
from patchica.common.errors import InputError, require_number, require_whole
from patchica.common.options import About, Options
from patchica.common.settings import ARRAY_AXES

# By its public name, which loads on use: the command line reads this module for `--help`.
ModelChoice = Union["patchica.Model", str, os.PathLike[str], None]

GOOD_QUALITY = 75
MAX_ERROR = 65_535  # the range of 16 bits
MODEL_TYPES = "Model or path"


@dataclass(frozen=True, kw_only=True)
class Target(Options):
    """What a compressed file should meet: at most one of these. With none, it is exact."""

    quality: Annotated[
        float | None,
        About(
            "Lossy, from 0 to 100, relative to the range of values that the image uses; "
            f"{GOOD_QUALITY} looks clean."
        ),
    ] = None
    psnr: Annotated[
        float | None,
        About("Lossy: reach this many decibels, within 0.2, with full scale as the peak."),
    ] = None
    bpp: Annotated[
        float | None, About("Lossy: keep the whole file under this many bits a pixel, within 3%.")
    ] = None
    max_error: Annotated[int | None, About("Let no sample be off by more than this.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        lossy = {"quality": self.quality, "psnr": self.psnr, "bpp": self.bpp}
        given = {name: value for name, value in lossy.items() if value is not None}
        for name, value in given.items():
            require_number(f"`{name}`", value)
        if len(given) > 1 or (given and self.max_error is not None):
            raise InputError("Give only one of `max_error`, `quality`, `psnr` and `bpp`.")
        if self.max_error is not None:
            require_whole("`max_error`", self.max_error, 0)
            if self.max_error > MAX_ERROR:
                raise InputError(f"`max_error` must be at most {MAX_ERROR}, not {self.max_error}.")
        if self.quality is not None and not 0 <= self.quality <= 100:
            raise InputError(f"`quality` must be from 0 to 100, not {self.quality}.")
        for name in ("psnr", "bpp"):
            if name in given and not 0 < given[name] < math.inf:
                raise InputError(f"`{name}` must be a positive number, not {given[name]}.")

    @property
    def uses_model(self) -> bool:
        return (self.quality, self.psnr, self.bpp) != (None, None, None)

    @property
    def is_exact(self) -> bool:
        return not (self.uses_model or self.max_error)


@dataclass(frozen=True, kw_only=True)
class Compression(Target):
    """What `compress` takes, in Python and on the command line."""

    axes: Annotated[str | None, ARRAY_AXES] = None
    model: Annotated[
        ModelChoice,
        About(
            "For a lossy file, a model from `patchica.train`. The file then needs that model, "
            "unless it is embedded.",
            takes=MODEL_TYPES,
        ),
    ] = None
    embed_model: Annotated[bool, About("Put the model into the file.")] = False


@dataclass(frozen=True, kw_only=True)
class Decompression(Options):
    """What `decompress` takes, in Python and on the command line."""

    model: Annotated[
        ModelChoice,
        About(
            "Needed only for a lossy file that was made with a model of one's own, and lacks it.",
            takes=MODEL_TYPES,
        ),
    ] = None
