"""Opening a saved analysis."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from patchica.basis.record import Basis, load_basis
from patchica.common.errors import InputError
from patchica.common.records import from_json
from patchica.drawing.canvas import UserAxes
from patchica.jobs.analysis.archive import FORMAT, read_archive
from patchica.jobs.analysis.paper import virtual_variances
from patchica.jobs.analysis.result import Analysis
from patchica.jobs.analysis.summary import AnalysisSummary

# The figures that need no more than a basis and its table.
_EARLY_FIGURES = ("filters", "features", "gabor_fits", "tuning", "tiling", "orientation", "phase")

_PLAIN_ICA = {"method": "ica", "subspace_size": 4, "grid": None, "overcompleteness": 2.0}


def load_analysis(folder: str | os.PathLike[str]) -> Analysis:
    """Open a saved analysis, from this release or any earlier one.

    Parameters
    ----------
    folder : path
        Where `Analysis.save` or ``patchica analyze`` wrote it. The images are not needed.

    Returns
    -------
    Analysis
        All that `analyze` returned. A folder from release 0.1.0 has ``basis``, ``features``,
        ``pairs``, ``results`` and the figures of its features; the rest raises an `InputError`.

    Raises
    ------
    InputError
        If a file is missing or damaged, or comes from a later release.

    Examples
    --------
    >>> import tempfile
    >>> import patchica
    >>> result = patchica.analyze(patchica.sample_photographs(), patch_size=5, patches=9000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(folder)
    ...     patchica.load_analysis(folder).mean_patches.shape
    (24, 5, 5)
    """
    path = Path(folder)
    results = _read_results(path)
    basis = load_basis(path / "basis.npz")
    analysis: Analysis
    if "format" in results:
        stored = read_archive(path / "analysis.npz")
        with _named_errors(path / "results.json"):
            summary = from_json(AnalysisSummary, _migrated(results))
        analysis = Analysis(basis=basis, summary=summary, input_files=(), **stored)
    else:
        features, pairs = _read_table(path / "features.csv"), _read_table(path / "pairs.csv")
        analysis = _EarlyAnalysis(basis, features, pairs, results)
    with _named_errors(path):
        _check_one_run(analysis, path)
    return analysis


def _read_results(folder: Path) -> dict[str, Any]:
    path = folder / "results.json"
    if not path.is_file():
        raise InputError(f"{path} is missing. Name the folder that `patchica.analyze` wrote.")
    with _named_errors(path):
        results = json.loads(path.read_bytes())
        if "format" in results and results["format_version"] > FORMAT.version:
            raise FORMAT.too_new(results["format_version"], str(path))
        if "activation" not in results or "claims" in results:
            raise InputError(f"{folder} holds the result of another job than `patchica.analyze`.")
    return results


def _migrated(results: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no choice of method."""
    if results["format_version"] > 1:
        return results
    settings = results["settings"] | _PLAIN_ICA
    return results | {"format_version": FORMAT.version, "settings": settings}


def _read_table(path: Path) -> pd.DataFrame:
    with _named_errors(path):
        return pd.read_csv(path, dtype={"fold": "Int64"})


def _check_one_run(analysis: Analysis, folder: Path) -> None:
    """A file may have been replaced by another run's, or sorted in a spreadsheet."""
    table, of_basis = analysis.features, virtual_variances(analysis.basis)
    in_table = table["virtual_variance"]
    fits_basis = len(in_table) == len(of_basis) and np.allclose(in_table, of_basis, atol=0)
    set_size = analysis.results["activation"]["mean_set_size"]
    if not (fits_basis and np.isclose(table["set_size"].mean(), set_size)):
        raise InputError(
            f"The files in {folder} are not those of one analysis: one was changed or replaced. "
            "Restore it, or run the analysis again."
        )


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it from a copy.") from error


class NotSavedError(InputError, AttributeError):
    """An `AttributeError` too, so that `hasattr` tells what an early analysis has."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"This analysis was saved by an early release, without {what}. Run the analysis again: "
            "with its basis.npz as `basis`, the components stay the same."
        )


class _EarlyAnalysis(Analysis):
    """From a folder without `analysis.npz`."""

    def __init__(
        self, basis: Basis, features: pd.DataFrame, pairs: pd.DataFrame, results: dict[str, Any]
    ) -> None:
        vars(self).update(basis=basis, features=features, pairs=pairs, results=results)

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(Analysis, name) or name in {each.name for each in fields(Analysis)}:
            raise NotSavedError(f"its {name}")
        raise AttributeError(f"'Analysis' object has no attribute {name!r}")

    def plot(self, name: str, ax: UserAxes = None) -> Figure:
        if name in self.report.figures and name not in _EARLY_FIGURES:
            raise NotSavedError(f"the data of the figure {name!r}")
        return super().plot(name, ax)

    def save(self, *_: Any, **__: Any) -> NoReturn:
        raise NotSavedError("the data of its report")

    def _repr_html_(self) -> str | None:
        return None  # A notebook then shows the plain text.
