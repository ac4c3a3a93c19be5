"""How the dependencies change with the threshold α, which the paper leaves open."""

from typing import Any

import numpy as np
import pandas as pd

from patchica.blocks.base import Blocks
from patchica.common.arrays import Array
from patchica.common.progress import Progress
from patchica.dependence.conditional import conditional_statistics, control_statistics
from patchica.dependence.descriptors import DESCRIPTORS
from patchica.dependence.modelling import MIN_FEATURES, MIN_SET_SIZE, STATISTICS, noise_floor
from patchica.dependence.product import fit_product
from patchica.dependence.shape_modelling import best_fit
from patchica.dependence.shapes import Shapes
from patchica.dependence.validation import Pairs, fit_and_validate, relative_error

THRESHOLDS = (2.0, 2.5, 3.0, 3.5, 4.0)
_STAGE = "Varying the threshold"


def vary_threshold(
    responses: Blocks,
    fixed_norm: bool,
    table: pd.DataFrame,
    shapes: Shapes,
    folds: Array,
    progress: Progress,
) -> list[dict[str, Any]]:
    """A record for each threshold that enough components reach, on the pairs of `table`."""
    records = []
    for done, threshold in enumerate(THRESHOLDS):
        progress(_STAGE, done / len(THRESHOLDS))
        observed, coverage = conditional_statistics(responses, threshold)
        pairs = table[observed.set_sizes[table["i"]] >= MIN_SET_SIZE]
        if pairs["i"].nunique() < MIN_FEATURES or observed.repetitive[pairs["i"]].any():
            break
        control = control_statistics(responses, threshold, fixed_norm)
        i, j = pairs[["i", "j"]].to_numpy().T
        record: dict[str, Any] = {
            "threshold": threshold,
            "coverage": coverage,
            "mean_set_size": float(observed.set_sizes.mean()),
        }
        for name, statistic in STATISTICS.items():
            values = statistic(observed)[i, j]
            paper = Pairs(pairs[list(DESCRIPTORS)].to_numpy(), folds[i], folds[j])
            fit, target = best_fit(name, shapes, observed)
            ours = Pairs(shapes.matrix(i, j), folds[i], folds[j])
            record[name] = {
                "median": float(np.median(values)),
                "strongest": float(np.quantile(values, 0.99)),
                "correlation": float(np.corrcoef(values, pairs[name])[0, 1]),
                "product": relative_error(fit_and_validate(fit_product, paper, values)[1], values),
                "best": relative_error(fit_and_validate(fit, ours, target[i, j])[1], values),
                "noise_floor": noise_floor(name, observed, control, i, j),
            }
        records.append(record)
    progress(_STAGE, 1.0)
    return records
