"""The options of `rank`."""

from dataclasses import dataclass
from typing import Annotated, get_args

from patchica.common.errors import require_choice
from patchica.common.options import About
from patchica.common.settings import Order, Separation


@dataclass(frozen=True, kw_only=True)
class RankingSettings(Separation):
    """Arlt and Brause's, on patches as they are."""

    patch_size: int = 8
    order: Annotated[
        Order,
        About(
            "The score that ranks the basis: energy is a feature's squared norm, virtual-variance "
            "is 1 over its filter's, entropy is its response's, and probability is how often an "
            "event occurs."
        ),
    ] = "energy"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("`order`", self.order, get_args(Order))
