"""What each result with a report can do: be saved, be plotted, and show in a notebook."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from patchica.basis.record import Basis
from patchica.common.errors import InputError, require_choice
from patchica.common.output import check_folder, staged
from patchica.common.progress import Progress, silent
from patchica.common.records import as_json
from patchica.drawing.canvas import UserAxes, plot
from patchica.report.rendering import NoSuchFigureError, Record, Report

Summary = TypeVar("Summary")

Content = pd.DataFrame | Basis | dict[str, Any] | bytes
DataFiles = Mapping[str, Callable[[Record], Content]]
"""The name of each file beside the report, and which part of the result it holds."""

_FORMULA_START = r"^(?=[-=+@\t\r])"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Saveable:
    """A record with a report. A subclass says which, and which files go with it."""

    report: ClassVar[Report[Any]]
    data_files: ClassVar[DataFiles[Any]]

    input_files: Sequence[Path]  # which no output may replace

    @classmethod
    def output_files(cls) -> list[str]:
        """All the files that `save` may write, by their paths in its folder."""
        return [*cls.data_files, *cls.report.files]

    def save(
        self, folder: str | os.PathLike[str], *, force: bool = False, progress: Progress = silent
    ) -> None:
        """Write the report, its figures and the data. They appear whole or not at all.

        Parameters
        ----------
        folder : path
            A folder that is new or empty.
        force : bool, default=False
            Write into any folder, and replace an earlier result's files but nothing else.
        progress : callable, optional
            Called with the name of a stage and the share of it that is done, from 0 to 1.
        """
        check_folder(Path(folder), self.output_files(), force, self.input_files)
        with staged(Path(folder), force) as draft:
            draft.mkdir()

            def write_data(name: str) -> None:
                _write(self.data_files[name](self), draft / name)

            data = [partial(write_data, name) for name in self.data_files]
            self.report.write(self, draft, progress, data)
            outdated = [name for name in self.output_files() if not (draft / name).exists()]
        for name in outdated:  # Such as a figure that only an earlier run's options gave.
            Path(folder, name).unlink(missing_ok=True)

    def plot(self, name: str, ax: UserAxes = None) -> Figure:
        """Draw one of the report's figures.

        Parameters
        ----------
        name : str
            The figure's name in the saved ``figures/``, without a suffix.
        ax : Axes or sequence of Axes, optional
            Where to draw. A figure of several panels takes one for each, or divides a single one
            among them. By default it gets a new pyplot figure.

        Returns
        -------
        Figure
            The Matplotlib figure that it was drawn in.
        """
        require_choice("The figure", name, tuple(self.report.figures))
        try:
            return plot(lambda canvas: self.report.figures[name](canvas, self), ax)
        except NoSuchFigureError as error:
            raise InputError(f"This result has no figure {name!r}: {error}.") from None

    def _repr_html_(self) -> str | None:
        return self.report.framed(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Saveable, Generic[Summary]):
    """One with `results` for `data_files` to write. The type of its `summary` is their schema."""

    summary: Summary

    @cached_property
    def results(self) -> dict[str, Any]:
        """The `summary` in dicts and lists, as ``results.json`` has it."""
        return as_json(self.summary)


def _write(content: Content, path: Path) -> None:
    if isinstance(content, Basis):
        content.save(path, force=True)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    elif isinstance(content, pd.DataFrame):
        # A spreadsheet would run a file name that starts like a formula.
        texts = content.select_dtypes(exclude=["number", "bool"])
        quoted = texts.replace(_FORMULA_START, "'", regex=True)
        table = content.assign(**{name: quoted[name] for name in quoted.columns})
        table.to_csv(path, index=False, errors="backslashreplace")
    else:
        path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")
