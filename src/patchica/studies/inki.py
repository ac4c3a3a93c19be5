"""The experiments and claims of Inki (2004)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchica.blocks.local import LocalHolder
from patchica.common.progress import Progress, part_of
from patchica.common.settings import THRESHOLD, Learning, SamplingOptions
from patchica.common.threads import map_in_order
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.mlp import fit_perceptron
from patchica.dependence.modelling import HIDDEN_UNITS, STATISTICS
from patchica.dependence.product import ProductModel
from patchica.dependence.validation import relative_error
from patchica.gabor.fitting import fit_bank
from patchica.images.sources import Gathering
from patchica.report.paper_pages import INKI_REPRODUCTION
from patchica.results.findings import Findings
from patchica.results.reproductions import InkiFindings, judge_claims
from patchica.studies.bookkeeping import require_asked
from patchica.studies.dependencies import check_request, follow_paper
from patchica.studies.inki_claims import CLAIMS
from patchica.studies.learn import learn_with_responses
from patchica.studies.saving import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class InkiReproduction(InkiFindings, Saveable):
    page = INKI_REPRODUCTION
    data_files = ("claims.csv", "results.json")


def reproduce_inki(
    images: Gathering, options: SamplingOptions, seeds: int, progress: Progress
) -> InkiReproduction:
    first = Learning(**options)
    check_request(first.dimension, THRESHOLD, first.normalize)
    require_asked(first)
    runs = []
    for run in range(seeds):
        settings, stage = replace(first, seed=first.seed + run), f"Seed {first.seed + run}"
        analyses = [
            _analyze(
                images, replace(settings, normalize=normalize), part_of(progress, stage, done / 3)
            )
            for done, normalize in enumerate((True, False))
        ]
        progress(stage, 2 / 3)
        _add_perceptrons(analyses[0], settings.seed)
        runs.append(_measure(*analyses))
        progress(stage, 1.0)
        if run == 0:
            shown, unnormalized = analyses
    results = {"claims": judge_claims(CLAIMS, runs), "seeds": int(seeds), **shown.results}
    return InkiReproduction(results, shown, unnormalized, input_files=images.files)


def _analyze(images: Gathering, settings: Learning, progress: Progress) -> Findings:
    basis, responses = learn_with_responses(images, settings, LocalHolder(), progress)
    return follow_paper(basis, responses, settings, THRESHOLD, False, progress)[0]


def _add_perceptrons(found: Findings, seed: int) -> None:
    """In-sample errors alone, as in the paper: the folds would take five times as long."""
    descriptors = found.pairs[list(DESCRIPTORS)].to_numpy()

    def error(units: int, statistic: str) -> float:
        values = found.pairs[statistic].to_numpy()
        network = fit_perceptron(descriptors, values, units, seed)
        return relative_error(network.predict(descriptors), values)

    for units in HIDDEN_UNITS:
        errors = map_in_order(partial(error, units), list(STATISTICS))
        for statistic, value in zip(STATISTICS, errors, strict=True):
            found.results["dependence"][statistic][f"mlp{units}"] = {"error": value}


def _measure(found: Findings, unnormalized: Findings) -> dict[str, float]:
    results, selected = found.results, found.features["selected"].to_numpy()
    extents = ["length", "width"]
    mean_patches = fit_bank(found.mean_patches[selected])[extents].to_numpy()
    longer, wider = np.nanmedian(mean_patches / found.features[extents].to_numpy()[selected], 0)
    variance_errors = [
        f.results["dependence"]["variance"]["product"] for f in (unnormalized, found)
    ]
    measures = {
        "rounds": results["patches"]["whitening_rounds"],
        "distant_variance": _distant_variance(unnormalized) / _distant_variance(found),
        "unnormalized_error": variance_errors[0]["error"] / variance_errors[1]["error"],
        "coverage": results["activation"]["coverage"],
        "set_size": results["activation"]["mean_set_size"],
        "longer": longer,
        "wider": wider,
        **_curve_shapes(found.models["variance"]),
    }
    for statistic, errors in results["dependence"].items():
        error, without = errors["product"]["error"], errors["product"]["without"]
        others = partial(_others, without)
        measures |= {
            f"{statistic}_error": error,
            f"{statistic}_overlap_most": without["overlap"] - max(others("overlap")),
            f"{statistic}_width_least": min(others("width")) - without["width"],
            f"{statistic}_collinearity": without["collinearity"] - without["orientation"],
            f"{statistic}_mlp5": error - errors["mlp5"]["error"],
            f"{statistic}_mlp50": (1 - error) / (1 - errors["mlp50"]["error"]),
            f"{statistic}_floor": errors["noise_floor"] / errors["mlp50"]["error"],
        }
    return measures


def _others(errors: dict[str, float], descriptor: str) -> list[float]:
    return [error for name, error in errors.items() if name != descriptor]


def _distant_variance(found: Findings) -> float:
    pairs = found.pairs
    return float(pairs.nsmallest(len(pairs) // 10, "overlap")["variance"].mean())


def _curve_shapes(model: ProductModel) -> dict[str, float]:
    """Where each curve peaks, as a share of its range (for width, from 0), and the link's bend."""
    peaks = model.log_curves.argmax(1)
    shapes = {f"{name}_peak": peak / 4 for name, peak in zip(DESCRIPTORS, peaks, strict=True)}
    shapes["width_peak"] = abs(model.knots[0, peaks[0]]) / np.ptp(model.knots[0])

    def slope(first: int, last: int) -> float:
        ends = [first, last]
        return float(np.ptp(model.log_link[ends]) / np.ptp(model.link_knots[ends]))

    # The knots at 0 and 10%, at 90 and 100%, and the steepest stretch between them.
    steepest = max(slope(knot, knot + 2) for knot in range(2, 7))
    return shapes | {"link_ends": max(slope(0, 2), slope(8, 10)) / max(steepest, 1e-12)}
