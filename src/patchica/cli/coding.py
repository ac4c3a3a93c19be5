"""`patchica compress`, `decompress` and `train`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import patchica
from patchica.cli import coding_summaries, options
from patchica.cli.folder_runs import describe_folder, finish
from patchica.cli.image_jobs import ImageCommand
from patchica.cli.summaries import describe_model
from patchica.cli.terminal import long_job, say
from patchica.codec.settings import Decompression
from patchica.common.errors import collected_notes
from patchica.common.settings import Reading
from patchica.jobs.coding.settings import FileCompression, TrainingSettings


@options.with_options(FileCompression)
def compress(
    image: Annotated[Path, typer.Argument(help="An image or stack of up to 16 bits, or a folder.")],
    *,
    output: Annotated[Path, options.output_option(".pica file, or the folder,")],
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Compress an image or a folder: exactly, unless you ask for loss."""
    from patchica.jobs.coding.compressing import compress_file, compress_folder, model_notes
    from patchica.jobs.folder_runs import FolderRun

    is_folder = image.is_dir()
    with long_job() as progress:
        asked = FileCompression(**settings)
        notes = model_notes(asked, output)
        if is_folder:
            with collected_notes(notes):  # They hold for the files that an interrupted run leaves.
                run = compress_folder(image, output, asked, force, progress)
        else:
            run = FolderRun([compress_file(image, output, asked, force, progress)])
    lossy = not asked.is_exact
    if lossy or not is_folder:
        for file in run.written:
            say(coding_summaries.describe_compressed(file, lossy))
    if is_folder:
        say(coding_summaries.describe_compressed_folder(run, output, lossy))
    finish(run, notes, "images")


@options.with_options(Decompression)
def decompress(
    file: Annotated[Path, typer.Argument(help="A .pica file, or a folder of them.")],
    *,
    output: Annotated[Path, options.output_option("file (.png, .tif, .fits...) or folder")],
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Decompress a .pica file, or a folder of them into their own formats."""
    from patchica.jobs.coding.decompressing import decompress_file, decompress_folder
    from patchica.jobs.folder_runs import FolderRun

    is_folder, model = file.is_dir(), settings["model"]
    with long_job() as progress:
        if is_folder:
            run = decompress_folder(file, output, model, force, progress)
        else:
            run = FolderRun([decompress_file(file, output, model, force, progress)])
    if is_folder:
        say(describe_folder(run, output))
    else:
        say(coding_summaries.describe_decompressed(run.written[0]))
    finish(run, [], ".pica files")


@options.with_options(TrainingSettings, Reading)
def train(
    images: options.ImagePlaces = None,
    *,
    output: options.OutputArchive,
    sample: options.UseSample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Learn a codec model for a collection of images."""
    command = ImageCommand(images, sample, output, force)
    model = command.into_file(partial(patchica.train, **settings))
    say(describe_model(model))
    say(f"\nWrote {output}")
