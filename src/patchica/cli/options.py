"""The arguments that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from typer import Argument, Option

import patchica
from patchica.common.errors import InputError
from patchica.common.settings import ContrastName, Solver

Options = TypeVar("Options")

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
Folder = Annotated[Path, Option("--output", "-o", help="The folder to write.")]
Force = Annotated[bool, Option("--force", help="Replace an earlier output.")]

PatchSize = Annotated[int, Option(help="Side of a patch in pixels.", rich_help_panel=_PATCHES)]
Patches = Annotated[int, Option(help="How many patches to sample.", rich_help_panel=_PATCHES)]
PapersPatchSize = Annotated[
    int | None,
    Option(help="Side of a patch in pixels.", show_default="the paper's", rich_help_panel=_PATCHES),
]
PapersPatches = Annotated[
    int | None,
    Option(help="How many patches.", show_default="the paper's", rich_help_panel=_PATCHES),
]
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
Color = Annotated[
    bool, Option("--color", help="Keep RGB; grey images are left out.", rich_help_panel=_PATCHES)
]

Components = Annotated[
    int | None,
    Option(help="Keep this many principal components.", show_default="all", rich_help_panel=_ICA),
]
Normalize = Annotated[
    bool, Option(help="Give all patches one norm, or only whiten them.", rich_help_panel=_ICA)
]
SolverName = Annotated[
    Solver, Option(help="lbfgs is the fastest; the others are the papers'.", rich_help_panel=_ICA)
]
Fun = Annotated[ContrastName, Option(help="The contrast; logcosh is tanh.", rich_help_panel=_ICA)]


def chosen(kind: type[Options], arguments: Mapping[str, Any]) -> Options:
    """Those of a command's arguments that are fields of `kind`, and not None."""
    names = kind.__annotations__
    options = {name: arguments[name] for name in names if arguments[name] is not None}
    if options["downscale"].isdecimal():
        options["downscale"] = int(options["downscale"])
    return cast(Options, options)


def image_files(images: list[str] | None, sample: bool) -> list[Path]:
    from patchica.images.finding import find_images

    if sample and images:
        raise InputError("Give either IMAGES or --sample, not both.")
    if sample:
        return patchica.sample_photographs()
    if not images:
        raise InputError("No images given. Name files, folders or glob patterns, or pass --sample.")
    return [file for place in images for file in find_images(place)]
