"""What patchica says when the input is at fault."""

import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure."""


class DamagedFileError(InputError):
    """A file that should hold an image, and cannot be read."""


class UnfitFormatError(InputError):
    """The output's format cannot hold the image. The caller adds the file's name."""


class DataWarning(UserWarning):
    """The job went on, but the data gave less than was asked of it."""


def warn_about(notes: Iterable[str]) -> None:
    """Issue each note as a `DataWarning`, attributed to whoever called the caller."""
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)


def some_names(names: Sequence[str], most: int = 5) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def require_whole(name: str, value: object, minimum: int) -> None:
    """Refuse a setting that is not a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
