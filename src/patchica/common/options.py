"""Options that are declared once, for Python's signatures and help and for the command line.

An option is a field of an `Options` dataclass, which has its type, its default and its meaning:

    patch_size: Annotated[int, About("The side of a patch in pixels.")] = 12

Meanings and messages spell an option as Python does, in backticks: `patch_size`, `log=True` or
`axes='hw'`. `with_flags` spells them for the command line.
"""

import inspect
import re
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, TypeVar, get_args, get_origin

Part = TypeVar("Part", bound="Options")

_MENTION = re.compile(r"(?<![^\s(])`(?P<name>[a-z0-9_.]+)(=(?P<value>[^`]+))?`(?=[.,:;)]*(\s|$))")

# A file's name may hold backticks too, so only these names are spelt anew.
_option_names = {"force"}


@dataclass(frozen=True)
class About:
    """What an option means."""

    meaning: str
    takes: str = ""  # the type in words, where its annotation would not be plain
    rare: bool = False  # Such options are listed last.


@dataclass(frozen=True)
class Options:
    """The base of all groups of options. A subclass checks its values in `__post_init__`."""

    # Fields that the user of this job cannot set, so that no message may advise them.
    fixed = frozenset[str]()

    def __init_subclass__(cls) -> None:
        _option_names.update(inspect.get_annotations(cls))

    def __post_init__(self) -> None:
        """Ends the chain of `super()` calls."""

    def only(self, kind: type[Part], **changes: Any) -> Part:
        """The options of one group, such as those that a result records."""
        names = {field.name for field in fields(kind)}
        return kind(
            **{name: value for name, value in vars(self).items() if name in names} | changes
        )


@dataclass(frozen=True)
class Option:
    """One declaration, as the interfaces read it."""

    parameter: inspect.Parameter
    about: About


def declared_options(kind: type[Options]) -> list[Option]:
    """In the order of a signature: the positional ones as `kind` takes them, then the others."""
    options = [Option(_parameter(field), about(kind, field.name)) for field in fields(kind)]
    return sorted(options, key=lambda option: (option.parameter.kind, option.about.rare))


def about(kind: type[Options], name: str) -> About:
    """An option's meaning. A subclass that changes only the default inherits it."""
    annotations = (inspect.get_annotations(base).get(name) for base in kind.__mro__)
    return next(get_args(each)[1] for each in annotations if get_origin(each) is Annotated)


def _parameter(field: Any) -> inspect.Parameter:
    parameter = inspect.Parameter
    return parameter(
        field.name,
        parameter.KEYWORD_ONLY if field.kw_only else parameter.POSITIONAL_OR_KEYWORD,
        default=parameter.empty if field.default is MISSING else field.default,
        annotation=get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type,
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_flags(text: str) -> str:
    """The text with its options and functions as the command line spells them."""
    return _MENTION.sub(_as_typed, text)


def _as_typed(mention: re.Match[str]) -> str:
    name, value = mention["name"], mention["value"]
    if name.startswith("patchica."):
        return mention[0].replace(".", " ")
    if name not in _option_names:
        return mention[0]
    if value is None or value == "True":
        return flag(name)
    if value == "False":
        return flag(f"no_{name}")
    return flag(name) + " " + value.strip("'")
