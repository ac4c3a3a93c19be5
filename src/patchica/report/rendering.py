"""A report: one page that needs no network, and its figures as files."""

import base64
import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, Generic, TypeVar

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg

from patchica.common.forks import run_on_forks
from patchica.common.progress import Progress
from patchica.drawing.canvas import STYLE, Canvas

Record = TypeVar("Record")

_STAGE = "Writing the report"

# Without a date, and with a fixed salt for the ids, the same run gives the same bytes.
_SAVING: dict[str, dict[str, Any]] = {"png": {}, "svg": {"metadata": {"Date": None}}}
_FILE_STYLE = STYLE | {
    "figure.dpi": 160,
    "axes.titley": 1.0,  # No axes has anything on top that a title must be measured against.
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
        figures = [f"figures/{name}.{kind}" for name in self.figures for kind in _SAVING]
        return ["report.html", *figures]

    def write(
        self, record: Record, folder: Path, progress: Progress, others: Sequence[Callable[[], None]]
    ) -> None:
        """`others` write the files that go with it, and are shared out with the figures."""
        figures = folder / "figures"
        figures.mkdir()

        def write_figure(name: str) -> None:
            for kind, content in self._draw(record, name, tuple(_SAVING)).items():
                (figures / f"{name}.{kind}").write_bytes(content)

        drawing = [partial(write_figure, name) for name in self.figures]
        run_on_forks([*others, *drawing], partial(progress, _STAGE))
        progress(_STAGE, 1.0)
        pictures = {file.stem: file.read_bytes() for file in figures.glob("*.png")}
        # A file name that is not valid Unicode is shown with escapes.
        (folder / "report.html").write_text(
            self._fill(record, pictures, framed=False), "utf-8", "backslashreplace"
        )

    def framed(self, record: Record) -> str:
        """The page inside a frame, which keeps its style out of a notebook."""
        drawn = {name: self._draw(record, name, ("png",)) for name in self.figures}
        pictures = {name: files["png"] for name, files in drawn.items() if files}
        page = html.escape(self._fill(record, pictures, framed=True))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 80vh; border: 0"></iframe>'

    def _draw(self, record: Record, name: str, kinds: tuple[str, ...]) -> dict[str, bytes]:
        """A file of each kind, or none if the record lacks this figure."""
        files = {kind: BytesIO() for kind in kinds}
        with matplotlib.style.context(["default", _FILE_STYLE]):
            canvas = Canvas()
            try:
                self.figures[name](canvas, record)
            except NoSuchFigureError:
                return {}
            figure = canvas.figure
            FigureCanvasAgg(figure)  # The layout and the PNG then share their sizes of text.
            # Left to `savefig`, the layout would cost one more drawing for each file.
            if engine := figure.get_layout_engine():
                engine.execute(figure)
                figure.set_layout_engine(None)
            for kind, file in files.items():
                figure.savefig(file, format=kind, **_SAVING[kind])
        return {kind: file.getvalue() for kind, file in files.items()}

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
