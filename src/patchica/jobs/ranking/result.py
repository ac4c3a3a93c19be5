"""The result of `rank`, with its files and its report."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from patchica.basis.record import Basis
from patchica.drawing.mosaics import square_mosaic
from patchica.jobs.ranking import figures
from patchica.jobs.ranking.picture import ExamplePicture
from patchica.jobs.ranking.summary import RankingSummary
from patchica.principal.measurements import Measurements
from patchica.report.rendering import Report
from patchica.report.saving import DataFiles, Result


def _report_values(found: "Ranks") -> dict[str, Any]:
    components = found.components.to_dict("records")
    return found.results | {"components": components, "measured": found.measurements}


@dataclass(frozen=True, eq=False, repr=False)
class Ranks(Result[RankingSummary]):
    """What `rank` found. In a notebook it shows as its report.

    Attributes
    ----------
    basis : Basis
        The components, in the order asked for.
    components : DataFrame
        A row for each component with its scores, as in ``components.csv``.
    rate_distortion : DataFrame
        The curve of each transform on held-out patches, as in ``rate_distortion.csv``.
    measurements : Measurements
        The transforms in each order, and the tables of the paper's section 5.
    picture : ExamplePicture
        The part of an image that the report reconstructs.
    summary : RankingSummary
        The differences from PCA, the settings and the inputs, as records. ``results`` has the same
        as a dict.

    Examples
    --------
    >>> import patchica
    >>> ranks = patchica.rank(patchica.sample_photographs(), patch_size=3, patches=3000)
    >>> ranks.components["energy"].is_monotonic_decreasing
    True
    >>> ranks.truncation["kept"].tolist()
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    """

    basis: Basis
    components: pd.DataFrame
    rate_distortion: pd.DataFrame
    measurements: Measurements
    picture: ExamplePicture

    data_files: ClassVar[DataFiles["Ranks"]] = {
        "basis.npz": lambda found: found.basis,
        "components.csv": lambda found: found.components,
        "truncation.csv": lambda found: found.truncation,
        "quantization.csv": lambda found: found.quantization,
        "dropping.csv": lambda found: found.dropping,
        "rate_distortion.csv": lambda found: found.rate_distortion,
        "results.json": lambda found: found.results,
    }
    report: ClassVar[Report["Ranks"]] = Report(
        template="jobs/ranking/templates/ranks.html",
        figures={
            "features": lambda canvas, found: square_mosaic(
                canvas, found.basis.basis, "Ranked basis"
            ),
            "truncation": lambda canvas, found: figures.truncation(canvas, found.measurements),
            "reconstructions": lambda canvas, found: figures.reconstructions(
                canvas, found.measurements, found.picture
            ),
            "entropies": lambda canvas, found: figures.entropies(canvas, found.measurements),
            "rate_distortion": lambda canvas, found: figures.rate_distortion(
                canvas, found.rate_distortion
            ),
        },
        values=_report_values,
    )

    def __repr__(self) -> str:
        return f"<Ranks of {len(self.components)} components>"

    @property
    def truncation(self) -> pd.DataFrame:
        """The error for each order and number of components kept, as in ``truncation.csv``."""
        return self.measurements.truncation

    @property
    def quantization(self) -> pd.DataFrame:
        """Rates and errors of PCA and ICA at each bit depth, as in ``quantization.csv``."""
        return self.measurements.quantization

    @property
    def dropping(self) -> pd.DataFrame:
        """Rates and errors as the last components are dropped, as in ``dropping.csv``."""
        return self.measurements.dropping
