"""`patchica gabor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from patchica.cli import options
from patchica.cli.summaries import aligned
from patchica.cli.terminal import long_job, say
from patchica.common.layouts import spelt_size
from patchica.common.output import check_file, staged
from patchica.jobs.banks.settings import BankSettings

if TYPE_CHECKING:
    from pandas import DataFrame

    from patchica.jobs.banks.run import Bank


@options.with_options(BankSettings)
def gabor(
    bank: Annotated[Path, typer.Argument(help="A .npy, .npz, .mat or .safetensors file.")],
    *,
    output: Annotated[Path, options.output_option(".csv file")],
    report: Annotated[
        Path | None, typer.Option(help="A folder for a page with the fits and the tuning figures.")
    ] = None,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Fit Gabors to any filter bank, and measure its tuning."""
    from patchica.gabor.fitting import fit_bank
    from patchica.jobs.banks.run import open_bank

    with long_job() as progress:
        check_file(output, force, [bank])
        opened = open_bank(bank, BankSettings(**settings))
        fits = fit_bank(opened.filters, progress).rename_axis("component").reset_index()
        if report:
            from patchica.jobs.banks.result import BankFits  # Matplotlib takes a while to load.

            BankFits(opened, fits, input_files=[bank]).save(report, force=force, progress=progress)
        with staged(output, force) as draft:
            fits.to_csv(draft, index=False)
    say(_describe_bank(opened, fits))
    figures = f"Open {report / 'report.html'}" if report else "For figures, add --report DIR."
    say(f"\nWrote {output}. {figures}")


def _describe_bank(bank: "Bank", fits: "DataFrame") -> str:
    counts = fits["status"].value_counts()
    return aligned(
        Bank=bank.origin,
        Filters=f"{len(fits)} of {spelt_size(bank.filters.shape[1:])}",
        Fits=", ".join(f"{count} {status}" for status, count in counts.items()),
    )
