"""How the dependencies change with the threshold α, which the paper leaves open."""

from dataclasses import dataclass, replace

import numpy as np

from patchica.blocks.base import Blocks
from patchica.common.progress import Progress
from patchica.dependence.conditional import (
    Conditionals,
    conditional_statistics,
    control_statistics,
)
from patchica.dependence.modelling import MIN_FEATURES, SelectedPairs, noise_floor
from patchica.dependence.product import fit_product
from patchica.dependence.shape_modelling import best_fit
from patchica.dependence.shapes import Shapes
from patchica.dependence.validation import held_out_predictions, relative_error

THRESHOLDS = (2.0, 2.5, 3.0, 3.5, 4.0)
_STAGE = "Varying the threshold"


@dataclass(frozen=True)
class StatisticAtThreshold:
    median: float  # over the pairs
    strongest: float  # their 99th percentile
    correlation: float  # with the statistic at the analysis's own threshold
    product: float  # the held-out error of that model
    best: float
    noise_floor: float


@dataclass(frozen=True)
class AtThreshold:
    threshold: float
    coverage: float
    mean_set_size: float
    variance: StatisticAtThreshold
    mean: StatisticAtThreshold


def vary_threshold(
    responses: Blocks,
    fixed_norm: bool,
    selected: SelectedPairs,
    shapes: Shapes,
    reference: Conditionals,
    progress: Progress,
) -> list[AtThreshold]:
    """A record for each threshold that enough components reach. `reference` is the analysis's."""
    records = []
    for done, threshold in enumerate(THRESHOLDS):
        progress(_STAGE, done / len(THRESHOLDS))
        conditionals, coverage = conditional_statistics(responses, threshold)
        kept = conditionals.often_active[selected.i]
        i, j = selected.i[kept], selected.j[kept]
        if len(np.unique(i)) < MIN_FEATURES or conditionals.repetitive[i].any():
            break
        pairs = replace(selected, i=i, j=j, descriptors=selected.descriptors[kept])
        control = control_statistics(responses, threshold, fixed_norm)
        variance = _measure("variance", pairs, shapes, conditionals, control, reference)
        mean = _measure("mean", pairs, shapes, conditionals, control, reference)
        set_size = float(conditionals.set_sizes.mean())
        records.append(AtThreshold(threshold, coverage, set_size, variance, mean))
    progress(_STAGE, 1.0)
    return records


def _measure(
    statistic: str,
    pairs: SelectedPairs,
    shapes: Shapes,
    conditionals: Conditionals,
    control: Conditionals,
    reference: Conditionals,
) -> StatisticAtThreshold:
    observed = pairs.observed(statistic, conditionals)
    values, reference_values = observed.values, pairs.observed(statistic, reference).values
    product = held_out_predictions(fit_product, pairs.as_in_paper, values)
    fit, target = best_fit(statistic, shapes, conditionals)
    by_shapes = pairs.described_by(shapes.matrix(pairs.i, pairs.j))
    best = held_out_predictions(fit, by_shapes, target[pairs.i, pairs.j])
    return StatisticAtThreshold(
        median=float(np.median(values)),
        strongest=float(np.quantile(values, 0.99)),
        correlation=float(np.corrcoef(values, reference_values)[0, 1]),
        product=relative_error(product, values),
        best=relative_error(best, values),
        noise_floor=noise_floor(observed, pairs.observed(statistic, control)),
    )
