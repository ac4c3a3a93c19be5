"""The arguments that several commands share, and the options that the jobs declare."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from patchica.common.options import Option, Options, declared_options, flag, with_flags

Command = TypeVar("Command", bound=Callable[..., None])

ImagePlaces = Annotated[
    list[str] | None,
    typer.Argument(
        help="Image files, folders (searched recursively) or glob patterns.", metavar="IMAGES"
    ),
]
UseSample = Annotated[
    bool, typer.Option("--sample", help="Use scikit-image's photographs in place of IMAGES.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier output.")]


def output_option(what: str, **details: Any) -> Any:
    return typer.Option("--output", "-o", help=f"The {what} to write.", **details)


OutputFolder = Annotated[Path, output_option("folder")]
OutputArchive = Annotated[Path, output_option(".npz file")]


def _whole_or_text(text: object) -> object:
    return int(text) if isinstance(text, str) and text.isdecimal() else text


# For the options that Python takes in more types than can be typed, or that need a hint.
_TYPES = {"downscale": str, "memory": str | None, "model": Path | None}
_DETAILS: dict[str, dict[str, Any]] = {
    "downscale": {"metavar": "N|auto", "parser": _whole_or_text},
    "memory": {"metavar": "SIZE"},
    "scheduler": {"metavar": "ADDRESS"},
    "shape": {"metavar": "HEIGHT WIDTH"},
    "grid": {"metavar": "ROWS COLUMNS"},
    "basis": {"metavar": "FILE|dct|pca"},
    "basis_shape": {"metavar": "HEIGHT WIDTH"},
}
_OTHER_SPELLINGS = {"grey": ["--gray"]}


def with_options(*groups: type[Options]) -> Callable[[Command], Command]:
    """Give a command each option of these groups, in its `**settings`."""
    options = [option for group in groups for option in declared_options(group)]
    added = [_typer_parameter(option) for option in options]

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return command

    return decorate


def _typer_parameter(option: Option) -> inspect.Parameter:
    parameter = option.parameter
    name = parameter.name
    # A switch that is off by default needs no --no- twin.
    flags = [flag(name), *_OTHER_SPELLINGS.get(name, [])] if parameter.default is False else []
    shown = typer.Option(*flags, help=with_flags(option.about.meaning), **_DETAILS.get(name, {}))
    annotation: Any = Annotated[_TYPES.get(name, parameter.annotation), shown]
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)
