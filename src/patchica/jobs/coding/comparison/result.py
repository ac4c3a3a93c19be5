"""The results of `compare`, with their files and their reports."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from patchica.jobs.coding.comparison import figures
from patchica.jobs.coding.comparison.crops import Crop
from patchica.jobs.coding.comparison.summary import ExactSummary, LossySummary
from patchica.report.rendering import Report
from patchica.report.saving import DataFiles, Result


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result[LossySummary]):
    """What `compare` found of lossy files. In a notebook it shows as its report.

    Attributes
    ----------
    curves : DataFrame
        A row for each coded file with its size, PSNR and SSIM, as in ``curves.csv``.
    crops : list
        For a few images, the same part from each codec at one size of file.
    summary : LossySummary
        The differences in size, as records. ``results`` has the same as a dict.

    Examples
    --------
    >>> import patchica
    >>> image = patchica.read_image(patchica.sample_photographs()[0])[:64, :64]
    >>> comparison = patchica.compare(image)
    >>> list(comparison.summary.rate_against)
    ['JPEG', 'JPEG 2000', 'WebP', 'AVIF']
    """

    curves: pd.DataFrame
    crops: list[list[Crop]]

    data_files: ClassVar[DataFiles["Comparison"]] = {
        "curves.csv": lambda found: found.curves,
        "results.json": lambda found: found.results,
    }
    report: ClassVar[Report["Comparison"]] = Report(
        template="jobs/coding/comparison/templates/comparison.html",
        figures={
            "curves": lambda canvas, found: figures.curves(canvas, found.curves),
            "crops": lambda canvas, found: figures.crops(canvas, found.crops),
        },
        values=lambda found: found.results | {"shown": [row[0].name for row in found.crops]},
    )


@dataclass(frozen=True, eq=False, repr=False)
class ExactComparison(Result[ExactSummary]):
    """What `compare` found of exact and bounded-error files. In a notebook it shows as its report.

    Attributes
    ----------
    sizes : DataFrame
        A row for each coded file with its size, as in ``sizes.csv``.
    summary : ExactSummary
        The differences in size, as records. ``results`` has the same as a dict.

    Examples
    --------
    >>> import patchica
    >>> image = patchica.read_image(patchica.sample_photographs()[0])[:64, :64]
    >>> [table.title for table in patchica.compare(image, exact=True).summary.tables]
    ['Exact', 'Off by at most 2']
    """

    sizes: pd.DataFrame

    data_files: ClassVar[DataFiles["ExactComparison"]] = {
        "sizes.csv": lambda found: found.sizes,
        "results.json": lambda found: found.results,
    }
    report: ClassVar[Report["ExactComparison"]] = Report(
        template="jobs/coding/comparison/templates/exact_comparison.html",
        figures={"sizes": lambda canvas, found: figures.exact_sizes(canvas, found.summary.tables)},
        values=lambda found: found.results,
    )
