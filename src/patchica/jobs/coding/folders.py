"""The codec, from folder to folder. A second run skips what the first one finished."""

import filecmp
import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from patchica.codec.format.container import Source
from patchica.codec.format.contents import CodedImage, Contents, read_contents
from patchica.codec.format.decoder import stored_images
from patchica.codec.format.headers import to_levels
from patchica.codec.format.model import chosen_model
from patchica.codec.format.packing import check_of
from patchica.codec.settings import Target
from patchica.common.errors import InputError
from patchica.common.output import scratch_folder
from patchica.common.progress import Progress
from patchica.images.formats import files
from patchica.images.formats.stored import StoredImage
from patchica.jobs.coding.files import (
    Compressed,
    Decompressed,
    compress_file,
    decompress_file,
)
from patchica.jobs.coding.folder_runs import FolderRun, list_folder, run_on_files
from patchica.jobs.coding.settings import FileCompression

SUFFIX = ".pica"
_ORIGIN_BYTES = 8  # of the hash by which a file recognises its source and options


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
                if read_contents(Source.of_path(target)).origin == origin:
                    return None
            raise InputError(
                f"{target} already exists, and is not {source} with these options. Pass "
                "`force=True` to replace it."
            )
        return compress_file(source, target, options, force, own, origin)

    return run_on_files(compress, listing, "Compressing", progress)


def decompress_folder(
    folder: Path, output: Path, model: Path | None, force: bool, progress: Progress
) -> FolderRun[Decompressed]:
    """a/b.tif.pica becomes a/b.tif, and a/b.jpg.pica becomes a/b.png unless that name is taken."""
    listing = list_folder(folder, output, lambda path: path.suffix.lower() == SUFFIX, ".pica files")
    stems = Counter(_stem(source.with_suffix("")) for source in listing.sources)

    def decompress(source: Path, own: Progress) -> Decompressed | None:
        contents, name = read_contents(Source.of_path(source)), source.with_suffix("")
        images = contents.images
        suffix = images[0].metadata.suffix or _plain_suffix(images)
        if not files.is_written_as(name, suffix):
            short = Path(f"{_without_image_suffix(name)}{suffix}")
            is_free = stems[_stem(name)] == 1 and not short.is_dir()
            name = short if is_free else Path(f"{name}{suffix}")
        target = output / name.relative_to(folder)
        if target.is_file() and not force and _is_written(target, contents, model):
            return None
        return decompress_file(source, target, model, force, own)

    return run_on_files(decompress, listing, "Decompressing", progress)


def _without_image_suffix(path: Path) -> Path:
    return Path(str(path).removesuffix(files.image_suffix(path)))


def _stem(path: Path) -> str:
    """The same for two names that might come to collide, also where case doesn't count."""
    return str(_without_image_suffix(path)).casefold()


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
            images = [
                replace(image, pages=found.pages)
                for image, found in zip(images, present, strict=True)
            ]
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
