"""The experiments of Arlt and Brause (1998)."""

from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from patchica.common.errors import InputError
from patchica.common.progress import Progress, silent
from patchica.common.settings import Ranking, SamplingOptions
from patchica.gabor.fitting import fit_bank
from patchica.images.sampling import Sample
from patchica.images.sources import Gathering, Source
from patchica.principal.letter_experiment import LetterExperiment, papers_probabilities, run_letters
from patchica.principal.letters import NAMES
from patchica.principal.measurements import Measurements, measure_patches
from patchica.report.paper_pages import ARLT_BRAUSE_REPRODUCTION
from patchica.report.published import ARLT_BRAUSE_TABLE
from patchica.results.reproductions import ArltBrauseFindings, judge_claims
from patchica.studies.arlt_brause_claims import CLAIMS
from patchica.studies.bookkeeping import draw_enough, provenance
from patchica.studies.rank import example_picture
from patchica.studies.saving import Saveable

PATCHES = 4543
_MOST_PHOTOGRAPHS = 12
_MIN_RANK = 25  # Section 5 takes 21 components, and a few more.
_BLIND_SPOT = 0.227
_RECOVERED = 0.95  # correlation


@dataclass(frozen=True, eq=False, repr=False)
class ArltBrauseReproduction(ArltBrauseFindings, Saveable):
    page = ARLT_BRAUSE_REPRODUCTION
    data_files = ("claims.csv", "results.json")


def reproduce_arlt_brause(
    images: Gathering, options: SamplingOptions, seeds: int, progress: Progress
) -> ArltBrauseReproduction:
    """The paper has one photograph. Each is taken alone here, and a seed's value is the median."""
    first = replace(Ranking(patches=PATCHES), **options)
    if first.full_rank < _MIN_RANK:
        raise InputError("Section 5 of the paper needs a --patch-size of at least 5.")
    photographs, notes = _usable_photographs(images.sources, first)
    runs, shown = [], []
    for run in range(seeds):
        settings = replace(first, seed=first.seed + run)
        rng = np.random.default_rng(settings.seed)
        letters = run_letters(papers_probabilities(rng), rng)
        measures: list[dict[str, float]] = []
        for source in photographs:
            progress(f"Seed {settings.seed}", len(measures) / len(photographs))
            sample = draw_enough(Gathering([source]), settings, silent)
            measured = measure_patches(sample.patches, None, rng)
            measures.append(_measure_photograph(measured, settings.shape))
            if run == 0:
                shown.append((sample, measured, measures[-1], letters))
        progress(f"Seed {settings.seed}", 1.0)
        medians = {name: median(each[name] for each in measures) for name in measures[0]}
        runs.append(_measure_letters(letters, rng) | medians)

    samples = [sample for sample, *_ in shown]
    sample, measured, _, letters = shown[0]
    results = {
        "claims": judge_claims(CLAIMS, runs),
        "seeds": int(seeds),
        "published_letters": ARLT_BRAUSE_TABLE,
        "photographs": [{"name": s.images[0].name} | measures for s, _, measures, _ in shown],
        "notes": [*images.notes, *notes],
        **provenance(first, [sample.images[0] for sample in samples]),
    }
    picture = example_picture(photographs[:1], sample, first)
    return ArltBrauseReproduction(results, letters, measured, picture, input_files=images.files)


def _usable_photographs(sources: list[Source], settings: Ranking) -> tuple[list[Source], list[str]]:
    """Up to a dozen, from all over the collection, less those that can't stand alone."""
    spread = np.linspace(0, len(sources) - 1, min(len(sources), _MOST_PHOTOGRAPHS)).astype(int)
    usable, notes = [], []
    for source in (sources[index] for index in spread):
        source.pixels()  # A damaged file stops the run, as in every command.
        try:
            _require_rank(draw_enough(Gathering([source]), settings, silent))
            usable.append(source)
        except InputError as error:
            notes.append(f"{source.name} is left out. {error}")
    if not usable:
        raise InputError(f"No image can stand for the paper's photograph: {notes[0]}")
    if len(spread) < len(sources):
        notes.append(f"{len(spread)} of the {len(sources)} images are used, evenly spaced.")
    return usable, notes


def _require_rank(sample: Sample) -> None:
    if np.linalg.matrix_rank(sample.patches - sample.patches[0]) < _MIN_RANK:
        raise InputError("It has too little detail.")


def _measure_letters(experiment: LetterExperiment, rng: np.random.Generator) -> dict[str, float]:
    table = experiment.table
    blind = run_letters(np.full(len(NAMES), _BLIND_SPOT), rng).table
    rare = run_letters(np.linspace(0.05, 0.47, len(NAMES)), rng).table
    agreement = rare.drop(columns="letter").corr("spearman")["event_probability"]
    return {
        "recovered": (table["match"] > _RECOVERED).sum(),
        "recovered_blind": (blind["match"] > _RECOVERED).sum(),
        "eq8_error": (table["eq8_probability"] - table["probability"]).abs().max(),
        "pca_entropy": table["pca_entropy"].mean(),
        "entropy_ratio": table["ica_entropy"].mean() / table["pca_entropy"].mean(),
        "entropy_excess": (table["ica_entropy"] - table["source_entropy"]).mean(),
        "coarse_excess": (table["one_bit_entropy"] - table["source_entropy"]).abs().max(),
        "order_fine": round(agreement["event_entropy"], 6),
        "order_coarse": round(agreement["event_one_bit_entropy"], 6),
    }


def _measure_photograph(measured: Measurements, shape: tuple[int, ...]) -> dict[str, float]:
    found, entropy = measured.components, measured.components.entropy
    detail = entropy[found.ranking("energy")[1:]]
    errors = measured.truncation.mean()
    by_entropy = min(errors["entropy_decreasing"], errors["entropy_increasing"])
    coded = measured.quantization.set_index(["bits", "k"])
    fine, coarse = coded.xs(8), coded.xs(6)
    dropping = measured.dropping.set_index(measured.dropping["k"] - measured.dropping["kept"])[
        "ica_mse"
    ]
    both = [16, 20]
    measures = {
        "two_valued": found.two_valued.sum(),
        "gabor_r2": fit_bank(found.transform.basis.reshape(-1, *shape))["r2"].median(),
        "entropy_spread": np.abs(entropy / entropy.mean() - 1).max(),
        "detail_spread": detail.std() / detail.mean(),
        "entropy_saving": 1 - entropy.mean() / measured.pca_entropy.mean(),
        "pca_lead": min(by_entropy, errors["virtual_variance"]) / errors["pca"],
        "virtual_variance_lead": errors["virtual_variance"] / by_entropy,
        "rate_saving": 1 - (fine["ica_rate"] / fine["pca_rate"]).mean(),
        "extra": fine["extra"].mean(),
        "extra_gain": 1 - (fine["extra_mse"] / fine["pca_mse"]).mean(),
        "dropping_cost": np.mean(dropping[[1]].to_numpy() / dropping[[0]].to_numpy()) - 1,
        "six_bit_error": (coarse["ica_mse"] / fine["ica_mse"])[both].mean() - 1,
        "six_bit_saving": 1 - (coarse["ica_rate"] / fine["ica_rate"])[both].mean(),
        "six_bit_extra": coarse["extra"][both].mean(),
        "coarse_error": coarse["ica_mse"][20] / fine["ica_mse"][16] - 1,
        "coarse_rate": coarse["ica_rate"][20] / fine["ica_rate"][16] - 1,
    }
    return {name: float(value) for name, value in measures.items()}
