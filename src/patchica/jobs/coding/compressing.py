"""Compressing a file, or a folder. A second run skips what the first one finished."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from patchica.codec.encoder.compression import CodingRequest, WrittenFile, write_images
from patchica.codec.format.container import ByteSource
from patchica.codec.format.contents import read_contents
from patchica.codec.format.model import chosen_model, find_shipped
from patchica.codec.settings import Target
from patchica.common.errors import InputError, require_file
from patchica.common.output import check_file, staged
from patchica.common.progress import Progress
from patchica.images.formats import files
from patchica.images.formats.losses import scale_of
from patchica.jobs.coding.settings import SUFFIX, FileCompression
from patchica.jobs.folder_runs import FolderRun, list_folder, run_on_files

_ORIGIN_BYTES = 8  # of the hash by which a file recognises its source and options


@dataclass(frozen=True)
class Compressed:
    output: Path
    source_size: int
    coded: WrittenFile
    notes: list[str]


def model_notes(options: FileCompression, output: Path) -> list[str]:
    """What the user should know of the model that they named."""
    notes = CodingRequest.of(options).notes
    is_apart = options.model is not None and options.uses_model and not options.embed_model
    if is_apart and not find_shipped(chosen_model(options.model).id):
        notes.append(
            f"{output} is useless without {options.model}. Keep that model, or pass "
            "`embed_model=True` to make the file self-contained."
        )
    return notes


def compress_file(
    source: Path,
    output: Path,
    options: FileCompression,
    force: bool,
    progress: Progress,
    origin: bytes = b"",
) -> Compressed:
    require_file(source)  # First, as a folder would have had a folder for its output.
    model = options.model
    check_file(output, force, [source, model if isinstance(model, Path) else source])
    if suffix := files.image_suffix(output):
        raise InputError(
            f"{output} would be a .pica file, and not {suffix}. End its name in .pica."
        )
    images = files.read_stored(source, options.strip, options.axes)
    with staged(output, force) as draft, draft.open("w+b") as file:
        coded = write_images(
            file, images, CodingRequest.of(options), str(source), origin=origin, progress=progress
        )

    notes = [*coded.notes, *files.reading_notes(source, images, options.axes)]
    size = source.stat().st_size
    scales = {scale_of(image.metadata) for image in images} - {1}
    if scales and coded.errors.largest:
        notes.append(
            f"The errors of {source} are in stored values. With its BSCALE of {max(scales):g}, the "
            f"largest is up to {coded.errors.largest * max(scales):g} in physical ones."
        )
    if coded.size > size:
        notes.append(f"{source} grew, from {size:,} to {coded.size:,} bytes.")
    return Compressed(output, size, coded, notes)


def compress_folder(
    folder: Path, output: Path, options: FileCompression, force: bool, progress: Progress
) -> FolderRun[Compressed]:
    """a/b.tif becomes a/b.tif.pica."""
    listing = list_folder(folder, output, files.image_suffix, "images")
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
                if read_contents(ByteSource.of_path(target)).origin == origin:
                    return None
            raise InputError(
                f"{target} already exists, and is not {source} with these options. Pass "
                "`force=True` to replace it."
            )
        return compress_file(source, target, options, force, own, origin)

    return run_on_files(compress, listing, "Compressing", progress)
