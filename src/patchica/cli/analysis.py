"""The commands that study images and filters."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import patchica
from patchica.cli import options, summaries
from patchica.cli.analysis_summary import describe_analysis
from patchica.cli.terminal import long_job, say
from patchica.common.output import check_file, check_folder, staged
from patchica.common.settings import (
    MIN_SEEDS,
    THRESHOLD,
    Learning,
    Machines,
    Paper,
    Ranking,
    Separation,
)

app = typer.Typer()

_papers = partial(typer.Option, show_default="the paper's")


@app.command()
@options.with_settings(Learning, Machines)
def analyze(
    output: options.Folder,
    images: options.Images = None,
    sample: options.Sample = False,
    force: options.Force = False,
    threshold: Annotated[
        float, typer.Option(help="A component is active beyond this many standard deviations.")
    ] = THRESHOLD,
    full: Annotated[
        bool, typer.Option("--full", help="Also train perceptrons, and vary the threshold.")
    ] = False,
    runs: Annotated[
        int, typer.Option(help="Run ICA this often, for each component's stability.")
    ] = 1,
    **settings: Any,
) -> None:
    """Learn a basis, fit Gabors and model the dependencies."""
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_folder(output, patchica.Analysis.output_files(), force, files)
        found = patchica.analyze(
            places, threshold=threshold, full=full, runs=runs, progress=progress, **settings
        )
        found.save(output, force=force, progress=progress)
    say(summaries.describe_basis(found.basis))
    say(describe_analysis(found.results))
    say(f"\nOpen {output / 'report.html'}")


@app.command()
@options.with_settings(Learning, Machines)
def learn(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    images: options.Images = None,
    sample: options.Sample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Learn only the basis."""
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_file(output, force, files)
        basis = patchica.learn(places, progress=progress, **settings)
        basis.save(output, force=force)
    say(summaries.describe_basis(basis))
    say(f"\nWrote {output}")


@app.command()
def gabor(
    bank: Annotated[Path, typer.Argument(help="A .npy, .npz, .mat or .safetensors file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv file to write.")],
    report: Annotated[
        Path | None, typer.Option(help="A folder for a page with the fits and the tuning figures.")
    ] = None,
    force: options.Force = False,
    key: Annotated[str | None, typer.Option(help="Which array of the file.")] = None,
    axes: Annotated[
        str | None,
        typer.Option(help="k filters, h rows, w columns, c channels: kchw, or wh,k if flattened."),
    ] = None,
    shape: Annotated[
        tuple[int, int] | None,
        typer.Option(help="Of flattened filters that aren't square.", metavar="HEIGHT WIDTH"),
    ] = None,
) -> None:
    """Fit Gabors to any filter bank, and measure its tuning."""
    from patchica.gabor.fitting import fit_bank
    from patchica.studies.workbench import open_bank

    with long_job() as progress:
        check_file(output, force, [bank])
        opened = open_bank(bank, key, axes, shape)
        table = fit_bank(opened.filters, progress).rename_axis("component").reset_index()
        if report:
            from patchica.studies.bank_report import BankReport

            found = BankReport(
                opened.filters, table, opened.origin, opened.kind, input_files=[bank]
            )
            found.save(report, force=force, progress=progress)
        with staged(output, force) as draft:
            table.to_csv(draft, index=False)
    say(summaries.describe_bank(opened, table))
    figures = f"Open {report / 'report.html'}" if report else "For figures, add --report DIR."
    say(f"\nWrote {output}. {figures}")


@app.command()
@options.with_settings(Ranking)
def rank(
    output: options.Folder,
    images: options.Images = None,
    sample: options.Sample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Rank the components, and measure how well they code."""
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample)
        check_folder(output, patchica.Ranks.output_files(), force, files)
        found = patchica.rank(places, progress=progress, **settings)
        found.save(output, force=force, progress=progress)
    say(summaries.describe_basis(found.basis))
    say(summaries.describe_ranks(found.results))
    say(f"\nOpen {output / 'report.html'}")


@app.command()
@options.with_settings(Separation, without=("patch_size", "patches", "color", "components", "fun"))
def reproduce(
    paper: Annotated[Paper, typer.Argument(help="inki or arlt-brause.", metavar="PAPER")],
    images: options.Images = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The folder to write.", show_default="out/PAPER"),
    ] = None,
    sample: options.Sample = False,
    force: options.Force = False,
    seeds: Annotated[int, typer.Option(help="How many runs, from --seed up.")] = MIN_SEEDS,
    patch_size: Annotated[int | None, _papers(help="Side of a patch in pixels.")] = None,
    patches: Annotated[int | None, _papers(help="How many patches to sample.")] = None,
    **settings: Any,
) -> None:
    """Repeat a paper's experiments, and judge its claims. Without IMAGES, on the samples."""
    from patchica.studies.reproduce import REPRODUCTIONS

    output = output or Path("out", paper)
    sizes = {"patch_size": patch_size, "patches": patches}
    settings |= {name: size for name, size in sizes.items() if size is not None}
    with long_job(can_skip=True) as progress:
        places, files = options.chosen_images(images, sample or not images)
        check_folder(output, REPRODUCTIONS[paper].output_files(), force, files)
        found = patchica.reproduce(paper, places, seeds=seeds, progress=progress, **settings)
        found.save(output, force=force, progress=progress)
    say(summaries.describe_claims(found.results))
    say(f"\nOpen {output / 'report.html'}")
