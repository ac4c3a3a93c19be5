"""The report of an analysis: one page that needs no network, and its figures as files."""

import base64
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from patchica.common.progress import Progress
from patchica.report import model_plots, mosaics
from patchica.report.published import INKI
from patchica.results.findings import Findings

_FIGURES: dict[str, Callable[[Findings], Figure]] = {
    "features": mosaics.features,
    "mean_patches": mosaics.mean_patches,
    "gabor_fits": mosaics.gabor_fits,
    "curves": model_plots.curves,
    "link": model_plots.link,
}
_METADATA = {"png": {}, "pdf": {"CreationDate": None}}  # The same run gives the same bytes.
_STYLE = {
    "savefig.dpi": 160,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}

REPORT_FILES = ("report.html", *(f"figures/{n}.{kind}" for n in _FIGURES for kind in _METADATA))


def write_report(findings: Findings, folder: Path, progress: Progress) -> None:
    (folder / "figures").mkdir()
    pictures = {}
    progress("Writing the report", 0.0)
    for name, files in _draw(findings, ("png", "pdf")):
        for kind, content in files.items():
            (folder / "figures" / f"{name}.{kind}").write_bytes(content)
        pictures[name] = files["png"]
        progress("Writing the report", len(pictures) / len(_FIGURES))
    # A file name that is not valid Unicode is shown with escapes.
    (folder / "report.html").write_text(_fill(findings, pictures), "utf-8", "backslashreplace")


def render_page(findings: Findings) -> str:
    return _fill(findings, {name: files["png"] for name, files in _draw(findings, ("png",))})


def _draw(findings: Findings, kinds: tuple[str, ...]) -> Iterator[tuple[str, dict[str, bytes]]]:
    for name, draw in _FIGURES.items():
        files = {kind: BytesIO() for kind in kinds}
        with matplotlib.style.context(["default", _STYLE]):
            figure = draw(findings)
            for kind, file in files.items():
                figure.savefig(file, format=kind, metadata=_METADATA[kind])
        yield name, {kind: file.getvalue() for kind, file in files.items()}


def _fill(findings: Findings, pictures: dict[str, bytes]) -> str:
    environment = Environment(
        loader=PackageLoader("patchica.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as"] = format
    return environment.get_template("analysis.html").render(
        findings.results,
        paper=INKI,
        features=findings.features.to_dict("records"),
        pair_count=len(findings.pairs),
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
    )
