"""The options of `reproduce`."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from patchica.common.errors import require_whole
from patchica.common.options import About, about
from patchica.common.settings import Preparation, Reading, Seeding, Separation, Solver

Paper = Literal["inki", "arlt-brause"]
RunSettings = TypeVar("RunSettings", bound=Separation)

MIN_SEEDS = 3  # Two would give an interval too wide to judge by.


@dataclass(frozen=True, kw_only=True)
class PaperSettings(Preparation, Seeding, Reading):
    """What the user may choose. All else is as in the paper."""

    seeds: Annotated[int, About("How many runs, with seeds from `seed` up.")] = MIN_SEEDS
    patch_size: Annotated[
        int | None, About("The side of a patch in pixels; by default the paper's.")
    ] = None
    patches: Annotated[int | None, About("How many patches to cut; by default the paper's.")] = None
    solver: Annotated[Solver, about(Separation, "solver")] = Separation.solver

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`seeds`", self.seeds, MIN_SEEDS)

    def first_run(self, papers: RunSettings) -> RunSettings:
        """The paper's own settings, with the user's choices in their place."""
        size = papers.patch_size if self.patch_size is None else self.patch_size
        count = papers.patches if self.patches is None else self.patches
        return self.only(type(papers), patch_size=size, patches=count)
