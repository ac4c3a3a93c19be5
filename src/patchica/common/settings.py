"""The settings of the jobs, with their defaults and limits. Field names are the options' names."""

import math
import re
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from patchica.common.errors import InputError, require_choice, require_whole

Downscale = int | Literal["auto"]
Solver = Literal["lbfgs", "fastica", "hebbian"]
ContrastName = Literal["logcosh", "exp", "cube"]
Order = Literal["energy", "virtual-variance", "entropy", "probability"]
Paper = Literal["inki", "arlt-brause"]

GOOD_QUALITY = 75
MAX_ERROR = 65_535
MIN_SEEDS = 3
MAX_PIXELS = 250_000_000
MAX_PAGES = 200_000
MAX_PATCH_SIZE = 64
THRESHOLD = 3.0


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How files become images."""

    key: str | None = None
    axes: str | None = None
    skip_damaged: bool = False

    def __post_init__(self) -> None:
        if self.axes is not None and "".join(sorted(self.axes)) not in ("hw", "hkw", "chw", "chkw"):
            raise InputError(
                "--axes takes a letter for each axis, such as khw, hwk or hwc (k images, h rows, "
                f"w columns, c channels), and not {self.axes!r}."
            )


@dataclass(frozen=True)
class Sampling(Reading):
    """Which patches to cut."""

    patch_size: int = 12
    patches: int = 200_000
    seed: int = 0
    downscale: Downscale = "auto"
    log: bool = False
    stretch: bool = False
    color: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("--patch-size", self.patch_size, 1)
        require_whole("--patches", self.patches, 1)
        require_whole("--seed", self.seed, 0)
        if self.downscale != "auto":
            require_whole('--downscale, unless "auto",', self.downscale, 1)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one patch."""
        return (self.patch_size, self.patch_size, 3)[: 2 + bool(self.color)]


@dataclass(frozen=True)
class Separation(Sampling):
    """Which patches to cut, and how to find their independent components."""

    components: int | None = None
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
            if self.components > self.full_rank:
                raise InputError(
                    f"--components {self.components} is too many: these {size}×{size} patches "
                    f"have {self.full_rank} dimensions."
                )

    @property
    def full_rank(self) -> int:
        return math.prod(self.shape)

    @property
    def dimension(self) -> int:
        """How many components there will be, unless the patches have a lower rank."""
        return self.components or self.full_rank


@dataclass(frozen=True)
class Learning(Separation):
    """Inki's learning, on patches without their mean."""

    normalize: bool = True

    @property
    def full_rank(self) -> int:
        return super().full_rank - 1


@dataclass(frozen=True)
class Ranking(Separation):
    """Arlt and Brause's, on patches as they are."""

    patch_size: int = 8
    order: Order = "energy"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("--order", self.order, get_args(Order))


@dataclass(frozen=True)
class Machines:
    """Where the patches are kept and worked on. These settings are no part of a result."""

    memory: int | str | None = None
    scheduler: str | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.device is not None:
            raise InputError("Give only one of --scheduler and --device.")

    @property
    def memory_bytes(self) -> float | None:
        if self.memory is None:
            return None
        size = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])(i?))?b?", str(self.memory).lower())
        if not size:
            raise InputError(f"--memory takes a size such as 1GB or 800MB, not {self.memory!r}.")
        power = 1 + "kmgt".index(size[2]) if size[2] else 0
        return float(size[1]) * (1024 if size[3] else 1000) ** power


@dataclass(frozen=True)
class Target:
    """What a compressed file should meet: at most one of these. With none, it is exact."""

    quality: float | None = None
    psnr: float | None = None
    bpp: float | None = None
    max_error: int | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise InputError("Give only one of --max-error, --quality, --psnr and --bpp.")
        for name, value in given.items():
            if name == "max_error":
                require_whole("--max-error", value, 0)
                if value > MAX_ERROR:
                    raise InputError(f"--max-error must be at most {MAX_ERROR}, not {value}.")
            if name == "quality" and not 0 <= value <= 100:
                raise InputError(f"--quality must be from 0 to 100, not {value}.")
            if name in ("psnr", "bpp") and not 0 < value < math.inf:
                raise InputError(f"--{name} must be a positive number, not {value}.")

    @property
    def uses_model(self) -> bool:
        return (self.quality, self.psnr, self.bpp) != (None, None, None)

    @property
    def is_exact(self) -> bool:
        return not (self.uses_model or self.max_error)


class ReadingOptions(TypedDict, total=False):
    """The fields of `Reading`, as keyword arguments."""

    key: str | None
    axes: str | None
    skip_damaged: bool


class SamplingOptions(ReadingOptions, total=False):
    """The fields of `Sampling` that the papers have, as keyword arguments."""

    patch_size: int
    patches: int
    seed: int
    downscale: Downscale
    log: bool
    stretch: bool


class _SeparationOptions(SamplingOptions, total=False):
    color: bool
    components: int | None
    solver: Solver
    fun: ContrastName


class LearningOptions(_SeparationOptions, total=False):
    """The fields of `Learning`, as keyword arguments."""

    normalize: bool


class RankingOptions(_SeparationOptions, total=False):
    """The fields of `Ranking`, as keyword arguments."""

    order: Order
