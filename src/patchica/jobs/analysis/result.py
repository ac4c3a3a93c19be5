"""The result of `analyze`, with its files and its report."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from patchica.common.arrays import Array
from patchica.common.layouts import spelt_size
from patchica.dependence.conditional import Conditionals
from patchica.dependence.correlation import NOTABLE, linear_conditionals
from patchica.dependence.histograms import ResponseHistograms
from patchica.dependence.modelling import STATISTICS
from patchica.dependence.partners import Partners
from patchica.dependence.shape_modelling import ShapeDependence
from patchica.dependence.survival import ScramblingControl
from patchica.gabor.tuning import filter_fits
from patchica.jobs.analysis import (
    component_figures,
    model_figures,
    published,
    response_figures,
    structure_figures,
    verdicts,
)
from patchica.jobs.analysis.archive import archive_bytes
from patchica.jobs.analysis.explorer import explorer_data
from patchica.jobs.analysis.findings import Findings
from patchica.jobs.analysis.summary import AnalysisSummary
from patchica.jobs.learning.settings import method_name
from patchica.report.rendering import Report
from patchica.report.saving import DataFiles, Result


def _report_values(found: "Analysis") -> dict[str, Any]:
    return found.results | {
        "dependence": found.summary.dependence,
        "scrambling": found.summary.scrambling,
        "structure": found.summary.structure,
        "grid": found.basis.grid,
        "method": method_name(found.basis.meta),
        "paper": published,
        "verdicts": verdicts,
        "features": found.features.to_dict("records"),
        "filters": filter_fits(found.features).to_dict("records"),
        "modelled": found.modelled,
        "size": spelt_size(found.basis.shape),
        "notable_correlation": NOTABLE,
        "pair_count": len(found.pairs),
        "best_weights": found.shape_models.best["variance"].weights.size,
        "explorer": explorer_data(found, found.partners, found.all_pairs),
    }


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Findings, Result[AnalysisSummary]):
    """What `analyze` found, or `load_analysis` read. In a notebook it shows as its report.

    Attributes
    ----------
    basis : Basis
        The k components.
    features : DataFrame
        A row for each component, as in ``features.csv``.
    pairs : DataFrame
        A row for each ordered pair of selected features, as in ``pairs.csv``.
    conditionals : Conditionals
        The ``mean`` and ``variance`` of each component while another is active, (k, k) each.
    models : dict
        The paper's product model of "variance" and of "mean".
    shape_models : ShapeDependence
        The ``best`` and the ``readable`` models, which need no Gabor fits.
    partners : Partners
        Each component's strongest partners, and their joint histograms.
    histograms : ResponseHistograms
        The ``edges`` of the bins, and each component's ``densities`` in them.
    correlations : ndarray of shape (k, k), or None
        With `basis` or an overcomplete one, those of the responses.
    scrambling : ScramblingControl or None
        With `full`, the conditional statistics of the ``real`` and of the ``scrambled`` images.
    summary : AnalysisSummary
        The errors, counts, settings and inputs, as records. ``results`` has the same as a dict.

    Examples
    --------
    >>> import tempfile
    >>> import patchica
    >>> result = patchica.analyze(patchica.sample_photographs(), patch_size=5, patches=9000)
    >>> result.features[["orientation", "frequency"]].shape
    (24, 2)
    >>> result.results["activation"]["threshold"]
    3.0
    >>> result.plot("tuning").axes[0].get_ylabel()
    'Features, count'
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(folder)
    """

    shape_models: ShapeDependence
    partners: Partners
    histograms: ResponseHistograms
    correlations: Array | None
    scrambling: ScramblingControl | None

    data_files: ClassVar[DataFiles["Analysis"]] = {
        "basis.npz": lambda found: found.basis,
        "features.csv": lambda found: found.features,
        "pairs.csv": lambda found: found.pairs,
        "all_pairs.csv": lambda found: found.all_pairs,
        "analysis.npz": archive_bytes,
        "results.json": lambda found: found.results,
    }
    report: ClassVar[Report["Analysis"]] = Report(
        template="jobs/analysis/templates/analysis.html",
        figures={
            "filters": component_figures.filters,
            "features": component_figures.features,
            "mean_patches": lambda canvas, found: component_figures.mean_patches(
                canvas, found, found.summary.activation.threshold
            ),
            "distance": lambda canvas, found: structure_figures.distance(
                canvas, found, found.summary.structure
            ),
            "maps": structure_figures.maps,
            "ranking": component_figures.explained_variance,
            "stability": component_figures.stability,
            "gabor_fits": component_figures.fits_to_features,
            "filter_fits": component_figures.fits_to_filters,
            "tuning": component_figures.tuning,
            "tiling": component_figures.tiling,
            "orientation": component_figures.orientation,
            "phase": component_figures.phase,
            "responses": lambda canvas, found: response_figures.responses(canvas, found.histograms),
            "bow_ties": lambda canvas, found: response_figures.bow_ties(
                canvas, found.partners, found.conditionals
            ),
            "correlation": lambda canvas, found: response_figures.correlation(
                canvas, found.correlations, found.conditionals
            ),
            "scrambling": lambda canvas, found: response_figures.scrambling(
                canvas, found.scrambling
            ),
            "curves": model_figures.curves,
            "link": model_figures.link,
            "readable_curves": lambda canvas, found: model_figures.readable_curves(
                canvas, found.shape_models.readable
            ),
            "thresholds": lambda canvas, found: model_figures.thresholds(
                canvas, found.summary.thresholds
            ),
        },
        values=_report_values,
    )

    def __repr__(self) -> str:
        return f"<Analysis of {len(self.features)} components and {len(self.pairs):,} pairs>"

    @property
    def all_pairs(self) -> pd.DataFrame:
        """A row for each ordered pair of components, selected or not, as in ``all_pairs.csv``."""
        i, j = np.nonzero(~np.eye(len(self.features), dtype=bool))
        columns = {"i": i, "j": j}
        for name, statistic in STATISTICS.items():
            columns[name] = statistic(self.conditionals)[i, j]
        for name, predicted in self.shape_models.predicted.items():
            columns[f"{name}_best_held_out"] = predicted[i, j]
        if self.correlations is not None:
            columns["correlation"] = self.correlations[i, j]
        for suffix, conditionals in self._controls().items():
            for name, statistic in STATISTICS.items():
                columns[f"{name}_{suffix}"] = statistic(conditionals)[i, j]
        return pd.DataFrame(columns)

    def _controls(self) -> dict[str, Conditionals]:
        controls = {}
        if self.correlations is not None:
            controls["linear"] = linear_conditionals(self.correlations, self.conditionals)
        if self.scrambling is not None and self.summary.provenance.settings.scramble:
            controls["unscrambled"] = self.scrambling.real
        elif self.scrambling is not None:
            controls["scrambled"] = self.scrambling.scrambled
        return controls
