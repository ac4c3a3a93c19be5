"""The codec, from folder to folder. A second run skips what the first one finished."""

import filecmp
import hashlib
import os
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from patchica.codec.format.container import Source
from patchica.codec.format.contents import CodedImage, Contents, read_contents
from patchica.codec.format.decoder import stored_images
from patchica.codec.format.headers import to_levels
from patchica.codec.format.model import chosen_model
from patchica.codec.format.packing import check_of
from patchica.codec.settings import Target
from patchica.common.errors import InputError, collected_notes
from patchica.common.output import SCRATCH, check_writable, scratch_folder
from patchica.common.progress import Progress
from patchica.common.threads import map_in_order
from patchica.images.formats import files
from patchica.images.formats.stored import StoredImage
from patchica.jobs.coding.files import (
    Compressed,
    Decompressed,
    compress_file,
    decompress_file,
)
from patchica.jobs.coding.settings import FileCompression

Outcome = TypeVar("Outcome", Compressed, Decompressed)

SUFFIX = ".pica"
_ORIGIN_BYTES = 8
_LARGE_BYTES = 1 << 22  # A larger file gets all the threads, and a smaller one gets one.


@dataclass(frozen=True)
class FolderRun(Generic[Outcome]):
    written: list[Outcome]
    done_before: int = 0
    failures: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what is not for this job


class _StoppedError(BaseException):
    """Ends a worker's file when the run is interrupted."""


def compress_folder(
    folder: Path, output: Path, options: FileCompression, force: bool, progress: Progress
) -> FolderRun[Compressed]:
    """a/b.tif becomes a/b.tif.pica."""
    sources, left_out = _list(folder, output, files.image_suffix, "images")
    model_id = None
    if options.uses_model:
        model = chosen_model(options.model)
        model_id = model.id, options.embed_model
        options = replace(options, model=model)
    # Stored files hold a hash of this text, so a change to it would stop their runs from resuming.
    settings = repr((vars(options.only(Target)), model_id, options.axes, options.strip))

    def compress(source: Path, own: Progress) -> Compressed | None:
        target = output / f"{source.relative_to(folder)}{SUFFIX}"
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(settings.encode()))
        origin = digest.digest()[:_ORIGIN_BYTES]
        if target.is_file() and not force:
            with suppress(InputError):
                if read_contents(Source.of_path(target)).origin == origin:
                    return None
            raise InputError(
                f"{target} already exists, and is not {source} with these options. Pass "
                "`force=True` to replace it."
            )
        return compress_file(source, target, options, force, own, origin)

    return _run(compress, sources, left_out, "Compressing", progress)


def decompress_folder(
    folder: Path, output: Path, model: Path | None, force: bool, progress: Progress
) -> FolderRun[Decompressed]:
    """a/b.tif.pica becomes a/b.tif, and a/b.jpg.pica becomes a/b.png unless that name is taken."""
    sources, left_out = _list(folder, output, lambda p: p.suffix.lower() == SUFFIX, ".pica files")
    stems = Counter(str(_bare(source.with_suffix(""))).casefold() for source in sources)

    def decompress(source: Path, own: Progress) -> Decompressed | None:
        contents, name = read_contents(Source.of_path(source)), source.with_suffix("")
        images = contents.images
        suffix = images[0].metadata.suffix or _plain_suffix(images)
        if not files.is_written_as(name, suffix):
            short = Path(f"{_bare(name)}{suffix}")
            is_free = stems[str(_bare(name)).casefold()] == 1 and not short.is_dir()
            name = short if is_free else Path(f"{name}{suffix}")
        target = output / name.relative_to(folder)
        if target.is_file() and not force and _is_written(target, contents, model):
            return None
        return decompress_file(source, target, model, force, own)

    return _run(decompress, sources, left_out, "Decompressing", progress)


def _list(
    folder: Path, output: Path, wanted: Callable[[Path], object], kind: str
) -> tuple[list[Path], list[str]]:
    check_writable(output)
    inner = output.resolve() if folder.resolve() in output.resolve().parents else None
    sources: list[Path] = []
    left_out: list[Path] = []

    def visit(place: Path, above: frozenset[Path]) -> None:
        for path in sorted(place.iterdir()):
            if path.name.startswith(SCRATCH) or path.resolve() == inner:
                continue
            if path.name.startswith("."):
                left_out.append(path)
            elif (
                path.is_dir() and path.resolve() not in above and os.access(path, os.R_OK | os.X_OK)
            ):
                visit(path, above | {path.resolve()})  # Links may form a loop.
            else:
                (sources if wanted(path) else left_out).append(path)

    visit(folder, frozenset([folder.resolve()]))
    if not sources:
        raise InputError(f"No {kind} found in {folder}. Check the path.")
    return sources, [path.relative_to(folder).as_posix() for path in left_out]


def _run(
    job: Callable[[Path, Progress], Outcome | None],
    sources: list[Path],
    left_out: list[str],
    stage: str,
    progress: Progress,
) -> FolderRun[Outcome]:
    sizes = {source: 1 + (source.stat().st_size if source.is_file() else 0) for source in sources}
    shares = dict.fromkeys(sources, 0.0)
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

    def attempt(notes: list[str], source: Path) -> Outcome | str | None:
        """What was written, or why not, or None if it was done before."""
        advance(source, 0.0)
        try:
            written = job(source, lambda _, share: advance(source, share))
            notes.extend(written.notes if written else [])
            return written
        except Exception as error:  # Whatever one file does must not cost the others.
            text = getattr(error, "strerror", None) or str(error) or type(error).__name__
            return text if source.name in text else f"{source}: {text}"
        finally:
            advance(source, 1.0)

    small = [source for source in sources if sizes[source] <= _LARGE_BYTES]
    large = [source for source in sources if sizes[source] > _LARGE_BYTES]
    # A second run skips the finished files, so their notes must not be lost with this one.
    with collected_notes() as notes:
        outcomes = list(map_in_order(partial(attempt, notes), small, on_stop=stopped.set))
        outcomes += [attempt(notes, source) for source in large]
    return FolderRun(
        written=[each for each in outcomes if not (each is None or isinstance(each, str))],
        done_before=outcomes.count(None),
        failures=[each for each in outcomes if isinstance(each, str)],
        left_out=left_out,
    )


def _bare(path: Path) -> Path:
    return Path(str(path).removesuffix(files.image_suffix(path)))


def _plain_suffix(images: list[CodedImage]) -> str:
    """For a file that was made from an array."""
    header = images[0].header
    most_channels = 1 if header.dtype.kind == "b" else 4
    is_picture = header.axes in ("hw", "hwc") and header.page_shape[2] <= most_channels
    is_plain = images[0].metadata.color != "cmyk" and header.dtype.kind != "i"
    return ".png" if len(images) == 1 and is_picture and is_plain else ".tif"


def _is_written(path: Path, contents: Contents, model: Path | None) -> bool:
    """Whether decompressing would give this very file. Its own samples spare the decoding."""
    images = stored_images(contents, model)
    try:
        present = files.read_stored(path, axes=images[0].axes)
        if len(present) == len(images) and all(map(_has_samples, present, contents.images)):
            images = [replace(a, pages=b.pages) for a, b in zip(images, present, strict=True)]
        with scratch_folder(path.parent) as scratch:
            files.write_stored(Path(scratch, "draft"), path, images)
            return filecmp.cmp(Path(scratch, "draft"), path, shallow=False)
    except InputError:
        return False


def _has_samples(stored: StoredImage, image: CodedImage) -> bool:
    header, pages = image.header, stored.pages()
    same = stored.page_shape, stored.page_count, stored.dtype
    return same == (header.page_shape, header.page_count, header.dtype) and all(
        slab.check == check_of(to_levels(np.stack(list(islice(pages, size)))))
        for slab, size in zip(image.slabs, header.slab_sizes, strict=True)
    )
