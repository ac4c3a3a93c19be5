"""The arguments that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

import patchica
from patchica.common.errors import InputError
from patchica.common.settings import ContrastName, Order, Solver

Command = TypeVar("Command", bound=Callable[..., None])

Images = Annotated[
    list[str] | None,
    Argument(
        help="Image files, folders (searched recursively) or glob patterns.", metavar="IMAGES"
    ),
]
Sample = Annotated[
    bool, Option("--sample", help="Use scikit-image's photographs in place of IMAGES.")
]
Folder = Annotated[Path, Option("--output", "-o", help="The folder to write.")]
Force = Annotated[bool, Option("--force", help="Replace an earlier output.")]


def _whole_or_text(text: object) -> object:
    return int(text) if isinstance(text, str) and text.isdecimal() else text


# For each field of the settings: its type, its help, and the rest.
_SETTINGS: dict[str, tuple[Any, str, dict[str, Any]]] = {
    "patch_size": (int, "Side of a patch in pixels.", {}),
    "patches": (int, "How many patches to sample.", {}),
    "seed": (int, "Seed of all random choices.", {}),
    "downscale": (
        str,
        "Average N×N blocks first; auto leaves at most two megapixels an image.",
        {"metavar": "N|auto", "parser": _whole_or_text},
    ),
    "log": (bool, "Take the log of luminance, for linear images.", {}),
    "stretch": (bool, "Map each image's range to 0..1.", {}),
    "color": (bool, "Keep RGB; grey images are left out.", {}),
    "components": (int | None, "Keep only this many principal components.", {}),
    "solver": (Solver, "lbfgs is the fastest; the others are the papers'.", {}),
    "fun": (ContrastName, "The contrast; logcosh is tanh.", {}),
    "normalize": (bool, "Give all patches one norm, or only whiten them.", {}),
    "order": (Order, "The score that ranks the basis.", {}),
    "key": (str | None, "Which array of a .mat file.", {}),
    "axes": (str | None, "Of a stack: k images, h rows, w columns, c channels, as in hwk.", {}),
    "skip_damaged": (bool, "Leave out damaged files, and list them.", {}),
    "memory": (str | None, "Stay under this size, such as 1GB.", {"metavar": "SIZE"}),
    "scheduler": (str | None, "Work on this Dask cluster.", {"metavar": "ADDRESS"}),
    "device": (str | None, "Work on this PyTorch device, such as cuda.", {}),
}


def with_settings(*kinds: Any, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command an option for each field of these dataclasses, as its `**settings`."""
    defaults = {field.name: field.default for kind in kinds for field in fields(kind)}
    added = [
        _parameter(name, defaults[name], *description)
        for name, description in _SETTINGS.items()
        if name in defaults and name not in without
    ]

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return command

    return decorate


def _parameter(
    name: str, default: object, kind: Any, text: str, rest: dict[str, Any]
) -> inspect.Parameter:
    # A switch that is off by default needs no --no- twin.
    flags = [f"--{name.replace('_', '-')}"] if default is False else []
    annotation = Annotated[kind, Option(*flags, help=text, **rest)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def chosen_images(images: list[str] | None, sample: bool) -> tuple[list[str], list[Path]]:
    """What to pass to a job, and the files that this stands for."""
    from patchica.images.finding import find_images

    if sample and images:
        raise InputError("Give either IMAGES or --sample, not both.")
    if not (sample or images):
        raise InputError("No images given. Name files, folders or glob patterns, or pass --sample.")
    places = images or [str(path) for path in patchica.sample_photographs()]
    return places, [file for place in places for file in find_images(place).files]
