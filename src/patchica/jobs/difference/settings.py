"""The options of `diff`."""

from dataclasses import dataclass
from typing import Annotated

from patchica.common.errors import require_whole
from patchica.common.options import About
from patchica.jobs.analysis.settings import InkiSettings

_MIN_RESAMPLES = 4


@dataclass(frozen=True, kw_only=True)
class DiffSettings(InkiSettings):
    """Both collections get the same."""

    patches: Annotated[int, About("How many patches to cut, half from each collection.")] = (
        InkiSettings.patches
    )
    resamples: Annotated[
        int, About("How many random subsets of each collection's images give the intervals.")
    ] = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`resamples`", self.resamples, _MIN_RESAMPLES)

    @property
    def patches_each(self) -> int:
        return self.patches // 2
