"""The options of `learn`."""

from dataclasses import dataclass
from typing import Annotated

from patchica.common.errors import InputError
from patchica.common.layouts import Shape
from patchica.common.options import About
from patchica.common.settings import Scrambling, Separation, Stacking


@dataclass(frozen=True, kw_only=True)
class BasisSettings(Scrambling, Separation):
    """Inki's learning, on patches without their mean."""

    normalize: Annotated[bool, About("Give all patches one norm, and not only whiten them.")] = True

    def rank_of(self, shape: Shape) -> int:
        return super().rank_of(shape) - 1


@dataclass(frozen=True, kw_only=True)
class LearningSettings(Stacking, BasisSettings):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.color and self.channels:
            raise InputError("Give only one of `color` and `channels`, which keeps RGB too.")
