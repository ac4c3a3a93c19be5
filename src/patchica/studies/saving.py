"""What the results of all jobs with a report can do: be saved, and show in a notebook."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from patchica.common.output import check_folder, staged
from patchica.common.progress import Progress, silent
from patchica.report.page import Page


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Saveable:
    """A record whose `data_files` are named after the attributes that they hold."""

    page: ClassVar[Page[Any]]
    data_files: ClassVar[tuple[str, ...]]

    input_files: Sequence[Path]

    @classmethod
    def output_files(cls) -> list[str]:
        return [*cls.data_files, *cls.page.files]

    def save(
        self, folder: str | os.PathLike[str], *, force: bool = False, progress: Progress = silent
    ) -> None:
        """Write the report, the figures and the data. `force` replaces these and nothing else."""
        check_folder(Path(folder), self.output_files(), force, self.input_files)
        with staged(Path(folder), force) as draft:
            draft.mkdir()
            for path in map(draft.joinpath, self.data_files):
                _write(getattr(self, path.stem), path)
            self.page.write(self, draft, progress)
            outdated = [name for name in self.output_files() if not (draft / name).exists()]
        for name in outdated:  # Such as the figure of an earlier run with --full.
            Path(folder, name).unlink(missing_ok=True)

    def _repr_html_(self) -> str:
        return self.page.framed(self)


def _write(content: Any, path: Path) -> None:
    match path.suffix:
        case ".csv":
            # A spreadsheet would run a file name that starts like a formula.
            texts = content.select_dtypes(exclude=["number", "bool"])
            quoted = texts.replace(r"^(?=[-=+@\t\r])", "'", regex=True)
            content.assign(**quoted).to_csv(path, index=False, errors="backslashreplace")
        case ".json":
            path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")
        case _:
            content.save(path)
