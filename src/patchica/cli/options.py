"""The arguments that several commands share."""

from collections.abc import Mapping
from typing import Annotated, Any, cast

from typer import Argument, Option

from patchica.common.settings import ContrastName, LearningOptions, Solver

_PATCHES, _ICA = "Patches", "Learning"

Images = Annotated[
    list[str] | None,
    Argument(
        help="Image files, folders (searched recursively) or glob patterns.", metavar="IMAGES..."
    ),
]
Sample = Annotated[
    bool, Option("--sample", help="Use scikit-image's photographs in place of IMAGES.")
]
Force = Annotated[bool, Option("--force", help="Replace an earlier output.")]

PatchSize = Annotated[int, Option(help="Side of a patch in pixels.", rich_help_panel=_PATCHES)]
Patches = Annotated[int, Option(help="How many patches to sample.", rich_help_panel=_PATCHES)]
Seed = Annotated[int, Option(help="Seed of all random choices.", rich_help_panel=_PATCHES)]
Downscale = Annotated[
    str,
    Option(
        help="Average N×N blocks first; auto leaves at most two megapixels an image.",
        metavar="N|auto",
        rich_help_panel=_PATCHES,
    ),
]
Log = Annotated[
    bool,
    Option("--log", help="Take the log of luminance, for linear images.", rich_help_panel=_PATCHES),
]
Stretch = Annotated[
    bool, Option("--stretch", help="Map each image's range to 0..1.", rich_help_panel=_PATCHES)
]

Components = Annotated[
    int | None,
    Option(help="Keep this many principal components.", show_default="all", rich_help_panel=_ICA),
]
Normalize = Annotated[
    bool, Option(help="Give all patches one norm, or only whiten them.", rich_help_panel=_ICA)
]
SolverName = Annotated[
    Solver, Option(help="lbfgs is the fastest; fastica is the paper's.", rich_help_panel=_ICA)
]
Fun = Annotated[ContrastName, Option(help="The contrast; logcosh is tanh.", rich_help_panel=_ICA)]


def learning_options(arguments: Mapping[str, Any]) -> LearningOptions:
    """The options of `patchica.learn` among a command's arguments."""
    options = {name: arguments[name] for name in LearningOptions.__annotations__}
    if options["downscale"].isdecimal():
        options["downscale"] = int(options["downscale"])
    return cast(LearningOptions, options)
