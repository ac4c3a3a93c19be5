"""The settings of the jobs, with their defaults and limits. Field names are the options' names."""

from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from patchica.common.errors import InputError, require_choice, require_whole

Downscale = int | Literal["auto"]
Solver = Literal["lbfgs", "fastica"]
ContrastName = Literal["logcosh", "exp", "cube"]

MAX_PATCH_SIZE = 64
THRESHOLD = 3.0


@dataclass(frozen=True)
class Sampling:
    """Which patches to cut."""

    patch_size: int = 12
    patches: int = 200_000
    seed: int = 0
    downscale: Downscale = "auto"
    log: bool = False
    stretch: bool = False

    def __post_init__(self) -> None:
        require_whole("--patch-size", self.patch_size, 1)
        require_whole("--patches", self.patches, 1)
        require_whole("--seed", self.seed, 0)
        if self.downscale != "auto":
            require_whole('--downscale, unless "auto",', self.downscale, 1)


@dataclass(frozen=True)
class Learning(Sampling):
    """Which patches to cut, and how to learn a basis from them."""

    components: int | None = None
    normalize: bool = True
    solver: Solver = "lbfgs"
    fun: ContrastName = "logcosh"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("--solver", self.solver, get_args(Solver))
        require_choice("--fun", self.fun, get_args(ContrastName))
        size = self.patch_size
        if not 2 <= size <= MAX_PATCH_SIZE:
            raise InputError(f"--patch-size must be from 2 to {MAX_PATCH_SIZE}, not {size}.")
        if self.components is not None:
            require_whole("--components", self.components, 1)
            if self.components >= size**2:
                raise InputError(
                    f"--components {self.components} is too many: without their mean, "
                    f"{size}×{size} patches have {size**2 - 1} dimensions."
                )

    @property
    def dimension(self) -> int:
        """How many components there will be, unless the patches have a lower rank."""
        return self.components or self.patch_size**2 - 1


class LearningOptions(TypedDict, total=False):
    """The fields of `Learning`, as keyword arguments."""

    patch_size: int
    patches: int
    seed: int
    downscale: Downscale
    log: bool
    stretch: bool
    components: int | None
    normalize: bool
    solver: Solver
    fun: ContrastName
