"""Outputs that appear whole or not at all, and replace nothing unasked."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from patchica.common.errors import InputError

SCRATCH = ".patchica-"  # Only a killed run leaves such a folder behind.

_scratch_folders: set[object] = set()
_scratch_changed = threading.Condition()


def check_file(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse now, before the work, a file that could not or should not be written after it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the output.")
    if path.exists() and any(path.samefile(source) for source in inputs if source.exists()):
        raise InputError(f"{path} is one of the inputs. Choose another output.")
    if os.path.lexists(path) and not force:
        raise _exists(path)
    check_writable(path.parent)


def save_file(path: Path, content: bytes, force: bool) -> None:
    check_file(path, force)
    with staged(path, force) as draft:
        draft.write_bytes(content)


def check_folder(
    folder: Path, names: Iterable[str], force: bool, inputs: Sequence[Path] = ()
) -> None:
    """The same for a folder in which the files `names` are to be written. It may exist empty."""
    check_writable(folder)
    inside = folder.iterdir() if folder.is_dir() and not force else ()
    if any(not path.name.startswith(SCRATCH) for path in inside):
        raise _exists(folder)
    for name in names:
        check_file(folder / name, force, inputs)


@contextmanager
def staged(path: Path, force: bool) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at, and on success move that to `path`.

    Into a folder that exists, the new files move one by one, and all others stay as they are.
    Without `force`, a file that another run has put there meanwhile stays too.
    """
    try:
        # Scratch space on the destination's own file system makes each move a rename.
        with scratch_folder(_nearest_folder(path)) as scratch:
            draft = scratch / "draft"
            yield draft
            _move(draft, path, force)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, which is removed before an interrupted command ends."""
    token = object()
    try:
        with _scratch_changed:
            _scratch_folders.add(token)
        with TemporaryDirectory(prefix=SCRATCH, dir=parent) as folder:
            yield Path(folder)
    finally:
        with _scratch_changed:
            _scratch_folders.discard(token)
            _scratch_changed.notify_all()


@contextmanager
def wait_for_drafts() -> Iterator[None]:
    """Wait until no scratch folder is left, and let none be made meanwhile."""
    with _scratch_changed:
        _scratch_changed.wait_for(lambda: not _scratch_folders)
        yield


def _move(source: Path, target: Path, force: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and target.is_dir():
        for child in sorted(source.iterdir()):
            _move(child, target / child.name, force)
    elif force or source.is_dir():  # A folder never replaces one that has files.
        source.replace(target)
    else:
        try:
            _move_unless_taken(source, target)
        except FileExistsError:
            raise _exists(target) from None


def _move_unless_taken(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # FAT and some network drives have no links.
        target.touch(exist_ok=False)
        source.replace(target)


def _nearest_folder(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.is_dir())


def check_writable(folder: Path) -> None:
    nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        raise InputError(f"{nearest} exists and is not a folder. Choose another output.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"There is no permission to write in {nearest}. Choose another output.")


def _exists(path: Path) -> InputError:
    return InputError(
        f"{path} already exists. Pass `force=True` to replace it, or choose another output."
    )
