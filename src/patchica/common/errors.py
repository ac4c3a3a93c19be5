"""What patchica says when the input is at fault."""

import inspect
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path
from typing import SupportsFloat


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure.

    Examples
    --------
    >>> import patchica
    >>> try:
    ...     patchica.learn("photos", patch_size=100)
    ... except patchica.InputError as error:
    ...     print(error)
    `patch_size` must be from 2 to 64, not 100.
    """


class DamagedFileError(InputError):
    """A file that should hold an image, and cannot be read."""


class UnfitFormatError(InputError):
    """The output's format cannot hold the image. The caller adds the file's name."""


class DataWarning(UserWarning):
    """The job went on, but the data gave less than was asked of it.

    Examples
    --------
    >>> import warnings
    >>> import numpy as np
    >>> import patchica
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     patches = patchica.sample_patches(np.eye(10), size=8, count=100)
    >>> caught[0].category is patchica.DataWarning, len(patches)
    (True, 9)
    """


def warn_about(notes: Iterable[str]) -> None:
    """Issue each note as a `DataWarning`, attributed to the line that called patchica."""
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=_frames_in_patchica())


@contextmanager
def collected_notes(first: Iterable[str] = ()) -> Iterator[list[str]]:
    """A list for a job's notes. If the job fails they are issued, since they may explain why."""
    notes = list(first)
    try:
        yield notes
    except BaseException:
        with suppress(DataWarning):  # Where warnings are errors, they must not hide this one.
            warn_about(notes)
        raise


def _frames_in_patchica() -> int:
    """Counted from this function's own frame up to the outermost of the package."""
    frames = [frame for frame, _ in traceback.walk_stack(inspect.currentframe())]
    modules = [frame.f_globals.get("__name__", "") for frame in frames]
    return max(depth for depth, name in enumerate(modules, 1) if name.startswith("patchica."))


def some_names(names: Sequence[str], most: int = 5) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def one_of(choices: Sequence[str]) -> str:
    """Such as "a, b or c"."""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def each_once(phrases: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(phrases))


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")


def require_whole(name: str, value: object, minimum: int) -> None:
    """Refuse a setting that is not a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def require_number(name: str, value: object) -> None:
    if not isinstance(value, SupportsFloat):
        raise InputError(f"{name} must be a number, not {value!r}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
