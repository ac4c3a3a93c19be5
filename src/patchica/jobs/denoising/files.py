"""Denoising a file or a folder, with the metadata kept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from patchica.common.arrays import Array
from patchica.common.errors import InputError, each_once
from patchica.common.output import check_file
from patchica.common.progress import Progress, share_of
from patchica.denoising.tiles import STAGE
from patchica.images.formats import files
from patchica.images.formats.colors import has_color_codes, is_color_scale, without_color_codes
from patchica.images.formats.quantities import Quantity, none_marked
from patchica.images.formats.stored import StoredImage
from patchica.jobs.denoising.channels import MeasuredImage, Page
from patchica.jobs.denoising.levels import NoiseLevel
from patchica.jobs.denoising.pages import PageWork
from patchica.jobs.denoising.settings import Denoising
from patchica.jobs.folder_runs import FolderRun, OutputNames, list_folder, run_on_files


@dataclass(frozen=True)
class Denoised:
    output: Path
    levels: list[NoiseLevel]  # of each image in the file, but for masks and smaller copies
    notes: list[str]


class _Source(NamedTuple):
    path: Path
    images: list[StoredImage]
    quantities: list[Quantity]
    notes: list[str]


def denoise_file(
    source: Path, output: Path, settings: Denoising, force: bool, progress: Progress
) -> Denoised:
    if not source.is_file():  # First, as a folder would have had a folder for its output.
        raise InputError(f"{source} is not a file. Check the path.")
    check_file(output, force, [source])
    files.check_written_format(output)
    return _write(_read(source, settings.axes), output, settings, force, progress)


def denoise_folder(
    folder: Path, output: Path, settings: Denoising, force: bool, progress: Progress
) -> FolderRun[Denoised]:
    """Each file keeps its name and format, unless that format is not written, as JPEG is not."""
    if output.exists() and output.samefile(folder):
        raise InputError(f"{output} is the input. Choose another output.")
    listing = list_folder(folder, output, files.image_suffix, "images")
    names, inputs = OutputNames(listing.sources), {path.resolve() for path in listing.sources}

    def denoise(path: Path, own: Progress) -> Denoised:
        source = _read(path, settings.axes)
        suffix = source.images[0].metadata.suffix or ""
        name = names.in_format(path, suffix if files.is_written(suffix) else ".tif")
        target = output / name.relative_to(folder)
        check_file(target, force, inputs & {target.resolve()})
        return _write(source, target, settings, force, own)

    return run_on_files(denoise, listing, STAGE, progress)


def _read(path: Path, axes: str | None) -> _Source:
    images, quantities = files.read_measured(path, axes)
    notes = []
    lost = [name for image in images for name in image.not_kept]
    if lost := lost + [f"{name} beside it" for name in quantities[0].sidecars]:
        notes.append(f"Not kept of {path}: {each_once(lost)}.")
    if axes and images[0].metadata.suffix != ".npy":
        notes.append(f"`axes` was not used for {path}, which states its own.")
    for index, image in enumerate(images):
        if has_color_codes(image) and not is_color_scale(image.metadata.palette):
            images[index] = without_color_codes(image)
            quantities[index] = replace(quantities[index], no_data=none_marked)
            notes.append(f"{path} has a palette or a transparent colour, and became RGB(A).")
    return _Source(path, images, quantities, list(dict.fromkeys(notes)))


def _write(
    source: _Source, output: Path, settings: Denoising, force: bool, progress: Progress
) -> Denoised:
    images = list(source.images)
    works = []
    for index, (image, quantity) in enumerate(zip(images, source.quantities, strict=True)):
        is_mask = image.dtype.kind == "b" and any(each.dtype.kind != "b" for each in images)
        if quantity.is_picture and not is_mask:
            work = PageWork(MeasuredImage(image, quantity), settings, str(source.path))
            works.append(work)
            pages = partial(_pages, work, share_of(progress, index, len(images)))
            images[index] = replace(image, pages=pages)
    if not works:
        raise InputError(f"{source.path} holds only masks. They have no noise to remove.")
    lost = files.save_stored(output, images, source.path, force)
    levels = [work.level for work in works if not work.image.quantity.is_reduced]
    notes = [note for work in works for note in work.notes]
    return Denoised(output, levels, list(dict.fromkeys(source.notes + notes + lost)))


def _pages(work: PageWork, progress: Progress) -> Iterator[Array]:
    """As the writer asks for them, so that a stack is never in memory."""
    return work.denoised(map(Page, work.image.stored.pages()), progress)
