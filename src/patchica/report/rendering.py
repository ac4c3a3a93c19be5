"""A report: one page that needs no network, and its figures as files."""

import base64
import html
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Generic, TypeVar

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined

from patchica.common.progress import Progress
from patchica.drawing.canvas import STYLE, Canvas

Record = TypeVar("Record")

# Without a date, and with a fixed salt for the ids, the same run gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}}
_FILE_STYLE = STYLE | {
    "savefig.dpi": 160,
    "svg.fonttype": "none",  # Text stays text, which an author can edit.
    "svg.hashsalt": "patchica",
}


class NoSuchFigureError(Exception):
    """This record lacks what one of its kind's figures shows. The message is the reason."""


@dataclass(frozen=True)
class Report(Generic[Record]):
    """How one kind of record is shown: a template, its figures, and the values that it reads."""

    template: str  # its path in the package
    figures: Mapping[str, Callable[[Canvas, Record], None]]
    values: Callable[[Record], dict[str, Any]]

    @property
    def files(self) -> list[str]:
        figures = [f"figures/{name}.{kind}" for name in self.figures for kind in _METADATA]
        return ["report.html", *figures]

    def write(self, record: Record, folder: Path, progress: Progress) -> None:
        (folder / "figures").mkdir()
        pictures = {}
        progress("Writing the report", 0.0)
        for name, files in self._draw(record, tuple(_METADATA)):
            for kind, content in files.items():
                (folder / "figures" / f"{name}.{kind}").write_bytes(content)
            pictures[name] = files["png"]
            progress("Writing the report", len(pictures) / len(self.figures))
        progress("Writing the report", 1.0)
        # A file name that is not valid Unicode is shown with escapes.
        (folder / "report.html").write_text(
            self._fill(record, pictures, framed=False), "utf-8", "backslashreplace"
        )

    def framed(self, record: Record) -> str:
        """The page inside a frame, which keeps its style out of a notebook."""
        pictures = {name: files["png"] for name, files in self._draw(record, ("png",))}
        page = html.escape(self._fill(record, pictures, framed=True))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 80vh; border: 0"></iframe>'

    def _draw(
        self, record: Record, kinds: tuple[str, ...]
    ) -> Iterator[tuple[str, dict[str, bytes]]]:
        for name, draw in self.figures.items():
            files = {kind: BytesIO() for kind in kinds}
            with matplotlib.style.context(["default", _FILE_STYLE]):
                canvas = Canvas()
                try:
                    draw(canvas, record)
                except NoSuchFigureError:
                    continue
                figure = canvas.figure
                # Left to `savefig`, the layout would cost one more drawing for each file.
                if engine := figure.get_layout_engine():
                    engine.execute(figure)
                    figure.set_layout_engine(None)
                for kind, file in files.items():
                    figure.savefig(file, format=kind, metadata=_METADATA[kind])
            yield name, {kind: file.getvalue() for kind, file in files.items()}

    def _fill(self, record: Record, pictures: dict[str, bytes], *, framed: bool) -> str:
        environment = Environment(
            loader=PackageLoader("patchica", package_path=""),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"as": formatted, "degrees": math.degrees}
        return environment.get_template(self.template).render(
            self.values(record),
            framed=framed,
            pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        )


def formatted(value: Any, style: str) -> str:
    """A number as every page shows it, with a dash for one that is missing."""
    return "–" if value is None or math.isnan(value) else format(value, style)
