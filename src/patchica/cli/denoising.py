"""`patchica denoise`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from patchica.cli import options
from patchica.cli.folder_runs import describe_folder, finish
from patchica.cli.terminal import long_job, say
from patchica.jobs.denoising.settings import Denoising

if TYPE_CHECKING:
    from patchica.common.arrays import Array
    from patchica.jobs.denoising.files import Denoised

_SHARED = 2.5  # times sigma: low frequencies that stand so high are not its white noise
_MOST_CHANNELS = 4  # whose numbers are listed. More are given as a range.


@options.with_options(Denoising)
def denoise(
    image: Annotated[Path, typer.Argument(help="An image or stack, or a folder.")],
    *,
    output: Annotated[Path, options.output_option("file (.png, .tif, .fits...) or folder")],
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Remove noise from an image or a folder, and keep its units and metadata."""
    from patchica.jobs.denoising.files import denoise_file, denoise_folder
    from patchica.jobs.folder_runs import FolderRun

    is_folder = image.is_dir()
    with long_job() as progress:
        asked = Denoising(**settings)
        if is_folder:
            run = denoise_folder(image, output, asked, force, progress)
        else:
            run = FolderRun([denoise_file(image, output, asked, force, progress)])
    for file in run.written:
        say(f"Wrote {file.output}: {_describe_noise(file, asked)}")
    if is_folder:
        say(describe_folder(run, output))
    finish(run, [], "images")


def _describe_noise(file: "Denoised", settings: Denoising) -> str:
    import numpy as np

    sigma, gain, offset, coarse = (
        np.concatenate([np.ravel(getattr(level, name)) for level in file.levels])
        for name in ("sigma", "gain", "offset", "coarse")
    )
    if settings.sigma is not None:
        return f"noise of sigma {settings.sigma:g}, as given"
    if not sigma.any():
        return "no noise found, so nothing was changed"
    has_gain = np.isfinite(gain)
    if not has_gain.any():
        text = f"estimated noise of sigma {_numbers(sigma)}"
        if (coarse > _SHARED * sigma).any():
            text += (
                f". Low frequencies have {_numbers(coarse[sigma > 0])}: if that is no texture but "
                "noise, as in CT, give it as --sigma"
            )
        return text
    others = "" if has_gain.all() else f"; no gain in {(~has_gain).sum()} of {len(gain)} planes"
    return (
        f"estimated gain {_numbers(gain[has_gain])}; offset {_numbers(offset[has_gain])}; "
        f"sigma {_numbers(sigma)} at the median brightness{others}"
    )


def _numbers(values: "Array") -> str:
    if len(values) <= _MOST_CHANNELS:
        return ", ".join(f"{value:.4g}" for value in values)
    return f"{values.min():.4g} to {values.max():.4g}"
