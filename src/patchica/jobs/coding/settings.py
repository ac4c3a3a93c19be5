"""The options of `train`, and of compressing files."""

from dataclasses import dataclass
from typing import Annotated

from patchica.codec.settings import Compression
from patchica.common.errors import InputError, require_number
from patchica.common.options import About, Options
from patchica.common.settings import Seeding

SUFFIX = ".pica"

_LEAST_AMOUNT, _MOST_AMOUNT = 0.01, 10


@dataclass(frozen=True, kw_only=True)
class FileCompression(Compression):
    strip: Annotated[bool, About("Leave out EXIF, GPS, text, and OME, GeoTIFF and FITS tags.")] = (
        False
    )


@dataclass(frozen=True, kw_only=True)
class _Extent(Options):
    """How much is trained."""

    from_scratch: Annotated[
        bool, About("Start from nothing, which takes many images, and not from the default model.")
    ] = False
    amount: Annotated[float, About("Multiplies the examples, and so the time.")] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("`amount`", self.amount)
        if not _LEAST_AMOUNT <= self.amount <= _MOST_AMOUNT:
            raise InputError(
                f"`amount` must be from {_LEAST_AMOUNT} to {_MOST_AMOUNT}, not {self.amount}."
            )


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Seeding, _Extent):
    """What a model records of its training."""
