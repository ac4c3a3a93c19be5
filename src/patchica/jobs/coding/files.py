"""The codec, from file to file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from patchica.codec.encoder.compression import Coded, Request, write_images
from patchica.codec.format.container import Source
from patchica.codec.format.contents import CodedImage, read_contents
from patchica.codec.format.decoder import stored_images
from patchica.codec.format.model import chosen_model, find_shipped
from patchica.common.errors import InputError, UnfitFormatError
from patchica.common.output import check_file, staged
from patchica.common.progress import Progress
from patchica.images.formats import files
from patchica.images.formats.losses import scale_of
from patchica.jobs.coding.settings import FileCompression


@dataclass(frozen=True)
class Compressed:
    output: Path
    source_size: int
    coded: Coded
    notes: list[str]


@dataclass(frozen=True)
class Decompressed:
    output: Path
    images: list[CodedImage]
    notes: list[str]


def model_notes(options: FileCompression, output: Path) -> list[str]:
    """What the user should know of the model that they named."""
    notes = Request.of(options).notes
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
    if not source.is_file():  # First, as a folder would have had a folder for its output.
        raise InputError(f"{source} is not a file. Check the path.")
    model = options.model
    check_file(output, force, [source, model if isinstance(model, Path) else source])
    if suffix := files.image_suffix(output):
        raise InputError(
            f"{output} would be a .pica file, and not {suffix}. End its name in .pica."
        )
    images = files.read_stored(source, options.strip, options.axes)
    with staged(output, force) as draft, draft.open("w+b") as file:
        coded = write_images(
            file, images, Request.of(options), str(source), origin=origin, progress=progress
        )

    notes, size = list(coded.notes), source.stat().st_size
    if lost := [name for image in images for name in image.not_kept]:
        notes.append(f"Not kept of {source}: {_listed(lost)}.")
    if options.axes and images[0].metadata.suffix != ".npy":
        notes.append(f"`axes` was not used for {source}, which states its own.")
    scales = {scale_of(image.metadata) for image in images} - {1}
    if scales and coded.errors.largest:
        notes.append(
            f"The errors of {source} are in stored values. With its BSCALE of {max(scales):g}, the "
            f"largest is up to {coded.errors.largest * max(scales):g} in physical ones."
        )
    if coded.size > size:
        notes.append(f"{source} grew, from {size:,} to {coded.size:,} bytes.")
    return Compressed(output, size, coded, notes)


def decompress_file(
    source: Path, output: Path, model: Path | None, force: bool, progress: Progress
) -> Decompressed:
    coded = Source.of_path(source)  # First, for the same reason as in `compress_file`.
    files.check_written_format(output)
    check_file(output, force, [source, model or source])
    contents = read_contents(coded)
    images = stored_images(contents, model, progress)
    with staged(output, force) as draft:
        try:
            lost = files.write_stored(draft, output, images)
        except UnfitFormatError as error:
            raise InputError(f"Cannot write {output}. {error}") from error
    notes = [f"{output} cannot hold {_listed(lost)}, which {source} has."] if lost else []
    return Decompressed(output, contents.images, notes)


def _listed(names: Sequence[str]) -> str:
    return "; ".join(dict.fromkeys(names))
