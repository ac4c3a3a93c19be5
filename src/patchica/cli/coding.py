"""The codec's commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

import patchica
from patchica.cli import options, summaries
from patchica.cli.terminal import long_job, plain_messages, say
from patchica.common.output import check_file, check_folder
from patchica.common.settings import DEFAULT_QUALITY, Reading, Target

app = typer.Typer()

Model = Annotated[Path | None, typer.Option(help="A model that `patchica train` wrote.")]


@app.command()
def compress(
    image: Annotated[Path, typer.Argument(help="An image of 8 or 16 bits.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .pica file to write.")],
    force: options.Force = False,
    quality: Annotated[
        float | None, typer.Option(help="From 0 to 100.", show_default=str(DEFAULT_QUALITY))
    ] = None,
    psnr: Annotated[float | None, typer.Option(help="Reach this many decibels.")] = None,
    bpp: Annotated[float | None, typer.Option(help="Stay under this many bits a pixel.")] = None,
    model: Model = None,
    embed_model: Annotated[
        bool, typer.Option("--embed-model", help="Put the model into the file.")
    ] = False,
) -> None:
    """Compress an image."""
    from patchica.codec.format.container import unpack
    from patchica.codec.format.model import find_shipped
    from patchica.studies.codec_files import compress_file

    with long_job() as progress:
        target = Target(quality, psnr, bpp)
        file = compress_file(image, output, target, model, embed_model, force, progress)
    say(
        f"Wrote {output}: {len(file.data):,} bytes, {file.bpp:.3f} bits a pixel, "
        f"PSNR {file.psnr:.2f} dB"
    )
    if model and not embed_model and not find_shipped(unpack(file.data).header.model_id):
        say(
            f"Warning: {output} is useless without {model}. Keep that model, or pass "
            "--embed-model to make the file self-contained.",
            err=True,
        )


@app.command()
def decompress(
    file: Annotated[Path, typer.Argument(help="A .pica file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .png or .tif to write.")],
    force: options.Force = False,
    model: Model = None,
) -> None:
    """Decompress a .pica file."""
    from patchica.studies.codec_files import decompress_file

    with plain_messages():
        image = decompress_file(file, output, model, force)
    say(f"Wrote {output}: {summaries.describe_pixels(image.shape, image.itemsize)}")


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
    **settings: Any,
) -> None:
    """Compare sizes with JPEG, JPEG 2000, WebP and AVIF."""
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_folder(output, patchica.Comparison.output_files(), force, files)
        found = patchica.compare(places, model=model, grey=grey, progress=progress, **settings)
        found.save(output, force=force, progress=progress)
    say(summaries.describe_comparison(found.results))
    say(f"\nOpen {output / 'report.html'}")
