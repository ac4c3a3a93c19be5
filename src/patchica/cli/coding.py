"""The codec's commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import patchica
from patchica.cli import coding_summaries, options, summaries
from patchica.cli.terminal import long_job, say
from patchica.common.errors import some_names
from patchica.common.output import check_file, check_folder
from patchica.common.settings import GOOD_QUALITY, Reading, Target

if TYPE_CHECKING:
    from patchica.studies.codec_folders import FolderRun

app = typer.Typer()

_MOST_NAMED = 20

Model = Annotated[Path | None, typer.Option(help="A model that `patchica train` wrote.")]


@app.command()
def compress(
    image: Annotated[Path, typer.Argument(help="An image or stack of up to 16 bits, or a folder.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The .pica file, or the folder, to write.")
    ],
    force: options.Force = False,
    max_error: Annotated[
        int | None, typer.Option(help="Let no sample be off by more than this.")
    ] = None,
    quality: Annotated[
        float | None, typer.Option(help=f"Lossy, from 0 to 100; {GOOD_QUALITY} looks clean.")
    ] = None,
    psnr: Annotated[float | None, typer.Option(help="Lossy: reach this many decibels.")] = None,
    bpp: Annotated[
        float | None, typer.Option(help="Lossy: stay under this many bits a pixel.")
    ] = None,
    axes: Annotated[
        str | None,
        typer.Option(help="Of a .npy or .mat array: k pages, h rows, w columns, c channels."),
    ] = None,
    strip: Annotated[
        bool,
        typer.Option("--strip", help="Leave out EXIF, GPS, text, and OME, GeoTIFF and FITS tags."),
    ] = False,
    model: Model = None,
    embed_model: Annotated[
        bool, typer.Option("--embed-model", help="Put the model into the file.")
    ] = False,
) -> None:
    """Compress an image or a folder: exactly, unless you ask for loss."""
    from patchica.codec.encoder.compression import Request
    from patchica.codec.format.model import chosen_model, find_shipped
    from patchica.studies.codec_files import Compressing, compress_file
    from patchica.studies.codec_folders import FolderRun, compress_folder

    with long_job() as progress:
        request = Request(Target(quality, psnr, bpp, max_error), model, embed_model)
        settings, notes = Compressing(request, axes, strip, force), request.notes
        apart = model and request.target.uses_model and not embed_model
        if apart and not find_shipped(chosen_model(model).id):
            notes.append(
                f"{output} is useless without {model}. Keep that model, or pass --embed-model to "
                "make the file self-contained."
            )
        if is_folder := image.is_dir():
            run = compress_folder(image, output, settings, progress)
        else:
            run = FolderRun([], [compress_file(image, output, settings, progress)])
    lossy = not request.target.is_exact
    for file in run.written if lossy or not is_folder else ():
        say(coding_summaries.describe_compressed(file, lossy))
    if is_folder:
        say(coding_summaries.describe_compressed_folder(run, output, lossy))
    _finish(run, notes, "images")


@app.command()
def decompress(
    file: Annotated[Path, typer.Argument(help="A .pica file, or a folder of them.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The file (.png, .tif, .fits...) or folder to write."),
    ],
    force: options.Force = False,
    model: Model = None,
) -> None:
    """Decompress a .pica file, or a folder of them into their own formats."""
    from patchica.studies.codec_files import decompress_file
    from patchica.studies.codec_folders import FolderRun, decompress_folder

    with long_job() as progress:
        if is_folder := file.is_dir():
            run = decompress_folder(file, output, model, force, progress)
        else:
            run = FolderRun([], [decompress_file(file, output, model, force, progress)])
    if is_folder:
        say(coding_summaries.describe_folder(run, output))
    else:
        say(coding_summaries.describe_decompressed(run.written[0]))
    _finish(run, [], ".pica files")


def _finish(run: "FolderRun[Any]", notes: list[str], kind: str) -> None:
    notes = [*notes, *(note for file in run.written for note in file.notes)]
    if run.left_out:
        names = some_names(run.left_out, _MOST_NAMED)
        notes.append(f"Left out, as hidden or no {kind} that this command reads: {names}.")
    for note in notes:
        say(f"Warning: {note}", err=True)
    for failure in run.failures:
        say(f"Error: {failure}", err=True)
    if run.failures:
        raise typer.Exit(1)


@app.command()
@options.with_settings(Reading)
def train(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    images: options.Images = None,
    sample: options.Sample = False,
    force: options.Force = False,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from nothing, not from the default model.")
    ] = False,
    amount: Annotated[float, typer.Option(help="Multiplies the examples and the time.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Seed of all random choices.")] = 0,
    **settings: Any,
) -> None:
    """Learn a codec model for a collection of images."""
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_file(output, force, files)
        model = patchica.train(
            places,
            from_scratch=from_scratch,
            amount=amount,
            seed=seed,
            progress=progress,
            **settings,
        )
        model.save(output, force=force)
    say(summaries.describe_model(model))
    say(f"\nWrote {output}")


@app.command()
@options.with_settings(Reading)
def compare(
    output: options.Folder,
    images: options.Images = None,
    sample: options.Sample = False,
    force: options.Force = False,
    model: Model = None,
    grey: Annotated[bool, typer.Option("--grey", "--gray", help="Code only the luma.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Compare exact and bounded-error sizes.")
    ] = False,
    max_error: Annotated[
        int | None, typer.Option(help="The bound that --exact tries.", show_default="2")
    ] = None,
    **settings: Any,
) -> None:
    """Compare sizes with JPEG, JPEG 2000, WebP and AVIF, or with PNG, JPEG XL and JPEG-LS."""
    from patchica.studies.compare_exact import ExactComparison

    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        kind = ExactComparison if exact else patchica.Comparison
        check_folder(output, kind.output_files(), force, files)
        found = patchica.compare(
            places,
            model=model,
            grey=grey,
            exact=exact,
            max_error=max_error,
            progress=progress,
            **settings,
        )
        found.save(output, force=force, progress=progress)
    if exact:
        say(summaries.describe_exact_comparison(found.results))
    else:
        say(summaries.describe_comparison(found.results))
    say(f"\nOpen {output / 'report.html'}")
