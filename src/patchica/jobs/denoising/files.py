"""Denoising a file or a folder, with the metadata kept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from patchica.common.arrays import Array
from patchica.common.errors import InputError, require_file
from patchica.common.output import check_file
from patchica.common.progress import Progress, share_of
from patchica.denoising.tiles import STAGE
from patchica.images.formats import files
from patchica.images.formats.colors import has_color_codes, is_color_scale, without_color_codes
from patchica.images.formats.quantities import none_marked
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
    images: list[MeasuredImage]
    notes: list[str]


def denoise_file(
    source: Path, output: Path, settings: Denoising, force: bool, progress: Progress
) -> Denoised:
    require_file(source)  # First, as a folder would have had a folder for its output.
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
        suffix = source.images[0].stored.metadata.suffix or ""
        name = names.in_format(path, suffix if files.is_written(suffix) else ".tif")
        target = output / name.relative_to(folder)
        check_file(target, force, inputs & {target.resolve()})
        return _write(source, target, settings, force, own)

    return run_on_files(denoise, listing, STAGE, progress)


def _read(path: Path, axes: str | None) -> _Source:
    stored, quantities = files.read_measured(path, axes)
    beside = (f"{name} beside it" for name in quantities[0].sidecars)
    stored[-1] = replace(stored[-1], not_kept=(*stored[-1].not_kept, *beside))
    source = _Source(path, [], files.reading_notes(path, stored, axes))
    for image, quantity in zip(stored, quantities, strict=True):
        if has_color_codes(image) and not is_color_scale(image.metadata.palette):
            image, quantity = without_color_codes(image), replace(quantity, no_data=none_marked)
            source.notes.append(f"{path} has a palette or a transparent colour, and became RGB(A).")
        source.images.append(MeasuredImage(image, quantity))
    return source


def _write(
    source: _Source, output: Path, settings: Denoising, force: bool, progress: Progress
) -> Denoised:
    images = [image.stored for image in source.images]
    has_amounts = any(image.dtype.kind != "b" for image in images)
    works = []
    for index, image in enumerate(source.images):
        is_mask = has_amounts and image.stored.dtype.kind == "b"
        if image.quantity.is_picture and not is_mask:
            work = PageWork(image, settings, str(source.path))
            works.append(work)
            pages = partial(_pages, work, share_of(progress, index, len(images)))
            images[index] = replace(image.stored, pages=pages)
    if not works:
        raise InputError(f"{source.path} holds only masks. They have no noise to remove.")
    lost = files.save_stored(output, images, source.path, force)
    levels = [work.level for work in works if not work.image.quantity.is_reduced]
    notes = [note for work in works for note in work.notes]
    return Denoised(output, levels, list(dict.fromkeys(source.notes + notes + lost)))


def _pages(work: PageWork, progress: Progress) -> Iterator[Array]:
    """As the writer asks for them, so that a stack is never in memory."""
    image = work.image
    return work.denoised(map(Page, image.stored.pages(), image.quantity.masks()), progress)
