"""The options of `denoise`."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from patchica.common.errors import InputError, require_choice, require_number
from patchica.common.options import About, Options
from patchica.common.settings import ARRAY_AXES

NoiseKind = Literal["gaussian", "poisson"]


@dataclass(frozen=True, kw_only=True)
class Measuring(Options):
    """What it takes to measure the noise."""

    noise: Annotated[
        NoiseKind,
        About(
            "gaussian is the same at every brightness. poisson is photon noise, which grows with "
            "it; its gain and offset are estimated."
        ),
    ] = "gaussian"
    axes: Annotated[str | None, ARRAY_AXES] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("`noise`", self.noise, get_args(NoiseKind))


@dataclass(frozen=True)
class Denoising(Measuring):
    """What `denoise` takes, in Python and on the command line."""

    sigma: Annotated[
        float | None,
        About("The standard deviation of the noise, in the image's units. By default, estimated."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma is None:
            return
        require_number("`sigma`", self.sigma)
        if getattr(self.sigma, "size", 1) != 1 or not 0 <= float(self.sigma) < math.inf:
            raise InputError(f"`sigma` must be one number of at least 0, not {self.sigma}.")
        if self.noise == "poisson":
            raise InputError(
                "Photon noise has no single deviation. Leave out `sigma` or `noise='poisson'`."
            )
