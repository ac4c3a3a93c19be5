"""`patchica reproduce`."""

from collections import Counter
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import patchica
from patchica.cli import options
from patchica.cli.image_jobs import ImageCommand
from patchica.cli.terminal import point_to_report, say
from patchica.jobs.papers.settings import Paper, PaperSettings

if TYPE_CHECKING:
    from patchica.jobs.papers.claims import JudgedClaim, Verdict, Verdicts

_COUNTED: dict["Verdict", str] = {
    "holds": "holding",
    "mixed": "mixed",
    "does not hold": "not holding",
    "not measured": "not measured",
}


@options.with_options(PaperSettings)
def reproduce(
    paper: Annotated[Paper, typer.Argument(help="inki or arlt-brause.", metavar="PAPER")],
    images: options.ImagePlaces = None,
    *,
    output: Annotated[
        Path | None, options.output_option("folder", show_default="out/PAPER")
    ] = None,
    sample: options.UseSample = False,
    force: options.Force = False,
    **settings: Any,
) -> None:
    """Repeat a paper's experiments, and judge its claims. Without IMAGES, on the samples."""
    from patchica.jobs.papers.arlt_brause.result import ArltBrauseReproduction
    from patchica.jobs.papers.inki.result import InkiReproduction

    output = output or Path("out", paper)
    kind = InkiReproduction if paper == "inki" else ArltBrauseReproduction
    command = ImageCommand(images, sample or not images, output, force)
    found = command.into_folder(partial(patchica.reproduce, paper, **settings), kind)
    say(describe_verdicts(found.summary.verdicts))
    point_to_report(output)


def describe_verdicts(verdicts: "Verdicts") -> str:
    claims = verdicts.claims
    parts = [
        "\n".join([f"The paper's claims, on {on}:", *map(_describe_claim, own)])
        for on, own in groupby(claims, key=attrgetter("on"))
    ]
    checks = [_describe_claim(check, f" ({check.apart})") for check in verdicts.checks]
    counts = Counter(claim.verdict for claim in claims)
    tally = ", ".join(f"{counts[name]} {said}" for name, said in _COUNTED.items() if counts[name])
    data = " and ".join(dict.fromkeys(claim.on for claim in claims))
    total = (
        f"Of the paper's {len(claims)} claims, on {data}: {tally}.\n"
        f"Values are means over {verdicts.seeds} seeds, with 95% intervals."
    )
    return "\n\n".join([*parts, "\n".join(["Not counted:", *checks]), total])


def _describe_claim(judged: "JudgedClaim", remark: str = "") -> str:
    def shown(number: float | None) -> str:
        return format(number, f"z{judged.style}")

    if judged.measured is None:
        value = "no value"
    elif judged.interval_low is None:
        value = ", ".join(map(shown, judged.values))
    else:
        low, high = shown(judged.interval_low), shown(judged.interval_high)
        value = f"{shown(judged.measured)} ({low} to {high})"
    measure = f"{judged.measure}: {value}; rule: {judged.rule}"
    return f"{judged.verdict:<15}{judged.claim}{remark}\n{'':<17}{measure}"
