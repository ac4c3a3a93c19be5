"""The experiments of Arlt and Brause (1998)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.settings import Ranking, SamplingOptions, Solver
from patchica.images.copies import Copies, digest_of
from patchica.images.cutting import prepared_picture
from patchica.images.sampling import Sample
from patchica.images.sources import Gathering, Source
from patchica.principal.letter_experiment import LetterRuns, run_letters
from patchica.principal.measurements import Measurements, measure_patches
from patchica.report.paper_pages import ARLT_BRAUSE_REPRODUCTION
from patchica.report.published import ARLT_BRAUSE_LETTERS, ARLT_BRAUSE_PCA_ENTROPIES
from patchica.results.claims import finite_or_none, judge_claims, take_measures
from patchica.results.reproductions import ArltBrauseFindings
from patchica.studies.arlt_letter_claims import LETTER_CLAIMS
from patchica.studies.arlt_photograph_claims import PHOTOGRAPH_CLAIMS
from patchica.studies.bookkeeping import draw_enough, provenance, solver_for
from patchica.studies.rank import example_picture
from patchica.studies.saving import Saveable

PATCHES = 4543
_MOST_PHOTOGRAPHS = 12
_MIN_RANK = 25  # Section 5 takes 21 components, and a few more.


@dataclass(frozen=True, eq=False, repr=False)
class ArltBrauseReproduction(ArltBrauseFindings, Saveable):
    page = ARLT_BRAUSE_REPRODUCTION
    data_files = ("claims.csv", "checks.csv", "results.json")


@dataclass(frozen=True)
class _Photograph:
    sample: Sample
    measured: Measurements
    measures: dict[str, float]


@dataclass(frozen=True)
class _Run:
    letters: LetterRuns
    photographs: list[_Photograph]

    @property
    def measures(self) -> dict[str, float]:
        """The median over the photographs, each taken alone, stands for the paper's one."""
        table = pd.DataFrame([each.measures for each in self.photographs])
        medians = {name: table[name].dropna().median() for name in table.columns}
        return take_measures(LETTER_CLAIMS, self.letters) | medians


def reproduce_arlt_brause(
    images: Gathering, options: SamplingOptions, solver: Solver, seeds: int, progress: Progress
) -> ArltBrauseReproduction:
    first = replace(Ranking(patches=PATCHES, solver=solver), **options)
    if first.full_rank < _MIN_RANK:
        raise InputError("Section 5 of the paper needs a --patch-size of at least 5.")
    sources, notes = _usable_photographs(images.sources, first)
    runs = [_run(sources, replace(first, seed=first.seed + n), progress) for n in range(seeds)]
    fits = [each.measured.components.solution for run in runs for each in run.photographs]
    if unconverged := sum(not fit.converged for fit in fits):
        notes.append(
            f"ICA did not converge in {unconverged} of its {len(fits)} fits to photographs."
        )

    letters, photographs = runs[0].letters, runs[0].photographs
    results = {
        **judge_claims([*LETTER_CLAIMS, *PHOTOGRAPH_CLAIMS], [run.measures for run in runs]),
        "published_letters": ARLT_BRAUSE_LETTERS,
        "published_pca_entropies": ARLT_BRAUSE_PCA_ENTROPIES,
        "photographs": [
            {"name": each.sample.images[0].name}
            | {name: finite_or_none(value) for name, value in each.measures.items()}
            for each in photographs
        ],
        "notes": [*images.notes, *notes],
        **provenance(first, [each.sample.images[0] for each in photographs]),
    }
    shown = photographs[0]
    picture = example_picture(sources[:1], shown.sample, first)
    return ArltBrauseReproduction(
        results, letters, shown.measured, picture, input_files=images.files
    )


def _run(sources: list[Source], settings: Ranking, progress: Progress) -> _Run:
    rng, stage = np.random.default_rng(settings.seed), f"Seed {settings.seed}"
    letters = run_letters(rng)
    photographs: list[_Photograph] = []
    for source in sources:
        progress(stage, len(photographs) / len(sources))
        sample = draw_enough(Gathering([source]), settings, silent)
        measured = measure_patches(sample.patches, None, rng, solver_for(settings))
        photographs.append(
            _Photograph(sample, measured, take_measures(PHOTOGRAPH_CLAIMS, measured))
        )
    progress(stage, 1.0)
    return _Run(letters, photographs)


def _usable_photographs(sources: list[Source], settings: Ranking) -> tuple[list[Source], list[str]]:
    """Up to a dozen, from all over the collection, less those that can't stand alone."""
    spread = np.linspace(0, len(sources) - 1, min(len(sources), _MOST_PHOTOGRAPHS)).astype(int)
    usable, notes, copies = [], [], Copies()
    for source in (sources[index] for index in spread):
        pixels = source.pixels()  # A damaged file stops the run, as in every command.
        try:
            if copies.is_new(source.name, digest_of([prepared_picture(source, pixels, settings)])):
                _require_rank(draw_enough(Gathering([source]), settings, silent))
                usable.append(source)
        except InputError as error:
            notes.append(f"{source.name} is left out. {error}")
    if not usable:
        raise InputError(f"No image can stand for the paper's photograph: {notes[0]}")
    if len(spread) < len(sources):
        notes.append(f"{len(spread)} of the {len(sources)} images are used, evenly spaced.")
    return usable, notes + copies.notes


def _require_rank(sample: Sample) -> None:
    if np.linalg.matrix_rank(sample.patches - sample.patches[0]) < _MIN_RANK:
        raise InputError("It has too little detail.")
