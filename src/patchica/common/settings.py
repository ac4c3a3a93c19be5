"""The options that several jobs share, with their meanings, defaults and limits."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from patchica.common.errors import InputError, require_choice, require_whole
from patchica.common.layouts import Shape, is_layout, spelt_size
from patchica.common.options import About, Options
from patchica.common.progress import Progress, silent

Downscale = int | Literal["auto"]
Solver = Literal["lbfgs", "fastica", "hebbian"]
ContrastName = Literal["logcosh", "exp", "cube"]
MethodName = Literal["ica", "subspace", "topographic", "overcomplete"]
Order = Literal["energy", "virtual-variance", "entropy", "probability"]

MAX_PIXELS = 250_000_000
MAX_PAGES = 200_000
MAX_PATCH_SIZE = 64
MAX_PATCH_VALUES = 3 * MAX_PATCH_SIZE**2
MAX_DENSITY_VALUES = 1024  # of a patch. A basis then has 2.6 million parameters.

_SIZE = re.compile(r"(?P<number>\d+\.?\d*) ?(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?")

ARRAY_AXES = About(
    "A letter for each axis of an array: h rows, w columns, c channels, and k for any other, as "
    "in khw."
)


@dataclass(frozen=True, kw_only=True)
class ArrayReading(Options):
    """How an array in a file becomes images."""

    key: Annotated[str | None, About("Which array of a .mat file.", rare=True)] = None
    axes: Annotated[
        str | None,
        About(
            "The axes of a .npy or .mat array: k images, h rows, w columns, c channels, as in hwk.",
            rare=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.axes is not None and not (isinstance(self.axes, str) and is_layout(self.axes)):
            raise InputError(
                "`axes` takes a letter for each axis, such as khw, hwk or hwc (k images, h rows, "
                f"w columns, c channels), and not {self.axes!r}."
            )


@dataclass(frozen=True, kw_only=True)
class Reading(ArrayReading):
    """How a collection of files becomes images."""

    skip_damaged: Annotated[bool, About("Leave out damaged files, and list them.", rare=True)] = (
        False
    )


@dataclass(frozen=True, kw_only=True)
class PatchSizes(Options):
    """Inki's patches are the default."""

    patch_size: Annotated[int, About("The side of a patch in pixels.")] = 12
    patches: Annotated[int, About("How many patches to cut, at distinct positions.")] = 200_000

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`patch_size`", self.patch_size, 1)
        require_whole("`patches`", self.patches, 1)


@dataclass(frozen=True, kw_only=True)
class Seeding(Options):
    seed: Annotated[int, About("The seed of all random choices.")] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`seed`", self.seed, 0)


@dataclass(frozen=True, kw_only=True)
class Preparation(Options):
    """What is done to an image before patches are cut from it."""

    downscale: Annotated[
        Downscale,
        About(
            "First average blocks of this side; auto leaves at most two megapixels an image.",
            takes="int or 'auto'",
        ),
    ] = "auto"
    log: Annotated[bool, About("Take the logarithm of the luminance, for linear images.")] = False
    stretch: Annotated[bool, About("Map each image's range to 0..1.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.downscale != "auto":
            require_whole('`downscale`, unless "auto",', self.downscale, 1)


@dataclass(frozen=True, kw_only=True)
class Picturing(Preparation):
    color: Annotated[bool, About("Keep RGB, and leave out the grey images.")] = False


@dataclass(frozen=True, kw_only=True)
class Stacking(Options):
    """Which of a file's channels and pages go into one patch."""

    channels: Annotated[
        bool, About("Keep every channel as data of its own, such as stereo views or stains.")
    ] = False
    frames: Annotated[
        int, About("Take this many consecutive pages of a video or stack as one patch.")
    ] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("`frames`", self.frames, 1)
        if self.channels not in (True, False):
            raise InputError(f"`channels` is on or off, and takes no count, as {self.channels!r}.")

    @property
    def is_stacked(self) -> bool:
        return self.channels or self.frames > 1


@dataclass(frozen=True, kw_only=True)
class Scrambling(Options):
    scramble: Annotated[
        bool, About("As a control, first randomise each image's phases, and keep its spectrum.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class Sampling(Picturing, Seeding, PatchSizes, Reading):
    """Which patches to cut."""

    @property
    def shape(self) -> Shape:
        """The shape of one patch."""
        side = self.patch_size
        return (side, side, 3) if self.color else (side, side)


@dataclass(frozen=True, kw_only=True)
class Separation(Sampling):
    """Which patches to cut, and how to find their independent components."""

    components: Annotated[
        int | None, About("Keep only this many principal components, before ICA.")
    ] = None
    solver: Annotated[
        Solver, About("lbfgs is the fastest. Inki used fastica, and Arlt and Brause hebbian.")
    ] = "lbfgs"
    fun: Annotated[
        ContrastName, About("The measure of non-Gaussianity; logcosh is the papers' tanh.")
    ] = "logcosh"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("`solver`", self.solver, get_args(Solver))
        require_choice("`fun`", self.fun, get_args(ContrastName))
        size = self.patch_size
        if not 2 <= size <= MAX_PATCH_SIZE:
            raise InputError(f"`patch_size` must be from 2 to {MAX_PATCH_SIZE}, not {size}.")
        if self.components is not None:
            require_whole("`components`", self.components, 1)

    def rank_of(self, shape: Shape) -> int:
        """How many dimensions patches of this shape have, as the job sees them."""
        return math.prod(shape)

    def dimension_of(self, shape: Shape) -> int:
        """How many components such patches will give, unless their rank is lower."""
        rank = self.rank_of(shape)
        if self.components is not None and self.components > rank:
            raise InputError(
                f"`components={self.components}` is too many: these {spelt_size(shape)} patches "
                f"have {rank} dimensions."
            )
        return self.components or rank

    @property
    def full_rank(self) -> int:
        return self.rank_of(self.shape)

    @property
    def dimension(self) -> int:
        return self.dimension_of(self.shape)


@dataclass(frozen=True, kw_only=True)
class Machines(Options):
    """Where the patches are kept and worked on. These options are no part of a result."""

    memory: Annotated[
        int | str | None,
        About("Stay under this size, such as 1GB, by keeping patches on disk.", rare=True),
    ] = None
    scheduler: Annotated[
        str | None,
        About("A Dask scheduler, whose workers read the images and keep the patches.", rare=True),
    ] = None
    device: Annotated[
        str | None, About("A PyTorch device, such as cuda, for the whitening and ICA.", rare=True)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler is not None and self.device is not None:
            raise InputError("Give only one of `scheduler` and `device`.")

    @property
    def memory_bytes(self) -> float | None:
        if self.memory is None:
            return None
        size = _SIZE.fullmatch(str(self.memory).lower())
        if not size:
            raise InputError(f"`memory` takes a size such as 1GB or 800MB, not {self.memory!r}.")
        power = 1 + "kmgt".index(size["prefix"]) if size["prefix"] else 0
        return float(size["number"]) * (1024 if size["binary"] else 1000) ** power


@dataclass(frozen=True, kw_only=True)
class Watched(Options):
    """For a Python caller. The command line shows bars."""

    progress: Annotated[
        Progress,
        About(
            "Called with the name of a stage and the share of it that is done, from 0 to 1.",
            takes="callable",
            rare=True,
        ),
    ] = silent
