"""Records as JSON, and back. A dataclass's fields are an object's keys, in their order."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from patchica.common.arrays import Array

# As a field's metadata:
FLATTENED = {"flattened": True}  # its own keys stand in its place
OMITTED_IF_NONE = {"omitted_if_none": True}  # otherwise None is written as null

Record = TypeVar("Record")


def as_json(value: Any, arrays: dict[str, Array] | None = None, place: str = "") -> Any:
    """The same in dicts, lists and Python's own scalars.

    If `arrays` is given, each array is put there, named by its `place` in the record, such as
    "models.mean.knots". That name then stands for it.
    """
    if is_dataclass(value):
        return _record_as_json(value, arrays, place)
    if isinstance(value, Mapping):
        return {key: as_json(each, arrays, f"{place}.{key}") for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each, arrays, f"{place}.{index}") for index, each in enumerate(value)]
    if isinstance(value, np.ndarray) and arrays is not None:
        name = place.removeprefix(".")
        arrays[name] = value
        return name
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def _record_as_json(record: Any, arrays: dict[str, Array] | None, place: str) -> dict[str, Any]:
    written = {}
    for field in fields(record):
        value = as_json(getattr(record, field.name), arrays, f"{place}.{field.name}")
        if field.metadata == FLATTENED:
            written.update(value)
        elif value is not None or field.metadata != OMITTED_IF_NONE:
            written[field.name] = value
    return written


def from_json(kind: type[Record], value: Any, arrays: Mapping[str, Array] | None = None) -> Record:
    """The record that `as_json` wrote. Its annotations alone decide which classes are built."""
    return _parsed(kind, value, arrays or {})


def _parsed(annotation: Any, value: Any, arrays: Mapping[str, Array]) -> Any:
    origin, members = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        if value is None and NoneType in members:
            return None
        return _parsed(_member_for(value, members), value, arrays)
    if is_dataclass(origin):
        return _parsed_record(origin, members, value, arrays)
    if annotation == Array:
        return arrays[value]
    if origin is dict:
        return {key: _parsed(members[1], each, arrays) for key, each in value.items()}
    if origin in (list, tuple):
        return origin(_parsed(members[0], each, arrays) for each in value)
    return value


def _member_for(value: Any, members: tuple[Any, ...]) -> Any:
    """Of a union: the record with just these keys, or else the first."""
    records = [member for member in members if is_dataclass(member)]
    matches = (each for each in records if {field.name for field in fields(each)} == set(value))
    return next(matches, members[0])


def _parsed_record(
    kind: Any, type_arguments: tuple[Any, ...], value: Any, arrays: Mapping[str, Array]
) -> Any:
    generics = dict(zip(getattr(kind, "__parameters__", ()), type_arguments, strict=True))
    annotations, values = get_type_hints(kind), {}
    for field in fields(kind):
        annotation = generics.get(annotations[field.name], annotations[field.name])
        if field.metadata == FLATTENED:
            own = value
        else:
            own = value.get(field.name) if field.metadata == OMITTED_IF_NONE else value[field.name]
        values[field.name] = _parsed(annotation, own, arrays)
    return kind(**values)
