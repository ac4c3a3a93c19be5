"""A job on each file of a folder, in which one file's failure does not cost the others."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from patchica.common.errors import InputError, collected_notes
from patchica.common.output import SCRATCH, check_writable
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.images.formats import files

_LARGE_BYTES = 1 << 22  # A larger file gets all the threads, and a smaller one gets one.


class _HasNotes(Protocol):
    @property
    def notes(self) -> list[str]: ...


Written = TypeVar("Written", bound=_HasNotes)


@dataclass(frozen=True)
class FolderListing:
    sources: list[Path]
    left_out: list[str]  # what is hidden or not for this job, by its path in the folder


@dataclass(frozen=True)
class FolderRun(Generic[Written]):
    written: list[Written]
    done_before: int = 0
    failures: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class OutputNames:
    """For files that may have to change their format, and must not take each other's names."""

    def __init__(self, names: Iterable[Path]) -> None:
        self._stems = Counter(map(_stem, names))

    def in_format(self, name: Path, suffix: str) -> Path:
        """a.jpg becomes a.png, or a.jpg.png if that is taken."""
        if files.is_written_as(name, suffix):
            return name
        short = Path(f"{_without_image_suffix(name)}{suffix}")
        is_free = self._stems[_stem(name)] == 1 and not short.is_dir()
        return short if is_free else Path(f"{name}{suffix}")


def _without_image_suffix(path: Path) -> Path:
    return Path(str(path).removesuffix(files.image_suffix(path)))


def _stem(path: Path) -> str:
    """The same for two names that might come to collide, also where case doesn't count."""
    return str(_without_image_suffix(path)).casefold()


class _StoppedError(BaseException):
    """Ends a worker's file when the run is interrupted."""


def list_folder(
    folder: Path, output: Path, is_wanted: Callable[[Path], object], kind: str
) -> FolderListing:
    """All the way down, but not into `output` if that lies inside."""
    check_writable(output)
    inner_output = output.resolve() if folder.resolve() in output.resolve().parents else None
    sources: list[Path] = []
    left_out: list[Path] = []

    def visit(place: Path, above: frozenset[Path]) -> None:
        for path in sorted(place.iterdir()):
            if path.name.startswith(SCRATCH) or path.resolve() == inner_output:
                continue
            can_enter = path.is_dir() and os.access(path, os.R_OK | os.X_OK)
            if path.name.startswith("."):
                left_out.append(path)
            elif can_enter and path.resolve() not in above:  # Links may form a loop.
                visit(path, above | {path.resolve()})
            elif is_wanted(path):
                sources.append(path)
            else:
                left_out.append(path)

    visit(folder, frozenset([folder.resolve()]))
    if not sources:
        raise InputError(f"No {kind} found in {folder}. Check the path.")
    return FolderListing(sources, [path.relative_to(folder).as_posix() for path in left_out])


def run_on_files(
    job: Callable[[Path, Progress], Written | None],
    listing: FolderListing,
    stage: str,
    progress: Progress,
) -> FolderRun[Written]:
    """`job` returns None for a file that an earlier run finished."""
    # A byte more for each, so that empty files count towards the progress too.
    sizes = {path: 1 + (path.stat().st_size if path.is_file() else 0) for path in listing.sources}
    shares = dict.fromkeys(sizes, 0.0)
    whole, done = sum(sizes.values()), 0.0
    lock, stopped = threading.Lock(), threading.Event()

    def advance(source: Path, share: float) -> None:
        nonlocal done
        if stopped.is_set():
            raise _StoppedError
        with lock:
            done += (share - shares[source]) * sizes[source]
            shares[source] = share
            progress(stage, done / whole)

    def attempt(notes: list[str], source: Path) -> Written | str | None:
        """What `job` returns, or why it failed."""
        advance(source, 0.0)
        try:
            written = job(source, lambda _, share: advance(source, share))
            if written is not None:
                notes += written.notes
            return written
        except Exception as error:
            text = getattr(error, "strerror", None) or str(error) or type(error).__name__
            return text if source.name in text else f"{source}: {text}"
        finally:
            advance(source, 1.0)

    small = [source for source, size in sizes.items() if size <= _LARGE_BYTES]
    large = [source for source, size in sizes.items() if size > _LARGE_BYTES]
    # A second run skips the finished files, so their notes must not be lost with this one.
    with collected_notes() as notes:
        outcomes = list(map_in_order(partial(attempt, notes), small, on_stop=stopped.set))
        outcomes += [attempt(notes, source) for source in large]
    return FolderRun(
        written=[each for each in outcomes if not (each is None or isinstance(each, str))],
        done_before=outcomes.count(None),
        failures=[each for each in outcomes if isinstance(each, str)],
        left_out=listing.left_out,
    )
