"""Public functions whose signature and help come from a declaration of their options."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

import patchica
from patchica.common.options import Option, Options, declared_options

Arguments = ParamSpec("Arguments")
Given = TypeVar("Given", bound=Options)
Returned = TypeVar("Returned")

_HELP_WIDTH = 88


def takes(
    request: Callable[Arguments, Given],
) -> Callable[[Callable[[Given], Returned]], Callable[Arguments, Returned]]:
    """Make a function of one `Options` record into a function of that record's fields.

    Type checkers and `inspect.signature` see each field as a parameter. The function's docstring
    gets their section "Parameters", before its own section "Returns".
    """
    kind: Any = request

    def decorate(function: Callable[[Given], Returned]) -> Callable[Arguments, Returned]:
        types = get_type_hints(kind, localns={"patchica": patchica})
        options = declared_options(kind)
        parameters = [option.parameter for option in options]
        signature = inspect.signature(function).replace(
            parameters=[each.replace(annotation=types[each.name]) for each in parameters]
        )

        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:  # The record's own message would name the record.
                raise TypeError(f"{function.__name__}() {error}") from None
            return function(request(*args, **kwargs))

        call.__signature__ = signature  # type: ignore[attr-defined]
        call.__annotations__ = {name: types[name] for name in signature.parameters}
        call.__annotations__["return"] = signature.return_annotation
        call.__doc__ = _with_parameters(inspect.getdoc(function) or "", options, types)
        return call

    return decorate


def _with_parameters(docstring: str, options: list[Option], types: dict[str, Any]) -> str:
    entries = [_entry(option, types[option.parameter.name]) for option in options]
    section = "\n".join(["Parameters", "----------", *entries])
    return docstring.replace("\nReturns\n", f"\n{section}\n\nReturns\n", 1)


def _entry(option: Option, annotation: Any) -> str:
    """A parameter in numpydoc's form."""
    name, default = option.parameter.name, option.parameter.default
    heading = f"{name} : {option.about.takes or _in_words(annotation)}"
    if default is not inspect.Parameter.empty:
        heading += (
            ", optional" if default is None or callable(default) else f", default={default!r}"
        )
    meaning = textwrap.fill(option.about.meaning, _HELP_WIDTH, break_on_hyphens=False)
    return heading + "\n" + textwrap.indent(meaning, "    ")


def _in_words(annotation: Any) -> str:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return "{" + ", ".join(map(repr, members)) + "}"
    if origin in (Union, UnionType):
        return " or ".join(_in_words(member) for member in members if member is not NoneType)
    return (origin or annotation).__name__
