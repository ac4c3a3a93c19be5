"""The experiments of Arlt and Brause (1998)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from patchica.common.errors import InputError, collected_notes, warn_about
from patchica.common.progress import Progress, silent
from patchica.images.copies import Copies, digest_of
from patchica.images.cutting import prepared_picture
from patchica.images.sampling import Sample
from patchica.images.sources import Images, ImageSet, ImageSource, gather_sources
from patchica.jobs.fitting import draw_enough, require_asked, solver_for
from patchica.jobs.papers.arlt_brause import published
from patchica.jobs.papers.arlt_brause.letter_claims import LETTER_CLAIMS
from patchica.jobs.papers.arlt_brause.photograph_claims import PHOTOGRAPH_CLAIMS
from patchica.jobs.papers.arlt_brause.result import (
    ArltBrauseReproduction,
    ArltBrauseSummary,
    PhotographMeasures,
)
from patchica.jobs.papers.claims import Claim, finite_or_none, judge_claims, take_measures
from patchica.jobs.papers.settings import PaperSettings
from patchica.jobs.provenance import Provenance
from patchica.jobs.ranking.picture import example_picture
from patchica.jobs.ranking.settings import RankingSettings
from patchica.principal.letter_experiment import LetterRuns, run_letters
from patchica.principal.measurements import Measurements, measure_patches

CLAIMS: list[Claim[Any]] = [*LETTER_CLAIMS, *PHOTOGRAPH_CLAIMS]

_MOST_PHOTOGRAPHS = 12  # Each takes a fit of its own for each seed.
_MIN_RANK = 25  # Section 5 takes 21 components, and a few more.


class _PapersSettings(RankingSettings):
    fixed = frozenset({"components"})


@dataclass(frozen=True)
class _Photograph:
    sample: Sample
    measured: Measurements
    measures: dict[str, float]

    @property
    def record(self) -> PhotographMeasures:
        measures = {name: finite_or_none(value) for name, value in self.measures.items()}
        return PhotographMeasures(self.sample.images[0].name, measures)


@dataclass(frozen=True)
class _Trial:
    letters: LetterRuns
    photographs: list[_Photograph]

    @property
    def measures(self) -> dict[str, float]:
        """The median over the photographs, each taken alone, stands for the paper's one."""
        table = pd.DataFrame([each.measures for each in self.photographs])
        medians = {name: table[name].dropna().median() for name in table.columns}
        return take_measures(LETTER_CLAIMS, self.letters) | medians


def reproduce_arlt_brause(
    inputs: Images, chosen: PaperSettings, progress: Progress
) -> ArltBrauseReproduction:
    settings = chosen.first_run(_PapersSettings(patches=published.PATCHES))
    if settings.full_rank < _MIN_RANK:
        raise InputError("Section 5 of the paper needs a `patch_size` of at least 5.")
    require_asked(settings, settings.dimension)
    images = gather_sources(inputs, settings)
    with collected_notes(images.notes) as notes:
        sources, left_out = _usable_photographs(images.sources, settings)
        notes += left_out
        seeds = range(settings.seed, settings.seed + chosen.seeds)
        trials = [_run_trial(sources, replace(settings, seed=seed), progress) for seed in seeds]
    fits = [each.measured.components.solution for trial in trials for each in trial.photographs]
    if unconverged := sum(not fit.converged for fit in fits):
        notes.append(
            f"ICA did not converge in {unconverged} of its {len(fits)} fits to photographs."
        )

    photographs = trials[0].photographs
    summary = ArltBrauseSummary(
        verdicts=judge_claims(CLAIMS, [trial.measures for trial in trials]),
        published_letters=published.LETTERS,
        published_pca_entropies=published.PCA_ENTROPIES,
        photographs=[each.record for each in photographs],
        provenance=Provenance.of(notes, settings, [each.sample.images[0] for each in photographs]),
    )
    warn_about(notes)
    return ArltBrauseReproduction(
        letters=trials[0].letters,
        measurements=photographs[0].measured,
        picture=example_picture(sources[:1], photographs[0].sample, settings),
        summary=summary,
        input_files=images.files,
    )


def _run_trial(sources: list[ImageSource], settings: RankingSettings, progress: Progress) -> _Trial:
    rng, stage = np.random.default_rng(settings.seed), f"Seed {settings.seed}"
    letters = run_letters(rng)
    photographs: list[_Photograph] = []
    for source in sources:
        progress(stage, len(photographs) / len(sources))
        sample = draw_enough(ImageSet([source]), settings, silent, notes=[])
        measured = measure_patches(sample.patches, None, rng, solver_for(settings))
        photographs.append(
            _Photograph(sample, measured, take_measures(PHOTOGRAPH_CLAIMS, measured))
        )
    progress(stage, 1.0)
    return _Trial(letters, photographs)


def _usable_photographs(
    sources: list[ImageSource], settings: RankingSettings
) -> tuple[list[ImageSource], list[str]]:
    """Up to a dozen, from all over the collection, less those that can't stand alone."""
    spread = np.linspace(0, len(sources) - 1, min(len(sources), _MOST_PHOTOGRAPHS)).astype(int)
    usable, notes, copies = [], [], Copies()
    for source in (sources[index] for index in spread):
        pixels = source.pixels()  # A damaged file stops the run, as in every command.
        try:
            if copies.is_new(source.name, digest_of([prepared_picture(source, pixels, settings)])):
                _require_rank(draw_enough(ImageSet([source]), settings, silent, notes=[]))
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
