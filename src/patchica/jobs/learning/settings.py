"""The options of `learn`."""

from dataclasses import dataclass
from typing import Annotated

from patchica.common.options import About
from patchica.common.settings import Separation


@dataclass(frozen=True, kw_only=True)
class LearningSettings(Separation):
    """Inki's learning, on patches without their mean."""

    normalize: Annotated[bool, About("Give all patches one norm, and not only whiten them.")] = True

    @property
    def full_rank(self) -> int:
        return super().full_rank - 1
