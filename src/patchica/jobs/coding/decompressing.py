"""Decompressing a file, or a folder. A second run skips what the first one finished."""

import filecmp
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from patchica.codec.format.container import ByteSource
from patchica.codec.format.contents import CodedImage, FileContents, read_contents
from patchica.codec.format.decoder import stored_images
from patchica.codec.format.headers import to_levels
from patchica.codec.format.packing import check_of
from patchica.common.errors import InputError
from patchica.common.output import check_file, scratch_folder
from patchica.common.progress import Progress
from patchica.images.formats import files
from patchica.images.formats.stored import StoredImage
from patchica.jobs.coding.settings import SUFFIX
from patchica.jobs.folder_runs import FolderRun, OutputNames, list_folder, run_on_files


@dataclass(frozen=True)
class Decompressed:
    output: Path
    images: list[CodedImage]
    notes: list[str]


def decompress_file(
    source: Path, output: Path, model: Path | None, force: bool, progress: Progress
) -> Decompressed:
    coded = ByteSource.of_path(source)  # First, for the same reason as in `compress_file`.
    files.check_written_format(output)
    check_file(output, force, [source, model or source])
    contents = read_contents(coded)
    images = stored_images(contents, model, progress)
    notes = files.save_stored(output, images, source, force)
    return Decompressed(output, contents.images, notes)


def decompress_folder(
    folder: Path, output: Path, model: Path | None, force: bool, progress: Progress
) -> FolderRun[Decompressed]:
    """a/b.tif.pica becomes a/b.tif, and a/b.jpg.pica becomes a/b.png unless that name is taken."""
    listing = list_folder(folder, output, lambda path: path.suffix.lower() == SUFFIX, ".pica files")
    names = OutputNames(source.with_suffix("") for source in listing.sources)

    def decompress(source: Path, own: Progress) -> Decompressed | None:
        contents = read_contents(ByteSource.of_path(source))
        suffix = contents.images[0].metadata.suffix or _plain_suffix(contents.images)
        name = names.in_format(source.with_suffix(""), suffix)
        target = output / name.relative_to(folder)
        if target.is_file() and not force and _is_written(target, contents, model):
            return None
        return decompress_file(source, target, model, force, own)

    return run_on_files(decompress, listing, "Decompressing", progress)


def _plain_suffix(images: list[CodedImage]) -> str:
    """For a file that was made from an array."""
    header = images[0].header
    most_channels = 1 if header.dtype.kind == "b" else 4
    is_picture = header.axes in ("hw", "hwc") and header.page_shape[2] <= most_channels
    is_plain = images[0].metadata.color != "cmyk" and header.dtype.kind != "i"
    return ".png" if len(images) == 1 and is_picture and is_plain else ".tif"


def _is_written(path: Path, contents: FileContents, model: Path | None) -> bool:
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
