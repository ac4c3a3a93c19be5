"""Records as JSON. A dataclass's fields are an object's keys, in their order."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

# As a field's metadata:
FLATTENED = {"flattened": True}  # its own keys stand in its place
OMITTED_IF_NONE = {"omitted_if_none": True}  # otherwise None is written as null


def as_json(value: Any) -> Any:
    """The same in dicts, lists and Python's own scalars."""
    if is_dataclass(value):
        return _record_as_json(value)
    if isinstance(value, Mapping):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def _record_as_json(record: Any) -> dict[str, Any]:
    written = {}
    for field in fields(record):
        value = as_json(getattr(record, field.name))
        if field.metadata == FLATTENED:
            written.update(value)
        elif value is not None or field.metadata != OMITTED_IF_NONE:
            written[field.name] = value
    return written
